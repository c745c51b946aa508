// The full panel.
import { useState } from 'react';

import type { Project } from '../protocol.ts';
import { useShoal } from './context.tsx';
import { Dialogs } from './dialogs.tsx';
import type { SlotProps } from './host.ts';
import { Activity, Claims, Concerns, Delegation } from './lists.tsx';
import { ShowContext, type Shown } from './offers.tsx';
import { Empty, Failure, Trouble } from './parts.tsx';
import { useCell } from './store.ts';
import { Timeline } from './timeline.tsx';

function Protection({ directory }: { directory: string }) {
  const { store, t } = useShoal();
  const { view, trouble } = useCell(store.feed({ directory }));
  if (!trouble && view?.tag !== 'project') return null;
  const count = view?.tag === 'project' ? view.val.protected : 0;
  const key = trouble ? 'unknown' : (['none', 'one'][count] ?? 'many');
  return (
    <span className="shoal-tag" data-tone={trouble ? 'warning' : count ? 'done' : 'quiet'}>
      {t(`protection.${key}`, { count })}
    </span>
  );
}

function Overview({ project }: { project: Project }) {
  const { t } = useShoal();
  return (
    <>
      <Concerns project={project} />
      {project.lanes.length > 0 ? (
        <Timeline project={project} />
      ) : (
        <Empty title={t('empty.title')}>{t('empty.text')}</Empty>
      )}
      <div className="shoal-columns">
        <Activity project={project} />
        <Claims project={project} />
      </div>
      <Delegation project={project} />
      {project.omitted > 0 && <p className="shoal-note">{t('omitted', { count: project.omitted })}</p>}
      <p className="shoal-note">{t('unprotected')}</p>
    </>
  );
}

function Live({ directory }: { directory: string }) {
  const { store, t } = useShoal();
  const feed = store.feed({ directory });
  const { view, trouble } = useCell(feed);
  const { error, note } = useCell(store.outcome);
  const [shown, show] = useState<Shown>();
  const project = view?.tag === 'project' ? view.val : undefined;
  return (
    <ShowContext.Provider value={show}>
      <div className="shoal-banners">
        <Trouble feed={feed} />
        <Failure message={error} />
      </div>
      {note && (
        <p className="shoal-toast" role="status" onAnimationEnd={() => store.outcome.set({})}>
          {note}
        </p>
      )}
      {!project && !trouble && <p className="shoal-empty">{t('loading')}</p>}
      {project && (
        <fieldset className="shoal-overview" disabled={trouble !== undefined}>
          <Overview project={project} />
        </fieldset>
      )}
      {project && shown && <Dialogs key={JSON.stringify(shown)} {...{ directory, project, shown }} />}
    </ShowContext.Provider>
  );
}

export function Page({ useWorkspaces }: SlotProps) {
  const { store, t } = useShoal();
  const directory = useCell(store.directory);
  const workspaces = useWorkspaces(({ items }) => items);
  return (
    <div className="shoal shoal-page">
      <div className="shoal-content">
        <header className="shoal-heading">
          <h1>Shoal</h1>
          {directory && <Protection directory={directory} />}
          {directory && (
            <select
              className="shoal-input"
              aria-label={t('workspace')}
              value={directory}
              onChange={(event) => store.directory.set(event.target.value)}
            >
              {workspaces.map(({ path, title }) => (
                <option key={path} value={path}>
                  {title}
                </option>
              ))}
            </select>
          )}
        </header>
        {directory ? (
          <Live key={directory} directory={directory} />
        ) : (
          <Empty title={t('nowhere.title')}>{t('nowhere.text')}</Empty>
        )}
      </div>
    </div>
  );
}
