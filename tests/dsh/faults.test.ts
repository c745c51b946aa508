// A writer that dies, cannot start or is slow; a connection that breaks; a component that traps.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, renameSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import {
  armWriter,
  eventually,
  losingSightOfPublish,
  numberedLines,
  onNextCall,
  onNextPublish,
  processState,
  refused,
  sharedPeers,
  succeeded,
  test,
} from './rig/index.ts';
import { trappable } from './rig/traps.ts';

const FILE = 'list.txt';
const LINES = numberedLines(20);
const peers = sharedPeers();

// Made twice, this edit would show.
const addLine = (session) => session.edit(FILE, 'line 5;', 'line 5;\nadded;');
const WITH_LINE = LINES.replace('line 5;', 'line 5;\nadded;');

async function killWriter(pid) {
  process.kill(pid, 'SIGKILL');
  await eventually('the writer is gone', () => processState(pid) === 'gone');
}

test('the next write restarts a dead writer, and reads from before still count', async () => {
  const { a, b, project, world } = await peers({ [FILE]: LINES });
  await Promise.all([a.read(FILE), b.read(FILE)]);
  const { writer } = await world.status(project);
  await killWriter(writer.pid);

  (await Promise.all([addLine(a), b.edit(FILE, 'line 15;', 'from B;')])).forEach(succeeded);
  assert.equal(project.read(FILE), WITH_LINE.replace('line 15;', 'from B;'));
  assert.equal((await world.status(project)).writer.epoch, writer.epoch + 1);
});

test('while the writer cannot start, writes fail with the remedy and all else goes on', async () => {
  const { a, project, world } = await peers({ [FILE]: LINES });
  const { writer } = await world.status(project);
  chmodSync(world.stateDir, 0o777);
  try {
    await killWriter(writer.pid);
    const newcomer = await a.host.session({ cwd: project.root });
    for (const session of [a, newcomer]) {
      assert.match(succeeded(await session.read(FILE)).text, /line 20;/);
      assert.match(refused(await addLine(session), 'COORDINATOR_UNAVAILABLE').text, /chmod/);
      assert.match(succeeded(await session.bash('echo still here')).text, /still here/);
    }
    assert.equal(project.read(FILE), LINES);
  } finally {
    chmodSync(world.stateDir, 0o700);
  }
  succeeded(await addLine(a));
  assert.equal(project.read(FILE), WITH_LINE);
});

test('a write whose reply is lost is settled, and applied once', async () => {
  const { a, project } = await peers({ [FILE]: LINES });
  await a.read(FILE);
  // The reply proves that the writer has committed. The connection breaks before Shoal can read it.
  await onNextPublish(a.host, (socket, send) => {
    socket.removeAllListeners('data').once('data', () => socket.destroy());
    send();
  });
  succeeded(await addLine(a));
  succeeded(await a.edit(FILE, 'added;', 'added once;'));
  assert.equal(project.read(FILE), WITH_LINE.replace('added;', 'added once;'));
});

test('a write that the writer could not confirm at first is settled, and applied once', async (world) => {
  const project = world.project({ [FILE]: LINES });
  await armWriter(world, 'check', { fail: constants.errno.EIO });
  const a = await (await world.host({ cwd: project.root })).session();
  await a.read(FILE);
  succeeded(await addLine(a));
  assert.equal(project.read(FILE), WITH_LINE);
});

test('a write that never reached the writer is reported truly', async () => {
  const { a, project } = await peers({ [FILE]: LINES });
  await a.read(FILE);
  await onNextPublish(a.host, (socket) => socket.destroy());
  const result = await addLine(a);
  if (result.isError) {
    refused(result, /^Error: (OPERATION_ABORTED|COORDINATOR_UNAVAILABLE): /);
    assert.equal(project.read(FILE), LINES);
    succeeded(await addLine(a));
  }
  assert.equal(project.read(FILE), WITH_LINE);
});

