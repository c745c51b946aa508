// Keeps the approvals and questions of delegated sessions answerable by the client as well as in the host.
import { randomUUID } from 'node:crypto';

import type { Prompt, PromptKind } from '../../generated/interfaces/shoal-client-hosting.js';
import type { Agent, Context } from '../host.ts';
import { Refusal } from './host.ts';
import { toolCall } from './log.ts';

interface Request {
  agent?: Agent;
  signal?: AbortSignal;
  toolName?: string;
  callId?: string;
  reason?: string;
  questions?: unknown;
}

type Ask = () => Promise<unknown>;

interface Listener {
  follows(session: string): boolean;
  relays(session: string): boolean;
  changed(session: string): void;
}

export class Prompts {
  readonly #open = new Map<string, { session: string; prompt: Prompt; answer(answer: unknown): void }>();
  readonly #unloading = new AbortController();

  constructor(
    ctx: Context,
    private readonly listener: Listener,
  ) {
    const events = ctx as unknown as {
      on(name: string, listener: (request: Request, next: Ask) => Promise<unknown>, options: object): void;
    };
    const share = (kind: PromptKind) => (request: Request, next: Ask) =>
      request.agent && listener.follows(request.agent.id)
        ? this.#share(kind, request.agent, request, next)
        : next();
    events.on('approval/request', share('approval'), { prepend: true });
    events.on('user-questions/request', share('question'), { prepend: true });
    ctx.effect(() => () => this.#unloading.abort());
  }

  of(session: string): Prompt[] {
    return [...this.#open.values()].filter((open) => open.session === session).map(({ prompt }) => prompt);
  }

  answer(session: string, id: string, json: string): void {
    const open = this.#open.get(id);
    if (open?.session !== session) throw new Refusal('INTERACTION_EXPIRED', 'it was answered or withdrawn');
    this.#open.delete(id);
    open.answer(JSON.parse(json));
  }

  async #share(kind: PromptKind, agent: Agent, request: Request, askPerson: Ask): Promise<unknown> {
    const { toolName, callId, reason, questions, signal } = request;
    const detail =
      kind === 'approval'
        ? { toolName, callId, reason, toolCall: toolCall(agent.session, callId) }
        : { questions };
    const prompt = { id: randomUUID(), kind, createdAt: BigInt(Date.now()), detail: JSON.stringify(detail) };
    // Aborting the request's own signal is what closes its card in a browser.
    const settled = new AbortController();
    request.signal = AbortSignal.any([settled.signal, ...(signal ? [signal] : [])]);
    const over = AbortSignal.any([request.signal, this.#unloading.signal]);

    const fromClient = new Promise((answer) =>
      this.#open.set(prompt.id, { session: agent.id, prompt, answer }),
    );
    const fromPerson = askPerson();
    const nobodyThere = fromPerson.then(
      (answer) => answer === 'unavailable',
      (error: { code?: string }) => error.code === 'NO_PROVIDER',
    );
    const fromHost = nobodyThere.then(async (nobody) => {
      if (nobody && !over.aborted && this.listener.relays(agent.id)) {
        await new Promise((resolve) => over.addEventListener('abort', resolve));
      }
      return fromPerson;
    });
    this.listener.changed(agent.id);
    try {
      return await Promise.race([fromClient, fromHost]);
    } finally {
      this.#open.delete(prompt.id);
      settled.abort();
      this.listener.changed(agent.id);
    }
  }
}
