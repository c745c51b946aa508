// The Cordis plugin. It adapts dsh to the component and decides nothing.
import { SandboxedFileSystem } from '@deepseek-ai/dsh-fs-sandbox';

import type { Settings } from '../generated/interfaces/shoal-client-runtime.js';
import { provideBridge } from './bridge.ts';
import { Calls } from './calls.ts';
import { reviewCommands, watchCommands } from './commands.ts';
import { Component } from './component.ts';
import { takeTasks } from './delegation/index.ts';
import { mountFileSystem } from './file-system.ts';
import type { Context } from './host.ts';
import { followOrders } from './orders.ts';
import { servePanel } from './panel/index.ts';
import type { Plugin } from './plugin.ts';
import { reportReads } from './reads.ts';
import { describeHost } from './resuming.ts';
import { guardSandbox } from './sandbox.ts';
import { guardSearches } from './search.ts';
import { registerCommand, shoalService } from './service.ts';
import { Sessions } from './sessions.ts';
import { reportStanding } from './standing.ts';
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

  const readSettings = (): Settings =>
    component.call((api) => api.runtime.readSettings(JSON.stringify(row ?? {})));
  if (readSettings().strict) enforceStrict(plugin);
  component.onReplaced(readSettings);
  const refreshHost = describeHost(plugin);
  reportStanding(plugin);
  reportReads(plugin);
  prepareSteps(plugin);
  registerTools(plugin);
  reviewCommands(plugin);
  watchCommands(plugin);
  guardSearches(plugin);
  guardSandbox(plugin);
  takeTasks(plugin);
  followOrders(plugin, provideBridge(plugin, refreshHost));
  registerCommand(plugin);
  servePanel(plugin);
  await mountFileSystem(plugin);
  // Last, since no session runs until it is provided.
  ctx.provide('shoal', shoalService(plugin));
}
