// The Cordis plugin. It adapts dsh to the component and decides nothing.
import { SandboxedFileSystem } from '@deepseek-ai/dsh-fs-sandbox';

import { Calls } from './calls.ts';
import { reviewCommands, watchCommands } from './commands.ts';
import { Component } from './component.ts';
import { takeTasks } from './delegation/index.ts';
import { mountFileSystem } from './file-system.ts';
import type { Context } from './host.ts';
import type { Plugin } from './plugin.ts';
import { reportReads } from './reads.ts';
import { guardSandbox } from './sandbox.ts';
import { guardSearches } from './search.ts';
import { Sessions } from './sessions.ts';
import { prepareSteps } from './steps.ts';
import { enforceStrict } from './strict.ts';
import { registerTools } from './tools.ts';

export const name = 'shoal';
export const inject = ['loader', 'sandbox', 'sandboxPolicy'];

function requireHook(hook: unknown, what: string): void {
  if (typeof hook !== 'function') {
    throw new Error(
      `HOST_INCOMPATIBLE: this dsh lacks ${what}, which Shoal needs. Update Shoal or remove it.`,
    );
  }
}

export async function apply(ctx: Context, row?: object): Promise<void> {
  requireHook(SandboxedFileSystem.prototype.checkedTarget, "the file provider's sandbox check");
  requireHook(ctx.sandbox.confine, "the sandbox's confine()");

  const component = new Component((error) => ctx.logger.warn(error));
  ctx.effect(() => () => component.dispose());
  const plugin: Plugin = {
    ctx,
    component,
    sessions: new Sessions(ctx, component),
    calls: new Calls(ctx, component),
  };

  const settings = component.call((api) => api.runtime.readSettings(JSON.stringify(row ?? {})));
  if (settings.strict) enforceStrict(plugin);
  reportReads(plugin);
  prepareSteps(plugin);
  registerTools(plugin);
  reviewCommands(plugin);
  watchCommands(plugin);
  guardSearches(plugin);
  guardSandbox(plugin);
  takeTasks(plugin);
  await mountFileSystem(plugin);
  // Last, since no session runs until it is provided.
  ctx.provide('shoal', {});
}
