// Knows which tool call is running, and adds Shoal's notes to its result.
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';

import type { Call } from '../generated/interfaces/shoal-client-sessions.js';
import type { Component } from './component.ts';
import type { Context, Execution, Message, ResultDecision, Session, ToolResult } from './host.ts';

export interface ToolCall {
  call: Call;
  exec: Execution;
  notes: string[];
}

export function noticeMessage(text: string): Message {
  return {
    id: randomUUID(),
    role: 'user',
    content: [{ type: 'text', text }],
    source: { kind: 'shoal-notice' },
  };
}

function withNotes(decision: ResultDecision, result: ToolResult, { call, notes }: ToolCall): ResultDecision {
  const text = notes.join('\n');
  // A program gets the result's value and the model none of its content.
  if (call.byProgram || decision.kind !== 'accept' || 'value' in decision) {
    return { ...decision, additionalContexts: [...(decision.additionalContexts ?? []), noticeMessage(text)] };
  }
  return { ...decision, content: [...(decision.content ?? result.content), { type: 'text', text }] };
}

export class Calls {
  readonly #running = new WeakMap<Execution, ToolCall>();
  readonly #context = new AsyncLocalStorage<Execution>();
  /** Where each of this turn's calls stands in the log. The model may reuse an id; the newest counts. */
  readonly #positions = new WeakMap<Session, Map<string, number>>();

  constructor(ctx: Context, component: Component) {
    ctx.on('session/event', (session, event) => {
      if (event.type === 'turn/end') this.#positions.delete(session);
      if (event.type !== 'tool/call') return;
      this.#positions.set(
        session,
        (this.#positions.get(session) ?? new Map()).set(event.data.callId, event.seq),
      );
    });
    ctx.on('tools/execute', (exec, next) => {
      if (exec.agent)
        this.#running.set(exec, { call: this.#identify(exec, exec.agent.session), exec, notes: [] });
      return this.#context.run(exec, next);
    });
    ctx.on('tools/post-execute', async (exec, result, next) => {
      const decision = await next();
      const running = this.of(exec);
      return running?.notes.length ? withNotes(decision, result, running) : decision;
    });
    ctx.on('tools/result', (exec) => {
      const running = this.of(exec);
      this.#running.delete(exec);
      if (running) component.tell((api) => api.files.endCall(running.call));
    });
  }

  of(exec: Execution): ToolCall | undefined {
    return this.#running.get(exec);
  }

  /** The call on whose behalf this code runs. Work that outlives its call has none. */
  current(): ToolCall | undefined {
    const exec = this.#context.getStore();
    return exec && this.of(exec);
  }

  #identify(exec: Execution, session: Session): Call {
    const position = this.#positions.get(session)?.get(exec.rootCallId) ?? session.seq;
    return {
      session: session.id,
      position: BigInt(position),
      id: exec.callId,
      byProgram: exec.parent !== undefined,
    };
  }
}
