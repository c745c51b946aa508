// Tells the component what decides whether a session may be woken, and what this host can resume.
import { resolveDshHome } from '@deepseek-ai/dsh-home-paths';

import type { Access, Host, News } from '../generated/interfaces/shoal-client-mail.js';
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

/**
 * A headless host exits after its task, so it resumes nothing. Only a web host can restore a preset.
 * The result brings the list of archived sessions up to date at once.
 */
export function describeHost({ ctx, component }: Plugin): () => void {
  let host: Host = { home: resolveDshHome(), resumes: false, archived: [] };
  function describe(change: Partial<Host>): void {
    host = { ...host, ...change };
    component.tell((api) => api.mail.describeHost(host));
  }

  function refresh(): void {
    const archived = [...(ctx.get('workspaceRegistry')?.archivedSessionIds ?? host.archived)];
    if (String(archived) !== String(host.archived)) describe({ archived });
  }

  describe({});
  component.onReplaced(() => describe({}));
  ctx.inject(['sdkAppStartup', 'agents', 'sessionQuery'], () => describe({ resumes: true }));
  ctx.inject(['sessionController', 'workspaceRegistry'], (web) => {
    const archived = [...web.workspaceRegistry.archivedSessionIds];
    describe({ home: `${resolveDshHome()} (web)`, resumes: true, archived });
    // The registry adopts its new state only after the store has announced it.
    web.on('domain/changed', () => void setImmediate(refresh));
  });
  return refresh;
}
