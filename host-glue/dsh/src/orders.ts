// Carries out what the component asks for on behalf of mail: waking, resuming, and asking the person.
import { randomUUID } from 'node:crypto';

import type { MailRecord, Order, Question } from '../generated/interfaces/shoal-client-mail.js';
import { Trapped } from './component.ts';
import type { Agent, Execution, Message } from './host.ts';
import type { Plugin } from './plugin.ts';
import { resumer } from './resuming.ts';

const BELL = 'shoal-bell';

/** Makes dsh take a step. The bell itself never reaches the model: dsh's queues would lose mail in a crash. */
export function ring(agent: Agent): void {
  const content: Message['content'] = [{ type: 'text', text: '[Shoal] Mail is waiting.' }];
  agent.steer({ id: randomUUID(), role: 'user', content, source: { kind: BELL } });
}

export function isBell(message: Message): boolean {
  return message.source.kind === BELL;
}

export function followOrders(plugin: Plugin, publish: (record: MailRecord) => void): void {
  const { ctx, component, sessions } = plugin;
  const warn = (error: unknown): void => ctx.logger.warn(error);
  const { resume, letGo } = resumer(plugin);
  const sends = new Set<Execution>();

  async function isApproved({ call, reason }: Question): Promise<boolean> {
    const exec = [...sends].find(({ agent, callId }) => agent?.id === call.session && callId === call.id);
    if (!exec?.agent) return false;
    const { agent, name: toolName, callId, signal } = exec;
    return (
      (await ctx.get('approval')?.request({ agent, toolName, callId, reason, signal })) === 'allowed-once'
    );
  }

  async function carryOut(order: Order): Promise<void> {
    switch (order.tag) {
      case 'ring': {
        const agent = sessions.agents.get(order.val);
        return agent && ring(agent);
      }
      case 'resume': {
        const failure = await resume(order.val).then(
          () => undefined,
          (error: unknown) => (error instanceof Error ? error.message : String(error)),
        );
        return component.tell((api) => api.mail.resumed(order.val, failure));
      }
      case 'let-go':
        return letGo(order.val);
      case 'ask': {
        const approved = await isApproved(order.val).catch(warn);
        return component.tell((api) => api.mail.answer(order.val.id, approved === true));
      }
      case 'publish':
        return publish(order.val);
    }
  }

  async function listen(): Promise<void> {
    for (;;) {
      const order = await component.listen(
        (api) => api.mail.nextOrder(),
        (api, ticket) => api.mail.takeOrder(ticket),
      );
      carryOut(order).catch(warn);
    }
  }

  ctx.on('tools/execute', (exec, next) => {
    if (exec.name !== 'session_send') return next();
    sends.add(exec);
    return next().finally(() => sends.delete(exec));
  });
  const begin = (): void => void listen().catch((error: unknown) => error instanceof Trapped || warn(error));
  component.onReplaced(begin);
  begin();
}
