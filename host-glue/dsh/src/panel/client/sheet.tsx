// Diffs and messages, fetched when they are opened.
import { useEffect, useState } from 'react';

import type { FileDiff, Sheet } from '../protocol.ts';
import { useShoal } from './context.tsx';
import { Failure } from './parts.tsx';

export interface Loaded {
  sheet?: Sheet;
  error?: string;
}

/** Loads again when `load` changes. The reply to an earlier one is dropped. */
export function useSheet(load: () => Promise<Sheet>): Loaded {
  const [state, setState] = useState<Loaded & { from?: unknown }>({});
  useEffect(() => {
    let wanted = true;
    load().then(
      (sheet) => wanted && setState({ sheet, from: load }),
      (error: Error) => wanted && setState({ error: error.message, from: load }),
    );
    return () => void (wanted = false);
  }, [load]);
  return state.from === load ? state : {};
}

function File({ file: { path, fate, lines, linesOmitted, caveat, problem } }: { file: FileDiff }) {
  const { t } = useShoal();
  return (
    <div className="shoal-diff">
      <header className="shoal-line">
        <code className="shoal-grow">{path}</code>
        <span className="shoal-tag">{t(`fate.${fate}`)}</span>
      </header>
      {(caveat || problem) && <p data-tone="warning">{problem ?? t(`caveat.${caveat}`)}</p>}
      {lines.length > 0 && (
        <pre>
          {lines.map((line, index) => (
            <span key={index} data-sign={line[0]}>
              {line}
            </span>
          ))}
        </pre>
      )}
      {linesOmitted > 0 && <p>{t('diff.lines', { count: linesOmitted })}</p>}
    </div>
  );
}

export function SheetView({ sheet, error }: Loaded) {
  const { t } = useShoal();
  if (error) return <Failure message={error} />;
  if (!sheet) return <p className="shoal-faint">{t('loading')}</p>;
  return (
    <>
      {sheet.text !== undefined && <p className="shoal-letter">{sheet.text}</p>}
      {sheet.files.map((file) => (
        <File key={file.path} file={file} />
      ))}
      {sheet.filesOmitted > 0 && (
        <p className="shoal-faint">{t('diff.files', { count: sheet.filesOmitted })}</p>
      )}
    </>
  );
}
