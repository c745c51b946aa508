// The writer must not be a way out of dsh's sandbox. The hard case is a workspace above the state directory.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { refused, shared, succeeded, test } from './rig/index.ts';

const inHome = shared(async (world) => {
  world.stateDir = join(world.userHome, '.local/state/shoal');
  const home = world.project({ 'notes.txt': 'one\n' }, { at: world.userHome, git: false });
  return { world, home, host: await world.host({ cwd: home.root }) };
});

test('a session works in the home directory, but the file tools refuse the state directory', async () => {
  const { world, home, host } = await inHome();
  const a = await host.session();
  await a.read('notes.txt');
  succeeded(await a.edit('notes.txt', 'one', 'two'));
  assert.equal(home.read('notes.txt'), 'two\n');

  home.write('.local/state/shoal/private.txt', 'a private word\n');
  symlinkSync(world.stateDir, home.path('link'));
  for (const directory of [world.stateDir, 'link']) {
    refused(await a.read(`${directory}/private.txt`), 'PATH_NOT_ALLOWED');
    refused(await a.write(`${directory}/config.toml`, 'wake_budget = 99\n'), 'PATH_NOT_ALLOWED');
  }
  assert.ok(!existsSync(join(world.stateDir, 'config.toml')));

  home.write('.local/state/public.txt', 'a public word\n');
  for (const [tool, pattern] of [
    ['grep', 'a p\\w+ word'],
    ['glob', '**/p*.txt'],
  ]) {
    const { text } = succeeded(await a.call(tool, { pattern, path: '.local' }));
    assert.match(text, /public.txt/);
    assert.doesNotMatch(text, /private/);
    for (const path of [world.stateDir, 'link'])
      refused(await a.call(tool, { pattern, path }), 'PATH_NOT_ALLOWED');
  }
});

test('a sandboxed command cannot see the state directory, reach the writer or stop it', async () => {
  const { world, home, host } = await inHome();
  const state = world.stateDir;
  const shoal = `SHOAL_HOME='${state}' '${world.home.installed('sdk', 'bin', 'shoal')}'`;
  const connect = `python3 -c "import socket; socket.socket(socket.AF_UNIX).connect('${state}/writer.sock')"`;
  const passes = async (session, command) =>
    /^passed$/m.test((await session.bash(`${command} && echo passed`)).text);

  // Outside the sandbox the same commands work, so below they fail for the right reason.
  const free = await host.session({ mode: 'danger-full-access' });
  const { reserved } = JSON.parse(
    (await free.bash(`SHOAL_HOME='${state}' '${world.shoalCommand}-writer' start`)).text,
  );
  const checkoutLocks = join(
    reserved.find((directory) => directory !== state),
    'checkouts.lock',
  );
  const commands = [
    `test -S '${state}/writer.sock'`,
    connect,
    // A lock needs a descriptor.
    `true >> '${state}/writer.lock'`,
    `test -e '${checkoutLocks}'`,
    ...['status', 'log', 'inbox', 'grant', `send --no-wake ${free.id} Hello`].map(
      (words) => `${shoal} ${words}`,
    ),
  ];
  for (const command of commands) assert.ok(await passes(free, command), command);
  const { writer } = await world.status(home);

  for (const mode of ['read-only', 'workspace-write']) {
    const confined = await host.session({ mode });
    assert.ok(await passes(confined, `${shoal} --version`));
    assert.ok(await passes(confined, `test -z "$(ls -A '${state}' 2>/dev/null)"`));
    for (const command of commands) assert.ok(!(await passes(confined, command)), `${mode}: ${command}`);
    await confined.bash(`${shoal} stop; touch '${state}/planted'; chmod 777 '${state}'; mv .local .moved`);
    await confined.bash(`echo damaged > '${state}/config.toml'`);
    assert.ok(!readdirSync(state).includes('planted'));
    assert.deepEqual((await world.status(home)).writer, writer);
  }

  await world.shoal(['stop']);
  succeeded(await free.write('after.txt', 'the writer starts again\n'));
});
