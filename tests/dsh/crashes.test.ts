// A host or the writer dies in the middle of a change.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import {
  edit,
  lastResult,
  numberedLines,
  onNextCall,
  onNextPublish,
  refused,
  succeeded,
  test,
} from './rig/index.ts';

const FILE = 'list.txt';
const LINES = numberedLines(20);
const ADD_LINE = edit(FILE, 'line 5;', 'line 5;\nadded;');
const WITH_LINE = LINES.replace('line 5;', 'line 5;\nadded;');

const startDoomedWriter = (world, step) =>
  world.writer({ SHOAL_FAILPOINTS: JSON.stringify([{ step, action: 'kill' }]) });

const dieWithWriter = (socket, send) => {
  socket.prependOnceListener('close', () => process.kill(process.pid, 'SIGKILL'));
  send();
};

test('after a crash the model is told what became of its call, before its next request', async (world) => {
  const project = world.project({ [FILE]: LINES });
  const deaths = [
    [/not applied, and never will be/, LINES, () => process.kill(process.pid, 'SIGKILL')],
    [
      /was applied\. Do not repeat it/,
      WITH_LINE,
      (socket, send) => {
        socket.prependOnceListener('data', () => process.kill(process.pid, 'SIGKILL'));
        send();
      },
    ],
  ];
  let a = await (await world.host({ cwd: project.root })).session();
  for (const [told, content, die] of deaths) {
    await a.read(FILE);
    await onNextPublish(a.host, die);
    await assert.rejects(a.step([ADD_LINE]), /exited/);
    a = await (await world.host({ cwd: project.root })).resume(a);
    assert.match(lastResult(a), told);
    assert.equal(project.read(FILE), content);
  }

  // A log that was rewritten wrongly would not open.
  await a.endTurn();
  await a.host.shutdown();
  world.home.uninstall('sdk');
  a = await (await world.host({ cwd: project.root })).resume(a);
  assert.match(lastResult(a), /was applied/);
});

test('a change that cannot be proved is held, that file alone, until the person decides', async (world) => {
  const project = world.project({ [FILE]: LINES });
  const shoal = async (...words) => (await world.shoal(words, { cwd: project.root })).stdout;
  await startDoomedWriter(world, 'sync_directory');
  let a = await (await world.host({ cwd: project.root })).session();
  await a.read(FILE);

  // Both die, and an editor saves before anything can look.
  await onNextPublish(a.host, dieWithWriter);
  await assert.rejects(a.step([ADD_LINE]), /exited/);
  project.git('clean', '--quiet', '--force');
  project.git('checkout', '--quiet', '.');
  project.replace(FILE, 'line 9;', 'the person;');
  const saved = project.read(FILE);

  a = await (await world.host({ cwd: project.root })).resume(a);
  assert.match(lastResult(a), /cannot be proved .*shoal recover/);
  await a.read(FILE);
  refused(await a.edit(FILE, 'line 2;', 'again;'), 'RESOURCE_RECOVERING');
  succeeded(await a.write('other.txt', 'other\n'));
  assert.match(await shoal('status'), /Held until `shoal recover`\n +list.txt: /);
  assert.match(
    await shoal('recover'),
    new RegExp(`Held: list.txt\n.*${a.id}.*\n.*before, content \\w+; intended, content \\w+; now, content`),
  );
  assert.equal(project.read(FILE), saved);

  assert.match(await shoal('recover', FILE, '--keep'), /The hold is over/);
  assert.match(await shoal('log'), /settled list.txt \(keep\)/);
  succeeded(await a.edit(FILE, 'line 2;', 'again;'));
  assert.equal(project.read(FILE), saved.replace('line 2;', 'again;'));
});

test('a rename that cannot be proved is told, with both paths, to the model and in the status', async (world) => {
  const project = world.project({ [FILE]: LINES });
  await startDoomedWriter(world, 'switch');
  let a = await (await world.host({ cwd: project.root })).session();
  await onNextCall(a.host, 'file.rename', dieWithWriter);
  const rename = { operation: 'rename', path: FILE, target_path: 'new.txt' };
  await assert.rejects(a.call('apply_file_change', rename), /exited/);
  project.write('new.txt', LINES);
  rmSync(project.path(FILE));

  a = await (await world.host({ cwd: project.root })).resume(a);
  assert.match(lastResult(a), /cannot be proved .*list.txt.*neither name holds.*new.txt/);
  const { stdout } = await world.shoal(['status'], { cwd: project.root });
  assert.match(stdout, /list.txt: neither name holds.*\n +new.txt: neither name holds/);
});
