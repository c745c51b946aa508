// Adds the component's mounts to commands that run under bubblewrap.
import { existsSync, realpathSync } from 'node:fs';

import type { Mount } from '../generated/interfaces/shoal-client-shell.js';
import type { Plugin } from './plugin.ts';

function bubblewrapArguments({ tag, val: path }: Mount): string[] {
  switch (tag) {
    case 'pin':
      return ['--bind-try', path, path];
    case 'read-only':
      return ['--ro-bind-try', path, path];
    case 'hide':
      return existsSync(path) ? ['--tmpfs', path, '--remount-ro', path] : [];
  }
}

/** Wraps the provider in place, so that whatever the person configured on its row still holds. */
export function guardSandbox({ ctx, component }: Plugin): void {
  const { sandbox } = ctx;
  const stock = Object.getPrototypeOf(sandbox) as typeof sandbox;
  sandbox.confine = async function confine(argv, policy, signal) {
    const confined = await stock.confine.call(this, argv, policy, signal);
    if (confined.argv[0] !== 'bwrap') return confined;
    await component.located;
    const writable =
      policy.mode === 'workspace-write' ? realpathSync.native(policy.workspaceRoot) : undefined;
    const mounts = await component.run(
      (api) => api.shell.mounts(policy.sessionId, writable),
      (api, ticket) => api.shell.takeMounts(ticket),
    );
    const added = mounts.flatMap(bubblewrapArguments);
    return { ...confined, argv: confined.argv.toSpliced(confined.argv.indexOf('--'), 0, ...added) };
  };
  ctx.effect(() => () => Reflect.deleteProperty(sandbox, 'confine'));
}
