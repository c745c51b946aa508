// Shows the component each command that can write around it: before it runs, and after.
import { realpathSync } from 'node:fs';
import { resolve } from 'node:path';

import type { Call } from '../generated/interfaces/shoal-client-sessions.js';
import type { Agent, Execution } from './host.ts';
import { spelled } from './platform.ts';
import type { Plugin } from './plugin.ts';

function shellText(exec: Execution): string | undefined {
  const { command } = exec.arguments;
  return (exec.name === 'bash' || exec.name === 'pwsh') && typeof command === 'string' ? command : undefined;
}

export function reviewCommands({ ctx, component }: Plugin): void {
  async function objection(agent: Agent, exec: Execution, command: string): Promise<string> {
    if (!component.ask((api) => api.shell.needsReview(command))) return '';
    const cwd = ctx.get('workingDirectory')?.get(agent.session) ?? process.cwd();
    const directory = realpathSync.native(resolve(cwd, String(exec.arguments['workdir'] ?? '.')));
    return component.text((api) => api.shell.reviewCommand(agent.id, command, spelled(directory)));
  }

  ctx.on('tools/pre-execute', async (exec, next) => {
    const gate = await next();
    const { agent, name: toolName, callId, signal } = exec;
    const command = shellText(exec);
    if (!agent || command === undefined || gate.kind === 'deny' || gate.kind === 'cancel') return gate;
    const reason = await objection(agent, exec, command).catch((error: unknown) => ctx.logger.warn(error));
    if (!reason) return gate;
    // Asked here, since the host's own question would drop the reason from a refusal.
    const answer = await ctx.get('approval')?.request({ agent, toolName, callId, reason, signal });
    return answer === 'allowed-once' ? gate : { kind: 'deny', reason: `PERMISSION_REQUIRED: ${reason}` };
  });
}

export function watchCommands({ ctx, component, calls }: Plugin): void {
  const warn = (error: unknown): void => ctx.logger.warn(error);
  const background = new Map<string, Call>();

  ctx.on('tools/execute', async (exec, next) => {
    const running = calls.of(exec);
    if (!running || !component.ask((api) => api.shell.writesAround(exec.name))) return next();
    const { call, notes } = running;
    await component.done((api) => api.shell.beginCommand(call, shellText(exec))).catch(warn);
    let jobId: string | undefined;
    try {
      const result = await next();
      jobId = (result.value as { jobId?: string } | null | undefined)?.jobId;
      if (jobId) background.set(jobId, call);
      return result;
    } finally {
      const note = await component.text((api) => api.shell.endCommand(call, jobId !== undefined)).catch(warn);
      if (note) notes.push(note);
    }
  });

  ctx.inject(['jobs'], (scope) => {
    scope.effect(() =>
      scope.jobs.events.subscribe({ owners: 'all' }, ({ type, job }) => {
        const call = type === 'settled' && background.get(job.id);
        if (!call) return;
        background.delete(job.id);
        component.tell((api) => api.shell.endJob(call));
      }),
    );
  });
}
