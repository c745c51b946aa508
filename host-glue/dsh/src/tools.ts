// Registers the component's tools with the host.
import { lstatSync } from 'node:fs';

import type { Place } from '../generated/interfaces/shoal-client-tools.js';
import { Trapped } from './component.ts';
import { toTarget } from './file-system.ts';
import type { Agent, Execution } from './host.ts';
import type { Plugin } from './plugin.ts';

export function registerTools({ ctx: root, component, calls }: Plugin): void {
  root.inject(['fs', 'sandboxPolicy', 'tools', 'workingDirectory'], (ctx) => {
    // Each lookup through the context costs as much as resolving a path.
    const { fs, workingDirectory, sandboxPolicy } = ctx;

    /** Resolves paths as the stock tools do, and lets the host's sandbox refuse them. */
    async function locate({ session }: Agent, paths: string[]): Promise<Place[]> {
      if (paths.length === 0) return [];
      const [cwd, policy] = [workingDirectory.get(session), sandboxPolicy.resolve({ session })];
      const place = async (path: string): Promise<Place> => {
        const target = await fs.checkedTarget(await fs.resolve(path, { cwd }), policy);
        const entry = lstatSync(target.displayPath, { throwIfNoEntry: false });
        return { target: toTarget(target), isLink: entry?.isSymbolicLink() ?? false };
      };
      return Promise.all(paths.map(place));
    }

    async function execute(input: unknown, exec: Execution): Promise<string> {
      const { agent, name, signal } = exec;
      const call = calls.of(exec)?.call;
      if (!agent || !call) throw new Error(`${name} requires an owning agent`);
      const json = JSON.stringify(input);
      const paths = component.ask((api) => api.tools.pathsIn(name, json));
      const places = await locate(agent, paths);
      try {
        return await component.text((api) => api.tools.run(call, name, json, places), signal);
      } catch (error) {
        if (!(error instanceof Trapped)) throw error;
        const account = await component.text((api) =>
          api.steps.accountFor(call, name, json, BigInt(Date.now())),
        );
        throw account ? new Error(account, { cause: error }) : error;
      }
    }

    for (const { name, description, parameters } of component.call((api) => api.tools.catalog())) {
      ctx.tools.register({
        name,
        description,
        parameters: JSON.parse(parameters) as object,
        output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
        execute,
      });
    }
  });
}
