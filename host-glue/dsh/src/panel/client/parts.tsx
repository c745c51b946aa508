// Small pieces that several views share.
import { type ReactNode, useEffect, useId, useRef, useState } from 'react';

import type { Status } from '../protocol.ts';
import { useShoal } from './context.tsx';
import { Icon } from './icons.tsx';
import { en } from './locales/en.ts';
import { type Feed, useCell } from './store.ts';

export function Statuses({ statuses }: { statuses: Status[] }) {
  const { t } = useShoal();
  return statuses.map(({ word, tone }) => {
    const known = `status.${word}` in en;
    return (
      <span key={word} className="shoal-tag" data-tone={known ? tone : 'warning'}>
        {known ? t(`status.${word}`) : word}
      </span>
    );
  });
}

export function Section({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}) {
  return (
    <section className="shoal-section" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="shoal-empty">
      <Icon name="shoal" size={36} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Trouble({ feed }: { feed: Feed }) {
  const { t } = useShoal();
  const { trouble } = useCell(feed);
  if (!trouble) return null;
  return (
    <div className="shoal-banner" data-tone="warning" role="status">
      <Icon name="overwritten" />
      <p>
        <strong>{t(`trouble.${trouble.kind}`)}</strong>{' '}
        {trouble.kind === 'fault' ? trouble.message : t('trouble.resuming')}
      </p>
      <button className="shoal-button" onClick={() => feed.restart()}>
        {t('retry')}
      </button>
    </div>
  );
}

export function Failure({ message }: { message?: string }) {
  if (!message) return null;
  return (
    <div className="shoal-banner" data-tone="danger" role="alert">
      <Icon name="overwritten" />
      <p>{message}</p>
    </div>
  );
}

/** The page's own banner is behind a dialog, so a failure since that opened is shown in it too. */
export function NewFailure() {
  const outcome = useCell(useShoal().store.outcome);
  const [earlier] = useState(outcome);
  return <Failure message={outcome === earlier ? undefined : outcome.error} />;
}

interface DialogProps {
  title: string;
  wide?: boolean;
  /** The buttons beside the one that closes it. */
  actions?: ReactNode;
  closeLabel?: 'close' | 'cancel';
  onClose(): void;
  children: ReactNode;
}

/** The browser's own modal, which holds the focus, gives it back, and closes on Escape. */
export function Dialog({ title, wide, actions, closeLabel = 'close', onClose, children }: DialogProps) {
  const { t } = useShoal();
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      className="shoal-dialog"
      data-wide={wide}
      aria-labelledby={heading}
      onClose={onClose}
    >
      <h2 id={heading}>{title}</h2>
      <div className="shoal-dialog-body">{children}</div>
      <footer>
        <button className="shoal-button" onClick={() => dialog.current?.close()}>
          {t(closeLabel)}
        </button>
        {actions}
      </footer>
    </dialog>
  );
}
