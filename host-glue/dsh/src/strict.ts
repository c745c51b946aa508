// Strict mode: shows the component every plugin and tool, and refuses what it refuses.
import type { Plugin } from './plugin.ts';

export function enforceStrict({ ctx, component }: Plugin): void {
  function auditPlugins(): void {
    const active = [...ctx.loader.entries()]
      .filter((entry) => !entry.disabled)
      .map((entry) => entry.options.name);
    component.call((api) => api.shell.checkStrictPlugins(active));
  }

  auditPlugins();
  ctx.inject(['tools'], ({ tools }) => {
    tools.guard(({ name, agent }) => {
      const global = tools.get(name);
      const shadowed = global !== undefined && tools.get(name, agent) !== global;
      try {
        // Plugins can be added while the host runs.
        auditPlugins();
        component.call((api) => api.shell.checkStrictTool(name, shadowed));
        return undefined;
      } catch (error) {
        return (error as Error).message;
      }
    });
  });
}
