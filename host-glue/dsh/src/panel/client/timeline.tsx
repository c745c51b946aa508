// One lane for each session, and one column for each event.
import { Fragment, type KeyboardEvent, useContext, useState } from 'react';

import type { Lane, MarkKind, Project } from '../protocol.ts';
import { useShoal } from './context.tsx';
import { Icon } from './icons.tsx';
import { ShowContext } from './offers.tsx';
import { Section, Statuses } from './parts.tsx';
import { clock, laneName, sentence } from './words.ts';

const LEGEND: MarkKind[] = ['edited', 'merged', 'conflict', 'overwritten', 'mail', 'claimed'];
const COLUMNS_PER_TICK = 4;
/** The first row holds the times, and the first column the names. */
const FIRST_TRACK = 2;

function LaneHead({ lane, row }: { lane: Lane; row: number }) {
  const { t } = useShoal();
  const show = useContext(ShowContext);
  const Tag = lane.offers.length > 0 ? 'button' : 'div';
  const open = lane.offers.length > 0 ? () => show({ tag: 'lane', val: lane.id }) : undefined;
  return (
    <Tag className="shoal-lane" style={{ gridRow: row }} onClick={open}>
      <span className="shoal-line">
        <span className="shoal-name">{laneName(t, lane)}</span>
        {['subagent', 'peer', 'plugin'].includes(lane.kind) && (
          <span className="shoal-tag">{t(`lane.${lane.kind}`)}</span>
        )}
        <Statuses statuses={lane.statuses} />
      </span>
      <span className="shoal-line shoal-faint">
        {lane.summary && <span className="shoal-clip">{lane.summary}</span>}
        {lane.claims.length > 0 && <Icon name="claimed" size={12} />}
        {lane.claims.length > 0 && <span className="shoal-clip">{lane.claims.join(', ')}</span>}
        {lane.waitingMail > 0 && <Icon name="mail" size={12} />}
        {lane.waitingMail > 0 && (
          <span className="shoal-clip">{t('lane.mail', { count: lane.waitingMail })}</span>
        )}
      </span>
    </Tag>
  );
}

function Legend() {
  const { t } = useShoal();
  return (
    <ul className="shoal-legend">
      {LEGEND.map((kind) => (
        <li key={kind} data-kind={kind}>
          <Icon name={kind} size={12} />
          {t(`legend.${kind}`)}
        </li>
      ))}
    </ul>
  );
}

/** The marks are one stop for Tab; the arrow keys, Home and End move among them. */
function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  const marks = [...event.currentTarget.parentElement!.querySelectorAll<HTMLElement>('.shoal-mark')];
  const at = marks.indexOf(event.currentTarget);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: marks.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  marks[to]?.focus();
}

export function Timeline({ project: { lanes, marks } }: { project: Project }) {
  const { t } = useShoal();
  const show = useContext(ShowContext);
  const [focused, setFocused] = useState<string>();
  const newest = marks.at(-1)?.id;
  const rows = new Map(lanes.map(({ id }, index) => [id, index + FIRST_TRACK]));
  const tabStop = marks.some(({ id }) => id === focused) ? focused : newest;
  const columns = `var(--shoal-head) repeat(${marks.length || 1}, minmax(28px, 44px)) minmax(24px, 1fr)`;
  return (
    <Section title={t('sessions')} aside={<Legend />}>
      <div className="shoal-timeline">
        <div className="shoal-grid" style={{ gridTemplateColumns: columns }}>
          <div className="shoal-corner" />
          {lanes.map((lane, index) => (
            <LaneHead key={lane.id} lane={lane} row={index + FIRST_TRACK} />
          ))}
          {lanes.map(({ id }) => (
            <div key={id} className="shoal-track" style={{ gridRow: rows.get(id) }} />
          ))}
          {marks.map((mark, index) => {
            const gridColumn = index + FIRST_TRACK;
            const gridRow = rows.get(mark.lane)!;
            const label = `${sentence(t, mark, lanes)} · ${clock(t, mark.at)}`;
            const reached = mark.others.flatMap((id) => rows.get(id) ?? []).filter((row) => row !== gridRow);
            return (
              <Fragment key={mark.id}>
                {index % COLUMNS_PER_TICK === 0 && (
                  <time className="shoal-tick" style={{ gridColumn }}>
                    {clock(t, mark.at)}
                  </time>
                )}
                {reached.map((row) => (
                  <i
                    key={row}
                    className="shoal-link"
                    data-kind={mark.kind}
                    data-up={row < gridRow}
                    style={{ gridColumn, gridRow: `${Math.min(row, gridRow)} / ${Math.max(row, gridRow)}` }}
                  />
                ))}
                <button
                  className="shoal-mark"
                  data-kind={mark.kind}
                  style={{ gridColumn, gridRow }}
                  title={label}
                  tabIndex={mark.id === tabStop ? 0 : -1}
                  onFocus={() => setFocused(mark.id)}
                  onKeyDown={moveFocus}
                  onClick={() => show({ tag: 'mark', val: mark.id })}
                >
                  <Icon name={mark.kind} size={12} />
                </button>
              </Fragment>
            );
          })}
        </div>
      </div>
    </Section>
  );
}
