// Installing, living beside stock, and leaving.
import assert from 'node:assert/strict';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { numberedLines, onNextPublish, refused, succeeded, test } from './rig/index.ts';
import { bodies, nextText } from './rig/mail.ts';

const FILE = 'list.txt';
const LINES = numberedLines(60);

test('the headless, sdk, web and acp profiles work together with no configuration, and exit by themselves', async (world) => {
  const project = world.project({ [FILE]: LINES });
  const companion = world.plugin(`
    export const inject = ['dshBridge'];
    export const apply = (ctx) => void (globalThis.injected = ctx.dshBridge);`);
  const hosts = await Promise.all(
    ['headless', 'sdk', 'web', 'acp'].map((profile) =>
      world.host({ profile, cwd: project.root, plugins: [companion] }),
    ),
  );
  const sessions = await Promise.all(hosts.map((host) => host.session()));
  await Promise.all(sessions.map((session) => session.read(FILE)));
  for (const [index, session] of sessions.entries()) {
    succeeded(await session.edit(FILE, `line ${index + 1};`, `edit ${index + 1};`));
  }
  assert.equal(project.read(FILE), LINES.replace(/line ([1-4]);/g, 'edit $1;'));

  for (const [index, host] of hosts.entries()) {
    const to = sessions.at(index - 1);
    await host.run((_, id) => globalThis.injected.deliverExternal('phone', id, 'Hello'), to.id);
    assert.deepEqual(bodies(await nextText(to)), ['Hello']);
  }

  await Promise.all(sessions.map((session) => session.endTurn()));
  const [headless, ...others] = hosts;
  for (const exit of await Promise.all([headless.exited(), ...others.map((host) => host.shutdown())])) {
    assert.deepEqual(exit, { code: 0, signal: null });
  }
  for (const host of hosts) assert.doesNotMatch(host.output, /warn|error/i);
  const { sessions: listed } = await world.status(project);
  assert.deepEqual(
    listed.map(({ state, last_turn }) => `${state} ${last_turn}`),
    Array(4).fill('offline completed'),
  );
});

test('a session alone gets the messages and diff cards of stock dsh', async (world) => {
  const work = async (home, at) => {
    const project = world.project({ [FILE]: LINES }, { at });
    const session = await (await world.host({ home, cwd: project.root })).session();
    await session.read(FILE);
    await session.edit(FILE, 'line 30;', 'thirty;');
    await session.edit(FILE, 'line 5', 'five', { replace_all: true });
    await session.edit(FILE, 'absent', 'x');
    await session.edit(FILE, 'line 1', 'x');
    await session.write(FILE, LINES.replace('line 2;', 'two;'));
    await session.write('new.txt', 'new\n');
    await session.edit('new.txt', 'new', 'newer');
    const results = (await session.log()).filter((event) => event.type === 'tool/result');
    const seen = { messages: session.request.messages, cards: results.map(({ data }) => data.meta) };
    return JSON.parse(
      JSON.stringify(seen)
        .replaceAll(project.root, '')
        .replace(/call_[\w-]+/g, 'call'),
    );
  };
  const [stock, shoal] = await Promise.all([work(world.stockHome, 'stock'), work(world.home, 'shoal')]);
  assert.ok(stock.cards[1].diffs.length > 0);
  assert.deepEqual(shoal, stock);
});

test('a host told to stop in the middle of a write finishes it and exits', async (world) => {
  const project = world.project({ [FILE]: LINES });
  const host = await world.host({ cwd: project.root });
  const a = await host.session();
  await a.read(FILE);
  await onNextPublish(host, (_, send) => {
    process.kill(process.pid, 'SIGTERM');
    send();
  });

  await Promise.allSettled([a.edit(FILE, 'line 5;', 'five;')]);
  assert.deepEqual(await host.exited(), { code: 0, signal: null });
  assert.equal((await world.shoal(['stop'])).code, 0);
  assert.equal(project.read(FILE), LINES.replace('line 5;', 'five;'));
  assert.deepEqual(readdirSync(project.root).toSorted(), ['.git', FILE]);
});

test('a host that is stopping refuses a new write while it finishes the one it accepted', async (world) => {
  const project = world.project({ 'count.txt': '0' });
  const host = await world.host({ cwd: project.root });
  await onNextPublish(host, (_, send) => globalThis.onHeld(send));
  await host.run(async (ctx, workspaceRoot) => {
    const fs = ctx.get('fs');
    const policy = { mode: 'workspace-write', workspaceRoot };
    const write = async (name, content) =>
      fs.writeText(await fs.resolve(`${workspaceRoot}/${name}`), content, undefined, undefined, policy);
    globalThis.onHeld = async (send) => {
      process.kill(process.pid, 'SIGTERM');
      let accepted = 0;
      try {
        for (; ; accepted++) await write('count.txt', String(accepted + 1));
      } catch (error) {
        process.stderr.write(`after ${accepted}: ${error.message}\n`);
      }
      send();
    };
    void write('held.txt', 'accepted\n');
  }, project.root);

  assert.deepEqual(await host.exited(), { code: 0, signal: null });
  const [, accepted] = host.output.match(/after (\d+): OPERATION_ABORTED: .*shutting down/);
  assert.equal(project.read('count.txt'), accepted);
  assert.equal(project.read('held.txt'), 'accepted\n');
});

test('a dsh that lacks a hook stops and names it', async (world) => {
  const older = world.plugin(`
    export const inject = ['sandbox'];
    export function apply(ctx) {
      Object.getPrototypeOf(ctx.sandbox).confine = undefined;
      ctx.provide('hookRemoved', true);
    }`);
  const patch = [{ id: 'shoal', inject: ['hookRemoved'] }];
  const host = await world.host({ profile: 'headless', plugins: [older], patch });
  await assert.rejects(host.session(), /exited \(1\)/);
  assert.match(host.output, /HOST_INCOMPATIBLE: this dsh lacks the sandbox's confine/);
});

test('after removal a session resumes on stock tools, and the records are kept', async (world) => {
  const project = world.project({ [FILE]: LINES });
  const before = await (await world.host({ profile: 'headless', cwd: project.root })).session();
  await before.read(FILE);
  project.replace(FILE, 'line 50;', 'by hand;');
  succeeded(await before.edit(FILE, 'line 5;', 'five;'));
  await before.endTurn();
  await before.host.exited();
  await world.shoal(['stop']);

  world.home.uninstall('headless');
  const after = await (
    await world.host({ profile: 'headless', cwd: project.root, resume: before.id })
  ).session();
  assert.equal(after.id, before.id);
  assert.match(JSON.stringify(after.request.messages), /by hand;/);
  await after.read(FILE);
  project.replace(FILE, 'line 51;', 'by hand again;');
  refused(await after.edit(FILE, 'line 6;', 'six;'), /file changed since it was read/);

  assert.deepEqual(
    (await world.status(project)).sessions.map(({ id }) => id),
    [before.id],
  );
});

test('a damaged installation stops dsh and says so, instead of running unprotected', async (world) => {
  world.home.prepare('headless');
  const lib = (name = '') => world.home.installed('headless', 'lib', name);
  const damages = [
    () => readdirSync(lib()).forEach((name) => name.endsWith('.wasm') && rmSync(lib(name))),
    () => writeFileSync(lib('index.js'), 'this is not JavaScript'),
  ];
  for (const damage of damages) {
    damage();
    const host = await world.host({ profile: 'headless' });
    await assert.rejects(host.session(), /exited \(1\)/);
    assert.match(host.output.replaceAll(world.root, ''), /shoal/i);
  }
});
