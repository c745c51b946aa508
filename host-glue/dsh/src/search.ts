// Keeps Shoal's own directories out of `grep` and `glob`, which run outside both sandbox and file provider.
import { join, relative, resolve } from 'node:path';

import { spelled } from './platform.ts';
import type { Plugin } from './plugin.ts';

interface Found {
  matches?: { path: string }[];
  paths?: string[];
}

export function guardSearches({ ctx, component }: Plugin): void {
  ctx.on('tools/execute', async (exec, next) => {
    const fs = ctx.get('fs');
    if (!fs || !exec.agent || (exec.name !== 'grep' && exec.name !== 'glob')) return next();
    const cwd = ctx.get('workingDirectory')?.get(exec.agent.session) ?? process.cwd();
    const root = await fs.resolve(String(exec.arguments['path'] ?? '.'), { cwd });
    const result = await next();
    if (result.isError) return result;

    // The search follows no link below its root.
    const isReachable = (found: string): boolean => {
      const path = join(root.targetKey, relative(root.displayPath, resolve(cwd, found)));
      return !component.ask((api) => api.files.isReserved(spelled(path)));
    };
    const value = result.value as Found;
    const { matches, paths } = value;
    if (matches?.every(({ path }) => isReachable(path)) ?? paths?.every(isReachable) ?? true) return result;
    const kept = matches
      ? { matches: matches.filter(({ path }) => isReachable(path)) }
      : { paths: paths?.filter(isReachable) };
    return { ...result, value: { ...value, ...kept } };
  });
}
