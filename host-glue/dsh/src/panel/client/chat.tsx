// A row in the chat for each message from a peer, each delegated task and each of Shoal's notices.
import { useShoal } from './context.tsx';
import type { SlotProps } from './host.ts';
import { Icon } from './icons.tsx';

export const CHAT_NODE = 'shoal';

const SOURCES = ['shoal-mail', 'shoal-notice', 'shoal-task'];

interface Letter {
  message: string;
  origin: 'session' | 'person' | 'transport';
  sender: string;
  title: string | null;
}

interface Logged {
  type: string;
  seq: number;
  data: {
    id: string;
    content: { text?: string }[];
    source?: { kind: string; messages?: Letter[]; client?: string };
  };
}

interface Data {
  text: string;
  letters: Letter[];
  /** The client that delegated this input. */
  client?: string;
}

interface NodeContext {
  key: string;
  id: string;
  state: Data & { seq: number };
  start: { location: unknown };
}

export const chatEvents = {
  kind: CHAT_NODE,
  target: 'chat',
  match: ({ type, data }: Logged) =>
    type === 'user/message' && SOURCES.includes(data.source?.kind ?? '')
      ? { id: data.id, role: 'start' }
      : null,
  start: (_: unknown, { event: { seq, data } }: { event: Logged }) => ({
    seq,
    text: data.content.map(({ text }) => text ?? '').join('\n'),
    letters: data.source?.messages ?? [],
    client: data.source?.client,
  }),
  update: ({ state }: NodeContext) => state,
  buildViewNode: ({ key, id, state, start }: NodeContext) => ({
    key,
    id,
    kind: CHAT_NODE,
    target: 'chat',
    anchorSeq: state.seq,
    location: start.location,
    visibility: 'visible',
    groupTree: 'input',
    data: state,
  }),
};

/** The model's text has a heading for each letter, then its body with every line quoted. */
function bodyOf(text: string, { message }: Letter): string {
  const framed = text.split(/^(?=\[Shoal mail )/m).find((part) => part.startsWith(`[Shoal mail ${message},`));
  const quoted = framed?.replace(/^.*\n?|\n$/g, '');
  return quoted?.replace(/^> /gm, '') || (framed ?? text);
}

export function ChatRow({ node: { data } }: SlotProps & { node: { data: Data } }) {
  const { t } = useShoal();
  const rows = data.letters.map((letter) => ({
    icon: 'mail' as const,
    heading: t(`chat.${letter.origin}`, { who: letter.title ?? letter.sender }),
    body: bodyOf(data.text, letter),
  }));
  const notice = {
    icon: 'shoal' as const,
    heading: data.client ? t('chat.task', { who: data.client }) : t('chat.notice'),
    body: data.text.replace(/^\[Shoal\] /gm, ''),
  };
  return (
    <div className="shoal shoal-chat">
      {(rows.length > 0 ? rows : [notice]).map(({ icon, heading, body }, index) => (
        <article key={index} aria-label={heading} data-notice={rows.length === 0 && !data.client}>
          <header className="shoal-line shoal-faint">
            <Icon name={icon} />
            <span className="shoal-clip">{heading}</span>
          </header>
          <p>{body}</p>
        </article>
      ))}
    </div>
  );
}
