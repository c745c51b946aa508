// Adds mail and notices to each model request, and mends the results that a crash left unknown.
import { noticeMessage } from './calls.ts';
import type { Session } from './host.ts';
import { isBell, ring } from './orders.ts';
import type { Plugin } from './plugin.ts';
import { Receipts, mailMessage } from './receipts.ts';

/** After dsh's policy for teams, and before its file tools. */
const SECTION_ORDER = 650;

/** dsh's code for a call that a crash cut short, and Shoal's for one whose answer never came. */
const UNKNOWN_OUTCOMES = new Set<string | undefined>(['TOOL_OUTCOME_UNKNOWN', 'OUTCOME_UNKNOWN']);

/** Must run inside a turn: a result that is rewritten outside one leaves the log unreadable. */
async function mendDanglingCalls({ ctx, component }: Plugin, session: Session): Promise<void> {
  for (const result of session.surface.nodes.map((seq) => session.eventAt(seq))) {
    if (result?.type !== 'tool/result' || result.surfaceOp !== 'append') continue;
    const asked = session.eventAt(result.sourceEventSeqs?.[0] ?? -1);
    if (!UNKNOWN_OUTCOMES.has(result.data.error?.code) || asked?.type !== 'tool/call') continue;
    if (!session.isOwnSeq(asked.seq)) continue;
    const call = {
      session: session.id,
      position: BigInt(asked.seq),
      id: asked.data.callId,
      byProgram: false,
    };
    const text = await component
      .text((api) => api.steps.accountFor(call, asked.data.name, asked.data.arguments, BigInt(asked.time)))
      .catch((error: unknown) => ctx.logger.warn(error));
    if (!text) continue;
    const { seq, data } = result;
    session.append(
      'tool/result',
      { ...data, message: { ...data.message, content: [{ type: 'text', text }] } },
      { surfaceOp: { op: 'replace', startSeq: seq, endSeq: seq }, sourceEventSeqs: [seq] },
    );
  }
}

export function prepareSteps(plugin: Plugin): void {
  const { ctx, component } = plugin;
  const warn = (error: unknown): void => ctx.logger.warn(error);
  const receipts = new Receipts(plugin);
  const mended = new WeakSet<Session>();
  /** Those whose model has yet to see the results of its calls, so that a request is due anyway. */
  const owedResults = new WeakSet<Session>();

  ctx.on('session/event', (session, event) => {
    if (event.type === 'tool/call') owedResults.add(session);
    if (event.type === 'step/start' || event.type === 'turn/end') owedResults.delete(session);
  });

  ctx.on(
    'agent/pre-step',
    async ({ agent: { session }, messages: claimed, signal }, next) => {
      if (claimed.some(({ source }) => source.kind === 'user')) {
        component.tell((api) => api.mail.observe(session.id, { tag: 'prompted' }));
      }
      if (!mended.has(session)) {
        mended.add(session);
        await mendDanglingCalls(plugin, session);
      }
      // The host flushes its log here.
      component.tell((api) => api.steps.begin(session.id));
      const decision = await next();
      if (decision.kind !== 'enter') return decision;
      const messages = decision.messages.filter((message) => !isBell(message));
      // A turn that has nothing to say makes no request, and a notice must not cause one.
      const onlyWithMail = messages.length === 0 && !owedResults.has(session);
      if (!(await receipts.settled(session))) return { ...decision, messages };
      const admission = await component
        .run(
          (api) => api.steps.prepare(session.id, onlyWithMail),
          (api, ticket) => api.steps.takeAdmission(ticket),
          signal,
        )
        .catch(warn);
      if (admission?.notices) messages.push(noticeMessage(admission.notices));
      if (admission?.mail) messages.push(mailMessage(admission));
      return { ...decision, messages };
    },
    { prepend: true },
  );

  ctx.on('agent/turn-stopping', async ({ agent }) => {
    if (!(await receipts.settled(agent.session))) return;
    const prolongs = await component
      .run(
        (api) => api.steps.prolongs(agent.id),
        (api, ticket) => api.steps.takeFlag(ticket),
      )
      .catch(warn);
    if (prolongs) ring(agent);
  });

  const text = component.call((api) => api.steps.promptSection());
  ctx.inject(['systemPrompt'], ({ systemPrompt }) => {
    systemPrompt.section({ name: 'shoal', order: SECTION_ORDER, text });
  });
}
