// The panel's lists.
import { useContext } from 'react';

import type { ConcernKind, Lane, Mark, Project } from '../protocol.ts';
import { useShoal } from './context.tsx';
import { Icon, type IconName } from './icons.tsx';
import { Offers, ShowContext } from './offers.tsx';
import { Section, Statuses } from './parts.tsx';
import { clock, particulars } from './words.ts';

const ACTIVITY_ROWS = 8;
const CONCERN_ICONS: Partial<Record<ConcernKind, IconName>> = {
  held: 'held',
  overwritten: 'overwritten',
  inbox: 'mail',
  'wake-budget': 'mail',
};

interface Props {
  project: Project;
}

export function Concerns({ project: { concerns } }: Props) {
  const { t } = useShoal();
  if (concerns.length === 0) return null;
  return (
    <Section title={t('attention')}>
      <ul className="shoal-card">
        {concerns.map(({ kind, who, subject, reason, evidence, offers }) => (
          <li key={JSON.stringify([kind, subject, offers])} className="shoal-row">
            <span className="shoal-badge" data-kind={kind}>
              <Icon name={CONCERN_ICONS[kind] ?? 'info'} />
            </span>
            <div className="shoal-grow">
              <div className="shoal-strong">{t(`concern.${kind}`, { who, subject })}</div>
              <div className="shoal-faint">{t(`concern.${kind}.text`, { who, reason: reason ?? '' })}</div>
              {evidence.map(([path, likeness]) => (
                <div key={path} className="shoal-faint">
                  {t(`evidence.${likeness}`, { path })}
                </div>
              ))}
            </div>
            <Offers offers={offers} />
          </li>
        ))}
      </ul>
    </Section>
  );
}

/** Titles are phrases themselves, so they are set apart from the words around them. */
function Sentence({ mark, lanes }: { mark: Mark; lanes: Lane[] }) {
  const { t } = useShoal();
  const values = particulars(t, mark, lanes);
  const pieces = t(`mark.${mark.kind}`).split(/\{(\w+)\}/);
  return (
    <span className="shoal-sentence shoal-grow shoal-clip">
      {pieces.map((piece, index) => (index % 2 ? <b key={piece}>{values[piece]}</b> : piece))}
    </span>
  );
}

export function Activity({ project: { marks, lanes } }: Props) {
  const { t } = useShoal();
  const show = useContext(ShowContext);
  if (marks.length === 0) return null;
  return (
    <Section title={t('activity')}>
      {marks
        .slice(-ACTIVITY_ROWS)
        .toReversed()
        .map((mark) => (
          <button key={mark.id} className="shoal-event" onClick={() => show({ tag: 'mark', val: mark.id })}>
            <span data-kind={mark.kind}>
              <Icon name={mark.kind} />
            </span>
            <Sentence mark={mark} lanes={lanes} />
            <Statuses statuses={mark.statuses} />
            <time className="shoal-faint">{clock(t, mark.at)}</time>
          </button>
        ))}
    </Section>
  );
}

export function Claims({ project: { claims } }: Props) {
  const { t } = useShoal();
  if (claims.length === 0) return null;
  return (
    <Section title={t('claims')}>
      <ul className="shoal-card">
        {claims.map(({ path, holder, purpose, offers }) => (
          <li key={path + holder} className="shoal-row">
            <div className="shoal-grow">
              <code>{path}</code>
              <div className="shoal-faint">{purpose ? `${holder} · ${purpose}` : holder}</div>
            </div>
            <Offers offers={offers} />
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function Delegation({ project: { groups } }: Props) {
  const { t } = useShoal();
  if (groups.length === 0) return null;
  return (
    <Section title={t('delegated')}>
      {groups.map(({ id, label, former, sessions }) => (
        <div key={id + sessions[0].session} className="shoal-card" role="group" aria-label={label}>
          <h3 className="shoal-line">
            {label}
            {former && <span className="shoal-tag">{t('delegated.former')}</span>}
          </h3>
          <ul>
            {sessions.map(({ session, title, workspace, model, statuses, offers }) => (
              <li key={session} className="shoal-row">
                <div className="shoal-grow">
                  <div className="shoal-line">
                    <span className="shoal-name">{title}</span>
                    <Statuses statuses={statuses} />
                  </div>
                  <div className="shoal-faint">{`${workspace} · ${model}`}</div>
                </div>
                <Offers offers={offers} />
              </li>
            ))}
          </ul>
        </div>
      ))}
    </Section>
  );
}
