// Tells the component which mail is in each session's log, once that is on disk.
import { randomUUID } from 'node:crypto';

import type { Admission, Receipt } from '../generated/interfaces/shoal-client-steps.js';
import type { Message, Session, SessionEvent } from './host.ts';
import type { Plugin } from './plugin.ts';

const MAIL = 'shoal-mail';

/** `source` is all that the log knows of a batch: it has the receipts, and what a chat row needs. */
export function mailMessage({ mail, letters }: Admission): Message {
  const messages = letters.map(({ receipt, origin, sender, title, transport, bytes, sentAt }) => ({
    ...receipt,
    bytes,
    origin,
    sender,
    title: title ?? null,
    transport,
    sentAt: Number(sentAt),
  }));
  return {
    id: randomUUID(),
    role: 'user',
    content: [{ type: 'text', text: mail }],
    source: { kind: MAIL, form: 'relay', senderSessionId: messages[0]?.sender, messages },
  };
}

export class Receipts {
  /** Each session's latest report. One begins when the last has ended. */
  readonly #reports = new WeakMap<Session, Promise<void>>();
  /** In the log, but not yet known to be flushed. */
  readonly #unflushed = new WeakMap<Session, Receipt[]>();

  constructor(private readonly plugin: Plugin) {
    const { ctx, component, sessions } = plugin;
    ctx.on('agent/created', ({ agent }) => this.#recall(agent.session));
    component.onReplaced(() => sessions.agents.forEach(({ session }) => void this.#recall(session)));
    ctx.on('session/event', (session, event) => {
      const receipts = this.#shownBy(session, event);
      if (receipts.length > 0) this.#unflushed.set(session, [...this.#waiting(session), ...receipts]);
      // A result may share its step with others that show mail; a batch or a turn's end is the last word.
      if (receipts.length > 0 || event.type === 'turn/end') {
        void this.#report(session, () => this.#confirm(session, event.type !== 'tool/result'));
      }
    });
  }

  /** Whether the component knows of all the mail in the log. Until it does, it would offer that mail again. */
  async settled(session: Session): Promise<boolean> {
    await this.#reports.get(session);
    if (this.#waiting(session).length > 0) await this.#report(session, () => this.#confirm(session, false));
    return this.#waiting(session).length === 0;
  }

  #waiting(session: Session): Receipt[] {
    return this.#unflushed.get(session) ?? [];
  }

  #report(session: Session, work: () => Promise<void>): Promise<void> {
    const earlier = this.#reports.get(session) ?? Promise.resolve();
    const report = earlier.then(work).catch((error: unknown) => this.plugin.ctx.logger.warn(error));
    this.#reports.set(session, report);
    return report;
  }

  async #flush(session: Session, receipts: Receipt[]): Promise<void> {
    if (receipts.length > 0) await this.plugin.ctx.get('sessions')?.flush(session);
  }

  async #confirm(session: Session, withdraw: boolean): Promise<void> {
    const receipts = this.#waiting(session);
    await this.#flush(session, receipts);
    const later = this.#waiting(session).slice(receipts.length);
    this.#unflushed.set(session, later);
    await this.plugin.component.done((api) =>
      api.steps.confirm(session.id, receipts, withdraw && later.length === 0),
    );
  }

  #recall(session: Session): Promise<void> {
    return this.#report(session, async () => {
      const receipts = session.ownEvents().flatMap((event) => this.#shownBy(session, event));
      await this.#flush(session, receipts);
      await this.plugin.component.done((api) => api.steps.recall(session.id, receipts));
    });
  }

  #shownBy(session: Session, event: SessionEvent): Receipt[] {
    if (event.type === 'user/message' && event.data.source.kind === MAIL) {
      const messages = event.data.source['messages'] as Receipt[];
      return messages.map(({ message, start, end }) => ({ message, start, end }));
    }
    if (event.type !== 'tool/result' || event.surfaceOp !== 'append') return [];
    const call = session.eventAt(event.sourceEventSeqs?.[0] ?? -1);
    if (call?.type !== 'tool/call' || call.data.name !== 'session_messages') return [];
    const text = event.data.message.content.map((block) => block.text).join('\n');
    let receipts: Receipt[] = [];
    this.plugin.component.tell((api) => (receipts = api.steps.receiptsIn(call.data.name, text)));
    return receipts;
  }
}
