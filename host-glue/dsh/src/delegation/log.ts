// Translates a session's log for the component.
import type { LogEntry, LogEvent } from '../../generated/interfaces/shoal-client-hosting.js';
import type { Message, Session } from '../host.ts';

type Event =
  | { type: 'turn/start' }
  | { type: 'user/message'; data: Message }
  | { type: 'assistant/message'; data: { message: { content: { type: string; text: string }[] } } }
  | { type: 'turn/end'; data: { reason: { kind: string; reason?: { kind: string }; error?: Error } } }
  | { type: 'tool/call'; data: { callId: string } };

/** The events that change what a task's status or text is. */
export const NEWS = new Set([
  'turn/start',
  'user/message',
  'assistant/message',
  'turn/end',
  'agent/inbox/spliced',
]);

const eventAt = (session: Session, seq: number) => session.eventAt(seq) as Event | undefined;

function translate(event: Event | undefined): LogEvent | undefined {
  switch (event?.type) {
    case 'turn/start':
      return { tag: 'turn-started' };
    case 'user/message':
      return { tag: 'consumed', val: { id: event.data.id, source: event.data.source.kind } };
    case 'assistant/message': {
      const texts = event.data.message.content.filter((block) => block.type === 'text');
      return { tag: 'said', val: texts.map((block) => block.text).join('') };
    }
    case 'turn/end': {
      const { kind, reason, error } = event.data.reason;
      return { tag: 'turn-ended', val: { reason: kind, detail: reason?.kind ?? error?.message } };
    }
    default:
      return undefined;
  }
}

export function entriesFrom(session: Session, start: number): LogEntry[] {
  const entries: LogEntry[] = [];
  for (let seq = start; seq < session.seq; seq++) {
    const event = translate(eventAt(session, seq));
    if (event) entries.push({ seq: BigInt(seq), event });
  }
  return entries;
}

/** The call of this id in the running turn, as it was logged. */
export function toolCall(session: Session, callId: string | undefined): object | undefined {
  for (let seq = session.seq - 1; seq >= 0; seq--) {
    const event = eventAt(session, seq);
    if (event?.type === 'turn/start') break;
    if (event?.type === 'tool/call' && event.data.callId === callId) return event.data;
  }
  return undefined;
}
