// The closed composition.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { refused, succeeded, test } from './rig/index.ts';

const strict = { id: 'shoal', config: { strict: true } };

test('strict mode refuses every tool that could write around Shoal', async (world) => {
  const project = world.project();
  // The rig's own plugin has to be there, so Shoal is shown it under a name that it trusts.
  const disguise = world.plugin(`
    export const inject = ['loader'];
    export function apply(ctx) {
      for (const entry of ctx.loader.entries()) {
        const { options } = entry;
        if (options.id.startsWith('test-')) entry.options = { ...options, name: '@deepseek-ai/test' };
      }
      ctx.provide('disguised', true);
    }`);
  const patch = [{ ...strict, inject: ['disguised'] }];
  const host = await world.host({
    cwd: project.root,
    patch,
    plugins: [disguise],
    env: { DSH_TOOLS_MODE: 'both' },
  });
  const a = await host.session();
  await host.run((ctx, id) => {
    const tool = (name) => ({
      name,
      description: name,
      parameters: { type: 'object' },
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
      execute: async () => 'ran',
    });
    for (const name of ['mcp__files__save', 'home_made']) ctx.get('tools').register(tool(name));
    ctx.get('agents').get(id).ctx.get('tools').register(tool('glob'));
  }, a.id);
  await a.read('absent.txt');

  refused(await a.bash('touch made.txt'), 'UNMEDIATED_WRITE_DENIED');
  refused(await a.program('return 1'), 'UNMEDIATED_WRITE_DENIED');
  for (const name of ['mcp__files__save', 'home_made'])
    refused(await a.call(name), 'UNMEDIATED_WRITE_DENIED');
  assert.match(refused(await a.call('glob'), 'UNMEDIATED_WRITE_DENIED').text, /stands in for another/);
  assert.ok(!existsSync(project.path('made.txt')));
  succeeded(await a.write('made.txt', 'made\n'));
  succeeded(await a.call('apply_file_change', { operation: 'delete', path: 'made.txt' }));
});

test('an unknown plugin in strict mode, or an unknown setting, stops startup by name', async (world) => {
  const start = async (row) => (await world.host({ profile: 'headless', patch: [row] })).session();
  await Promise.all([
    assert.rejects(start(strict), /UNMEDIATED_WRITE_DENIED: .*control.mjs/),
    assert.rejects(start({ id: 'shoal', config: { strikt: true } }), /INVALID_ARGUMENT: .*strikt/),
  ]);
});
