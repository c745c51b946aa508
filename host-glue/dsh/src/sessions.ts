// Tells the component which sessions run in this host, and what they are doing.
import { randomUUID } from 'node:crypto';

import type {
  SessionEvent as News,
  SessionInfo,
  TurnEnd,
} from '../generated/interfaces/shoal-client-sessions.js';
import type { Component } from './component.ts';
import type { Agent, Context, SessionEvent } from './host.ts';
import { spelled } from './platform.ts';

const TURN_ENDS: Record<string, TurnEnd> = {
  completed: 'completed',
  aborted: 'interrupted',
  interrupted: 'interrupted',
};

function newsOf(event: SessionEvent): News | undefined {
  switch (event.type) {
    case 'turn/end':
      return { tag: 'turn-ended', val: TURN_ENDS[event.data.reason.kind] ?? 'failed' };
    case 'approval/asked':
      return { tag: 'asked' };
    case 'approval/decided':
      return { tag: 'answered' };
    case 'session/title':
      return { tag: 'titled', val: event.data.title };
    default:
      return undefined;
  }
}

export class Sessions {
  readonly agents = new Map<string, Agent>();
  /** By directory: the sessions under which plugins act outside any tool call. */
  readonly #local = new Map<string, string>();

  constructor(
    private readonly ctx: Context,
    private readonly component: Component,
  ) {
    ctx.on('agent/created', ({ agent }) => {
      this.agents.set(agent.id, agent);
      return this.#openAgent(agent);
    });
    ctx.on('agent/disposed', ({ agent }) => {
      if (this.agents.get(agent.id) !== agent) return;
      this.agents.delete(agent.id);
      component.tell((api) => api.sessions.close(agent.id));
    });
    ctx.on('agent/status', ({ agent, status }) =>
      this.#observe(agent.id, { tag: status === 'running' ? 'woke' : 'rested' }),
    );
    ctx.on('session/event', (session, event) => {
      const news = newsOf(event);
      if (news) this.#observe(session.id, news);
    });
    ctx.on('user-questions/request', ({ agent }, next) => (agent ? this.#whileAsking(agent, next) : next()), {
      prepend: true,
    });
    component.onReplaced(() => {
      this.#local.clear();
      for (const agent of this.agents.values()) void this.#openAgent(agent);
    });
  }

  /** The id of a session for a plugin that works in this directory. */
  local(directory: string): string {
    let id = this.#local.get(directory);
    if (!id) {
      id = `plugin-${randomUUID()}`;
      this.#local.set(directory, id);
      void this.#open({ id, kind: 'local', createdAt: 0n, directory: spelled(directory) });
    }
    return id;
  }

  #openAgent(agent: Agent): Promise<void> {
    const { header } = agent.session;
    const opened = this.#open({
      id: agent.id,
      kind: 'dsh',
      createdAt: BigInt(header.createdAt),
      directory: spelled(header.cwd ?? process.cwd()),
      parent: header.origin === 'subagent' ? header.parentSession : undefined,
      title: this.ctx.get('sessionTitle')?.get(agent.session)?.title,
    });
    if (agent.status === 'running') this.#observe(agent.id, { tag: 'woke' });
    return opened;
  }

  /** Conversation and reading go on without a writer, so a failure is only logged. */
  #open(info: SessionInfo): Promise<void> {
    return this.component
      .done((api) => api.sessions.open(info))
      .catch((error) => this.ctx.logger.warn(error));
  }

  #observe(session: string, news: News): void {
    this.component.tell((api) => api.sessions.observe(session, news));
  }

  async #whileAsking(agent: Agent, ask: () => Promise<unknown>): Promise<unknown> {
    this.#observe(agent.id, { tag: 'asked' });
    try {
      return await ask();
    } finally {
      this.#observe(agent.id, { tag: 'answered' });
    }
  }
}
