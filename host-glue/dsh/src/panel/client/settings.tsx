// The page in dsh's settings: clients that may delegate, and what each is granted.
import { type FormEvent, useState } from 'react';

import type { Action, ClientEdit, ClientForm } from '../protocol.ts';
import { useAttempt, useShoal } from './context.tsx';
import { NewFailure, Trouble } from './parts.tsx';
import { useCell } from './store.ts';

const LISTS = ['workspaces', 'presets', 'models'] as const;

type List = (typeof LISTS)[number];

function Form({ client, create, onDone }: { client: ClientForm; create: boolean; onDone(): void }) {
  const { store, t } = useShoal();
  const [busy, attempt] = useAttempt();
  // It holds only what the person has touched.
  const [edit, setEdit] = useState<ClientEdit>({ id: client.id, create });
  const change = (part: Partial<ClientEdit>) => setEdit({ ...edit, ...part });
  const chosen = (list: List) =>
    edit[list] ?? client[list].filter(({ granted }) => granted).map(({ value }) => value);
  const toggle = (list: List, value: string, on: boolean) =>
    change({ [list]: on ? [...chosen(list), value] : chosen(list).filter((other) => other !== value) });

  async function save(event: FormEvent): Promise<void> {
    event.preventDefault();
    if (await attempt(() => store.remote.call('saveClient', edit))) onDone();
  }

  return (
    <form onSubmit={save} aria-label={create ? t('client.add') : client.label}>
      <fieldset className="shoal-form" disabled={busy}>
        <div className="shoal-pair">
          <label>
            {t('client.id')}
            <input
              className="shoal-input"
              placeholder="codex"
              autoFocus={create}
              disabled={!create}
              value={edit.id}
              onChange={(event) => change({ id: event.target.value })}
            />
          </label>
          <label>
            {t('client.label')}
            <input
              className="shoal-input"
              placeholder="Codex"
              autoFocus={!create}
              value={edit.label ?? client.label}
              onChange={(event) => change({ label: event.target.value })}
            />
          </label>
        </div>
        {LISTS.map((list) => (
          <fieldset key={list} className="shoal-grants">
            <legend>{t(`client.${list}`)}</legend>
            {client[list].length === 0 && <span className="shoal-faint">{t('client.none')}</span>}
            {client[list].map(({ value, label, available }) => (
              <label key={value} title={value}>
                <input
                  type="checkbox"
                  checked={chosen(list).includes(value)}
                  onChange={(event) => toggle(list, value, event.target.checked)}
                />
                {label}
                {!available && (
                  <span className="shoal-tag" data-tone="warning" title={t('client.unavailable.text')}>
                    {t('client.unavailable')}
                  </span>
                )}
              </label>
            ))}
          </fieldset>
        ))}
        <label className="shoal-line">
          <span className="shoal-grow">
            {t('client.relay')}
            <span className="shoal-faint shoal-block">{t('client.relay.text')}</span>
          </span>
          <input
            className="shoal-switch"
            type="checkbox"
            role="switch"
            checked={edit.relay ?? client.relay}
            onChange={(event) => change({ relay: event.target.checked })}
          />
        </label>
        <div className="shoal-offers shoal-end">
          <button type="button" className="shoal-button" onClick={onDone}>
            {t('cancel')}
          </button>
          <button className="shoal-button shoal-primary">{t(busy ? 'saving' : 'save')}</button>
        </div>
      </fieldset>
    </form>
  );
}

function Summary({ client, onEdit }: { client: ClientForm; onEdit(): void }) {
  const { store, t } = useShoal();
  const [busy, attempt] = useAttempt();
  const [asked, ask] = useState<Extract<Action['tag'], `${string}-client`>>();
  const [copied, setCopied] = useState(false);
  const copy = async () =>
    setCopied(await store.attempt(() => navigator.clipboard.writeText(client.configuration)));
  const confirm = () =>
    attempt(() => store.remote.call('act', { tag: asked!, val: client.id })).then(() => ask(undefined));
  const granted = (list: List) => client[list].filter((grant) => grant.granted).map(({ label }) => label);
  return (
    <fieldset className="shoal-form" aria-label={client.label} disabled={busy}>
      <div className="shoal-line">
        <span className="shoal-name">{client.label}</span>
        <code className="shoal-faint shoal-grow">{client.id}</code>
        <button className="shoal-button" onClick={onEdit}>
          {t('client.edit')}
        </button>
        {(['rotate-client', 'remove-client'] as const).map((tag) => (
          <button key={tag} className="shoal-button" aria-expanded={asked === tag} onClick={() => ask(tag)}>
            {t(`offer.${tag}`)}
          </button>
        ))}
      </div>
      {asked && (
        <div className="shoal-banner" data-tone="warning">
          <p>{t(`confirm.${asked}`)}</p>
          <button className="shoal-button" onClick={() => ask(undefined)}>
            {t('cancel')}
          </button>
          <button className="shoal-button shoal-primary" onClick={confirm}>
            {t('confirm')}
          </button>
        </div>
      )}
      <dl>
        {LISTS.map((list) => (
          <div key={list}>
            <dt>{t(`client.${list}`)}</dt>
            <dd>{granted(list).join(', ') || t('client.none')}</dd>
          </div>
        ))}
        <div>
          <dt>{t('client.relay')}</dt>
          <dd>{t(client.relay ? 'on' : 'off')}</dd>
        </div>
      </dl>
      <div className="shoal-diff">
        <header className="shoal-line">
          <span className="shoal-grow">{t('client.configuration')}</span>
          <button className="shoal-button" onClick={copy} onBlur={() => setCopied(false)}>
            {t(copied ? 'copied' : 'copy')}
          </button>
        </header>
        <pre>
          <span>{client.configuration}</span>
        </pre>
      </div>
    </fieldset>
  );
}

export function Settings() {
  const { store, t } = useShoal();
  const feed = store.feed({});
  const { view } = useCell(feed);
  const [editing, setEditing] = useState<string>();
  const clients = view?.tag === 'clients' ? view.val : undefined;
  // A save that ends late closes only its own form.
  const close = (id: string) => () => setEditing((now) => (now === id ? undefined : now));
  return (
    <div className="shoal shoal-settings">
      <h2>{t('settings.title')}</h2>
      <p className="shoal-intro">{t('settings.text')}</p>
      <div className="shoal-banners">
        <Trouble feed={feed} />
        <NewFailure />
      </div>
      {clients?.existing.map((client) =>
        client.id === editing ? (
          <Form key={client.id} client={client} create={false} onDone={close(client.id)} />
        ) : (
          <Summary key={client.id} client={client} onEdit={() => setEditing(client.id)} />
        ),
      )}
      {clients && editing === clients.blank.id ? (
        <Form client={clients.blank} create onDone={close(editing)} />
      ) : (
        <button
          className="shoal-button shoal-add"
          disabled={!clients}
          onClick={() => setEditing(clients?.blank.id)}
        >
          {t('client.add')}
        </button>
      )}
    </div>
  );
}
