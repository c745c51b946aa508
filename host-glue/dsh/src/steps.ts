// Adds the component's notices to each model request, and mends the results that a crash left unknown.
import { noticeMessage } from './calls.ts';
import type { Session } from './host.ts';
import type { Plugin } from './plugin.ts';

export function prepareSteps({ ctx, component }: Plugin): void {
  /** Must run inside a turn: a result that is rewritten outside one leaves the log unreadable. */
  async function mendDanglingCalls(session: Session): Promise<void> {
    for (const result of session.surface.nodes.map((seq) => session.eventAt(seq))) {
      if (result?.type !== 'tool/result' || result.surfaceOp !== 'append') continue;
      const call = session.eventAt(result.sourceEventSeqs?.[0] ?? -1);
      if (result.data.error?.code !== 'TOOL_OUTCOME_UNKNOWN' || call?.type !== 'tool/call') continue;
      if (!session.isOwnSeq(call.seq)) continue;
      const text = await component
        .text((api) => api.steps.accountFor(session.id, BigInt(call.seq), call.data.name))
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

  const mended = new WeakSet<Session>();
  ctx.on(
    'agent/pre-step',
    async ({ agent: { session }, step, signal }, next) => {
      if (!mended.has(session)) {
        mended.add(session);
        await mendDanglingCalls(session);
      }
      const decision = await next();
      // A turn that has nothing to say makes no request, and a notice must not cause one.
      if (decision.kind !== 'enter' || (step === 1 && decision.messages.length === 0)) return decision;
      const text = await component
        .text((api) => api.steps.prepare(session.id), signal)
        .catch((error: unknown) => ctx.logger.warn(error));
      return text ? { ...decision, messages: [...decision.messages, noticeMessage(text)] } : decision;
    },
    { prepend: true },
  );
}