test('a session that lost sight of a write may change and send nothing until it is told the result', async () => {
  const { a, b, project } = await peers({ [FILE]: LINES });
  await a.read(FILE);
  await losingSightOfPublish(a.host, async () => {
    refused(await addLine(a), 'OUTCOME_UNKNOWN');
    refused(await a.write('other.txt', 'other\n'), 'COORDINATOR_UNAVAILABLE');
    refused(await a.call('session_send', { to: b.id, text: 'Hello' }), 'COORDINATOR_UNAVAILABLE');
  });

  // The answer comes just too late for the model's next request.
  await onNextCall(a.host, 'operation.settle', (socket, send) => {
    globalThis.settle = () => new Promise((answered) => (socket.once('data', () => answered()), send()));
  });
  // A step that joins a failing attempt to connect leaves the question to the next.
  await eventually('the host asks', async () => {
    await a.read(FILE);
    return a.host.run(() => 'settle' in globalThis);
  });
  assert.doesNotMatch(a.request.newText, /was applied/);
  await a.host.run(() => globalThis.settle());
  assert.match(refused(await addLine(a), 'OPERATION_ABORTED').text, /was applied\. Do not repeat it/);
  assert.equal(project.read(FILE), WITH_LINE);
  succeeded(await a.write('other.txt', 'other\n'));
});

test('nothing is written while the writer is slow to start', async (world) => {
  world.home.prepare('sdk');
  const program = world.home.installed('sdk', 'bin', 'shoal-writer');
  const [asked, gate] = [world.path('asked'), world.path('gate')];
  execFileSync('mkfifo', [gate]);
  renameSync(program, `${program}.real`);
  const delay = `if mkdir '${asked}' 2>/dev/null; then cat '${gate}'; fi`;
  writeFileSync(program, `#!/bin/sh\n${delay}\nexec '${program}.real' "$@"\n`, { mode: 0o755 });

  const project = world.project();
  const writing = (async () =>
    (await (await world.host({ cwd: project.root })).session()).write('new.txt', 'new\n'))();
  await eventually('the writer is asked for', () => existsSync(asked));
  // Stock does the same work from a later start, so an unguarded write has had its chance.
  const stock = await (await world.host({ home: world.stockHome, cwd: project.root })).session();
  succeeded(await stock.write('stock.txt', 'new\n'));
  assert.ok(!existsSync(project.path('new.txt')));

  await writeFile(gate, '');
  succeeded(await writing);
  assert.equal(project.read('new.txt'), 'new\n');
});

test('the host outlives a trap of the component, and a write in flight is applied once', async (world) => {
  const project = world.project({ [FILE]: LINES });
  const host = await world.host({ cwd: project.root, ...trappable(world) });
  const a = await host.session();
  await a.read(FILE);
  await onNextPublish(host, (socket, send) => {
    socket.prependOnceListener('data', () => globalThis.trapComponent());
    send();
  });
  succeeded(await addLine(a));
  assert.equal(project.read(FILE), WITH_LINE);
  const traps = await host.run(() => globalThis.traps);
  assert.ok(traps > 0);

  await host.run(() => globalThis.trapComponent());
  assert.match(succeeded(await a.read(FILE)).text, /added;/);
  await a.read(FILE);
  succeeded(await a.edit(FILE, 'added;', 'added once;'));
  assert.equal(project.read(FILE), WITH_LINE.replace('added;', 'added once;'));
  assert.ok((await host.run(() => globalThis.traps)) > traps);

  await onNextCall(host, 'file.rename', (socket, send) => {
    socket.prependOnceListener('data', () => globalThis.exhaustMemory());
    send();
  });
  const renamed = await a.call('apply_file_change', {
    operation: 'rename',
    path: FILE,
    target_path: 'new.txt',
  });
  assert.match(renamed.text, /interrupted.*was applied\. Do not repeat it/);
  assert.ok((await host.run(() => globalThis.exhaustedBytes)) > 2 ** 30);
  await a.read('new.txt');
  succeeded(await a.edit('new.txt', 'added once;', 'added;'));
  assert.equal(project.read('new.txt'), WITH_LINE);
});
