// `ctx.dshBridge`: mail for trusted plugins, under the names that dsh-bridge gave it.
import type { LookupMode, MailRecord } from '../generated/interfaces/shoal-client-mail.js';
import type { Agent } from './host.ts';
import type { Plugin } from './plugin.ts';

const LOCAL = 'local';

interface Carriage {
  id?: string;
  transport?: string;
  signal?: AbortSignal;
}

function toRecord({ id, sender, recipient, text, createdAt, transport }: MailRecord): object {
  return { id, from: sender, to: recipient, text, createdAt: Number(createdAt), delivered: true, transport };
}

function owner(agent: Agent | undefined, method: string): string {
  if (!agent?.id) throw new Error(`${method} requires an owning agent`);
  return agent.id;
}

/** The result tells the service's listeners of a message. */
export function provideBridge(
  { ctx, component }: Plugin,
  refreshHost: () => void,
): (record: MailRecord) => void {
  const warn = (error: unknown): void => ctx.logger.warn(error);
  const listeners = new Set<{ listener(record: object): unknown }>();

  let introduced: Promise<void> | undefined;
  /** Sessions from before Shoal are known only to dsh. Reading them all is slow, so it waits for a miss. */
  async function introduceStored(): Promise<void> {
    const query = ctx.get('sessionQuery');
    for (const { header, live } of (await query?.listSessions()) ?? []) {
      const { id, cwd, origin } = header;
      if (live || !cwd || origin === 'subagent' || (await presence(id)) !== 'missing') continue;
      const title = await query?.readTitle(id).catch(warn);
      await component.done((api) => api.mail.introduce(id, cwd, title?.title)).catch(warn);
    }
  }

  async function orAfterIntroducing<Result>(attempt: () => Promise<Result>): Promise<Result> {
    refreshHost();
    try {
      return await attempt();
    } catch (error) {
      if ((error as { code?: string }).code !== 'SESSION_NOT_FOUND') throw error;
      await (introduced ??= introduceStored().catch(warn));
      return attempt();
    }
  }

  const presence = (id: string, signal?: AbortSignal): Promise<string> =>
    component.run(
      (api) => api.mail.presenceOf(id),
      (api, ticket) => api.mail.takePresence(ticket),
      signal,
    );

  const resolveTarget = (
    reference: string,
    mode: LookupMode = 'auto',
    signal?: AbortSignal,
  ): Promise<string> =>
    orAfterIntroducing(() => component.text((api) => api.mail.resolve(reference, mode), signal));

  async function status(sessionId: string, signal?: AbortSignal): Promise<object> {
    refreshHost();
    let state = await presence(sessionId, signal);
    if (state === 'missing') {
      await (introduced ??= introduceStored().catch(warn));
      state = await presence(sessionId, signal);
    }
    return { sessionId, state, live: state === 'idle' || state === 'running' };
  }

  async function deliver(mail: Carriage & { from: string; to: string; text: string }): Promise<object> {
    const { id, from, to, text, transport = LOCAL, signal } = mail;
    const { messageId, asleep } = await orAfterIntroducing(() =>
      component.run(
        (api) => api.mail.deliver({ id, sender: from, recipient: to, text, transport }),
        (api, ticket) => api.mail.takeDelivery(ticket),
        signal,
      ),
    );
    return { messageId, from, to, delivered: true, ...(asleep && { asleep }) };
  }

  const records = (session: string, limit: number | undefined, take: boolean): object[] =>
    component.call((api) => api.mail.records(session, limit, take)).map(toRecord);

  ctx.provide('dshBridge', {
    list() {
      refreshHost();
      return component.call((api) => api.mail.conversations());
    },
    status,
    resolveTarget,
    deliver,
    send: async (agent: Agent | undefined, to: string, text: string) =>
      deliver({ from: owner(agent, 'send'), to, text }),
    deliverExternal: (from: string, to: string, text: string, carriage: Carriage = {}) =>
      deliver({ ...carriage, transport: carriage.transport ?? 'external', from, to, text }),
    subscribe(listener: (record: object) => unknown) {
      const subscription = { listener };
      listeners.add(subscription);
      return () => void listeners.delete(subscription);
    },
    receive: (sessionId: string, limit?: number) => records(sessionId, limit, false),
    read: (agent: Agent | undefined, limit?: number) => records(owner(agent, 'read'), limit, true),
  });
  return (record) => {
    for (const { listener } of listeners) (async () => listener(toRecord(record)))().catch(warn);
  };
}
