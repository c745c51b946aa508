// Tells the component what decides whether a session may be woken.
import type { Access, News } from '../generated/interfaces/shoal-client-mail.js';
import type { Agent, SandboxPolicy, Session, SessionEvent } from './host.ts';
import type { Plugin } from './plugin.ts';

const ACCESS: Record<SandboxPolicy['mode'], Access> = {
  'read-only': 'read-only',
  'workspace-write': 'workspace',
  'danger-full-access': 'full',
};

/** Whether the model has made no request since the last compaction. */
function isFreshlyCompacted(events: readonly SessionEvent[]): boolean {
  const last = events.findLast(({ type }) => type === 'compaction/summary' || type === 'assistant/message');
  return last?.type === 'compaction/summary';
}

export function reportStanding({ ctx, component, sessions }: Plugin): void {
  const observe = (session: Session, news: News): void =>
    component.tell((api) => api.mail.observe(session.id, news));
  const permitted = (session: Session): News => ({
    tag: 'permitted',
    val: ACCESS[ctx.sandboxPolicy.resolve({ session }).mode],
  });

  function introduce({ session }: Agent): void {
    const events = session.ownEvents();
    observe(session, permitted(session));
    if (session.header.parentSession || events.some(({ type }) => type === 'turn/start')) {
      observe(session, { tag: 'used' });
    }
    if (isFreshlyCompacted(events)) observe(session, { tag: 'compacted' });
  }

  ctx.on('agent/created', async ({ agent }) => introduce(agent));
  component.onReplaced(() => sessions.agents.forEach(introduce));
  ctx.on('session/event', (session, event) => {
    if (event.type === 'turn/start') observe(session, { tag: 'used' });
    if (event.type === 'tool/call') observe(session, { tag: 'called', val: event.data.name });
    if (event.type === 'compaction/summary') observe(session, { tag: 'compacted' });
    // The policy learns of the event from a listener of its own.
    if (event.type === 'sandbox/mode') queueMicrotask(() => observe(session, permitted(session)));
    if (event.type === 'turn/end' && event.data.reason.reason?.kind === 'user') {
      observe(session, { tag: 'stopped' });
    }
  });
}
