// The dialogs of the full panel.
import { useCallback, useContext, useState } from 'react';

import type { Detail, Lane, Mark, Project, Repair } from '../protocol.ts';
import { useAttempt, useShoal } from './context.tsx';
import { Offers, ShowContext, type Shown } from './offers.tsx';
import { Dialog, NewFailure, Statuses } from './parts.tsx';
import { SheetView, useSheet } from './sheet.tsx';
import { clock, laneName, offerLabel, sentence } from './words.ts';

interface Common {
  directory: string;
  onClose(): void;
}

function Described({ directory, detail: { tag, val } }: { directory: string; detail: Detail }) {
  const { remote } = useShoal().store;
  const load = useCallback(
    () => remote.call('describe', { directory, detail: { tag, val } }),
    [remote, directory, tag, val],
  );
  return <SheetView {...useSheet(load)} />;
}

function MarkDialog({ directory, onClose, mark, lanes }: Common & { mark: Mark; lanes: Lane[] }) {
  const { t } = useShoal();
  const title = sentence(t, mark, lanes, mark.kind === 'mail' ? 'mail.title' : undefined);
  return (
    <Dialog
      title={title}
      wide={mark.detail?.tag === 'change'}
      actions={<Offers offers={mark.offers} />}
      onClose={onClose}
    >
      <div className="shoal-line">
        <time className="shoal-faint">{clock(t, mark.at)}</time>
        <Statuses statuses={mark.statuses} />
      </div>
      {mark.kind === 'conflict' && <p>{t('conflict.text')}</p>}
      {mark.detail && <Described directory={directory} detail={mark.detail} />}
    </Dialog>
  );
}

function LaneDialog({ onClose, lane }: Common & { lane: Lane }) {
  const { t } = useShoal();
  const facts = { id: lane.id, worktree: lane.worktree, claims: lane.claims.join(', ') };
  return (
    <Dialog title={laneName(t, lane)} onClose={onClose}>
      <div className="shoal-line">
        <Statuses statuses={lane.statuses} />
      </div>
      {lane.summary && <p>{lane.summary}</p>}
      <dl>
        {Object.entries(facts)
          .filter(([, value]) => value)
          .map(([name, value]) => (
            <div key={name}>
              <dt>{t(`fact.${name}`)}</dt>
              <dd>
                <code>{value}</code>
              </dd>
            </div>
          ))}
      </dl>
      <NewFailure />
      <Offers offers={lane.offers} />
    </Dialog>
  );
}

function RepairDialog({ directory, onClose, repair }: Common & { repair: Repair }) {
  const { store, t } = useShoal();
  const [busy, attempt] = useAttempt();
  const [request, setRequest] = useState({ directory, repair });
  const loaded = useSheet(useCallback(() => store.remote.call('preview', request), [store, request]));
  const seal = loaded.sheet?.seal;
  const label = offerLabel(t, { tag: 'repair', val: repair });

  async function confirm(): Promise<void> {
    const carryOut = () => store.remote.call('carryOut', { ...request, seal: seal! });
    if (await attempt(() => carryOut().then(() => t(`done.${repair.tag}`)))) onClose();
    // The files may have moved on, so they are previewed again.
    else setRequest({ ...request });
  }

  const button = (
    <button className="shoal-button shoal-primary" disabled={!seal || busy} onClick={confirm}>
      {label}
    </button>
  );
  return (
    <Dialog title={label} wide closeLabel="cancel" actions={button} onClose={onClose}>
      <NewFailure />
      {loaded.sheet && <p>{t(seal ? 'preview.text' : 'preview.nothing')}</p>}
      <SheetView {...loaded} />
    </Dialog>
  );
}

const newKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join('-');

function MessageDialog({ directory, onClose, session, name }: Common & { session: string; name: string }) {
  const { store, t } = useShoal();
  const [busy, attempt] = useAttempt();
  // The key changes with the text, so sending again after a lost reply cannot double a message.
  const [draft, setDraft] = useState({ text: '', key: '' });
  const ready = draft.text !== '' && !busy;

  async function send(): Promise<void> {
    const sent = async () => t(`sent.${await store.remote.call('send', { directory, session, ...draft })}`);
    if (ready && (await attempt(sent))) onClose();
  }

  const button = (
    <button className="shoal-button shoal-primary" disabled={!ready} onClick={send}>
      {t('send')}
    </button>
  );
  return (
    <Dialog title={t('message.title', { who: name })} closeLabel="cancel" actions={button} onClose={onClose}>
      <NewFailure />
      <textarea
        className="shoal-input"
        rows={5}
        aria-label={t('offer.message')}
        placeholder={t('message.hint')}
        value={draft.text}
        readOnly={busy}
        onChange={(event) => setDraft({ text: event.target.value, key: newKey() })}
        onKeyDown={(event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && void send()}
      />
    </Dialog>
  );
}

/** The newest value, or the last that there was: what a dialog shows may leave the view while it is open. */
function useLasting<Value>(value: Value | undefined): Value | undefined {
  const [last, setLast] = useState(value);
  if (value && value !== last) setLast(value);
  return value ?? last;
}

export function Dialogs({
  directory,
  project,
  shown,
}: {
  directory: string;
  project: Project;
  shown: Shown;
}) {
  const { t } = useShoal();
  const show = useContext(ShowContext);
  const common = { directory, onClose: () => show((now) => (now === shown ? undefined : now)) };
  const lane = useLasting(project.lanes.find(({ id }) => id === shown.val));
  const mark = useLasting(project.marks.find(({ id }) => id === shown.val));
  switch (shown.tag) {
    case 'mark':
      return mark && <MarkDialog {...common} mark={mark} lanes={project.lanes} />;
    case 'lane':
      return lane && <LaneDialog {...common} lane={lane} />;
    case 'repair':
      return <RepairDialog {...common} repair={shown.val} />;
    case 'message':
      return <MessageDialog {...common} session={shown.val} name={lane ? laneName(t, lane) : shown.val} />;
    case 'inspect':
      return (
        <Dialog title={t('change', { id: shown.val })} wide onClose={common.onClose}>
          <Described directory={directory} detail={{ tag: 'change', val: shown.val }} />
        </Dialog>
      );
  }
}
