// Says what this host can resume, resumes stored sessions for their mail, and closes them again.
import { resolveDshHome } from '@deepseek-ai/dsh-home-paths';

import type { Host } from '../generated/interfaces/shoal-client-mail.js';
import type { Handle } from './mail-host.ts';
import type { Plugin } from './plugin.ts';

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

export function resumer({
  ctx,
  component,
}: Plugin): Record<'resume' | 'letGo', (id: string) => Promise<void>> {
  const borrowed = new Map<string, Handle>();
  /** dsh may report a session gone before it has unlocked its log. */
  const closing = new Map<string, Promise<void>>();

  async function resume(id: string): Promise<void> {
    const web = ctx.get('sessionController');
    if (web) {
      const found = await web.resolveAgent(id);
      if ('error' in found) throw found.error;
      return;
    }
    await closing.get(id);
    const log = await ctx.get('sessionQuery')?.readSession(id);
    const agentOptions = log?.events.findLast((event) => event.type === 'request/header')?.data.header.config;
    const resumed = await ctx.get('agents')?.resume({ resumeSessionId: id, agentOptions });
    if (!resumed) throw new Error('the agent resolver is unavailable');
    borrowed.set(id, resumed);
  }

  /** A web host keeps every session that it has opened, so there is nothing to give back. */
  async function letGo(id: string): Promise<void> {
    const resumed = borrowed.get(id);
    if (!resumed) return;
    const { agent } = resumed;
    await agent.whenIdle();
    // A subagent that outlasts its parent's turn starts another, after which the component decides again.
    if ((await ctx.get('subagents')?.waitForChildren(agent)) || agent.status !== 'idle') return;
    if (!component.call((api) => api.mail.mayLetGo(id))) return;
    borrowed.delete(id);
    closing.set(id, resumed.dispose());
    await closing.get(id)?.finally(() => closing.delete(id));
  }

  return { resume, letGo };
}
