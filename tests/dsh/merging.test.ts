import assert from 'node:assert/strict';
import { existsSync, readdirSync, rmSync, utimesSync } from 'node:fs';
import {
  edit,
  eventually,
  processState,
  numberedLines,
  onNextPublish,
  pauseFileService,
  read,
  refused,
  sharedPeers,
  succeeded,
  test,
  write,
} from './rig/index.ts';

const peers = sharedPeers();
const FILE = 'list.txt';
const LINES = numberedLines(60);
const changed = (lines) => numberedLines(60, lines);

async function bothHaveRead() {
  const scene = await peers({ [FILE]: LINES });
  await Promise.all([scene.a.read(FILE), scene.b.read(FILE)]);
  return scene;
}

test('a conflict names the peer and shows text that the next edit lands on', async () => {
  const { a, b, project } = await bothHaveRead();
  succeeded(await a.edit(FILE, 'line 7;', 'from A;'));

  const { text } = refused(await b.edit(FILE, 'line 7;', 'from B;'), 'VERSION_CONFLICT');
  assert.ok(text.includes(a.id), text);
  assert.match(text, /from A;/);
  assert.equal(project.read(FILE), changed({ 7: 'from A;' }));

  succeeded(await b.edit(FILE, 'from A;', 'from A; from B;'));
  assert.equal(project.read(FILE), changed({ 7: 'from A; from B;' }));
});

test('a stale edit or write merges in one step and shows what the peer changed', async () => {
  const { a, b, project } = await bothHaveRead();
  succeeded(await a.edit(FILE, 'line 50;', 'from A;'));

  const { blocks } = succeeded(await b.edit(FILE, 'line 5;', 'from B;'));
  assert.equal(blocks[0], `The file ${project.path(FILE)} has been updated successfully.`);
  assert.ok(blocks[1].includes(a.id), blocks[1]);
  assert.match(blocks[1], /from A;/);
  assert.doesNotMatch(blocks[1], /line 30;/);

  const written = succeeded(await a.write(FILE, changed({ 50: 'from A;', 30: 'A again;' })));
  assert.match(written.blocks[0], /Updated file/);
  assert.match(written.blocks[1], /from B;/);
  assert.equal(project.read(FILE), changed({ 5: 'from B;', 30: 'A again;', 50: 'from A;' }));
});

test('a whole write needs the whole file to have been seen', async () => {
  const long = `start ${'x'.repeat(3000)} end\n`;
  const { a, project } = await peers({ [FILE]: LINES, 'long.txt': long });

  await a.read(FILE, { limit: 20 });
  assert.match(refused(await a.write(FILE, 'short\n'), 'READ_REQUIRED').text, /21\D+60/);
  succeeded(await a.edit(FILE, 'line 3;', 'three;'));
  await a.read(FILE, { offset: 21 });
  succeeded(await a.write(FILE, 'short\n'));
  assert.equal(project.read(FILE), 'short\n');

  await a.read('long.txt');
  refused(await a.write('long.txt', 'short\n'), 'READ_REQUIRED');
  assert.equal(project.read('long.txt'), long);
});

test('an outside change merges or conflicts, and no session is blamed for it', async () => {
  const { a, b, project } = await bothHaveRead();
  succeeded(await b.edit(FILE, 'line 1;', 'from B;'));
  await a.read(FILE);
  project.replace(FILE, 'line 40;', 'by hand;');

  const merged = succeeded(await a.edit(FILE, 'line 5;', 'from A;'));
  assert.match(merged.text, /by hand;/);
  project.replace(FILE, 'line 20;', 'also by hand;');
  const conflict = refused(await a.edit(FILE, 'line 20;', 'late;'), 'VERSION_CONFLICT');

  for (const { text } of [merged, conflict]) assert.ok(!text.includes(a.id) && !text.includes(b.id), text);
  assert.equal(
    project.read(FILE),
    changed({ 1: 'from B;', 5: 'from A;', 20: 'also by hand;', 40: 'by hand;' }),
  );
});

test('a session without Shoal counts as an outside program', async () => {
  const { a, project, world } = await bothHaveRead();
  const stock = await (await world.host({ home: world.stockHome, cwd: project.root })).session();
  await stock.read(FILE);
  succeeded(await stock.edit(FILE, 'line 40;', 'from stock;'));

  const { text } = succeeded(await a.write(FILE, changed({ 5: 'from A;' })));
  assert.ok(text.includes('from stock;') && !text.includes(stock.id), text);
  assert.equal(project.read(FILE), changed({ 5: 'from A;', 40: 'from stock;' }));

  await stock.read(FILE);
  succeeded(await stock.write(FILE, changed({ 40: 'from stock;' })));
  await a.read(FILE);
  assert.match(a.request.newText, /Something outside Shoal overwrote your work/);
  await stock.read(FILE);
  succeeded(await stock.edit(FILE, 'line 50;', 'later;'));
  succeeded(await a.call('apply_file_change', { operation: 'restore', path: FILE }));
  assert.equal(project.read(FILE), changed({ 5: 'from A;', 40: 'from stock;', 50: 'later;' }));
});

test('a write that commits in the middle of a read leaves the base as what the model saw', async () => {
  for (const when of ['before', 'after']) {
    const { a, b, project } = await peers({ [FILE]: LINES });
    await b.read(FILE);
    const pause = await pauseFileService(a.host, when, 'readText', project.path(FILE));
    const reading = a.read(FILE);
    await pause.reached();
    succeeded(await b.edit(FILE, 'line 50;', 'from B;'));
    await pause.release();

    const sawB = (await reading).text.includes('from B;');
    assert.equal(sawB, when === 'before');
    const result = succeeded(await a.write(FILE, changed({ 5: 'from A;', ...(sawB && { 50: 'from B;' }) })));
    assert.equal(result.blocks.length > 1, !sawB, 'only a change that was not seen is reported as merged');
    assert.equal(project.read(FILE), changed({ 5: 'from A;', 50: 'from B;' }));
  }
});

test('a host frozen in the middle of a write does not hold up another file', async () => {
  const { a, b, project } = await peers({ [FILE]: LINES, 'other.txt': 'one\n' });
  await Promise.all([a.read(FILE), b.read('other.txt')]);
  await onNextPublish(a.host, (_, send) => {
    send();
    process.kill(process.pid, 'SIGSTOP');
  });
  const stalled = a.edit(FILE, 'line 5;', 'from A;');
  await eventually('the host is frozen', () => processState(a.host.process.pid) === 'stopped');
  try {
    succeeded(await b.edit('other.txt', 'one', 'two'));
    assert.equal(project.read('other.txt'), 'two\n');
  } finally {
    a.host.process.kill('SIGCONT');
  }
  succeeded(await stalled);
  assert.equal(project.read(FILE), changed({ 5: 'from A;' }));
});

test('of two sessions that create one path, one is refused', async () => {
  const { a, b, project } = await peers({ 'unread.txt': 'kept\n' });
  for (let round = 0; round < 10; round++) {
    const name = `new-${round}.txt`;
    const [fromA, fromB] = await Promise.all([a.write(name, 'A\n'), b.write(name, 'B\n')]);
    assert.notEqual(fromA.isError, fromB.isError);
    assert.equal(project.read(name), fromA.isError ? 'B\n' : 'A\n');
  }
  refused(await a.write('unread.txt', 'A\n'), /has not been read/);
  assert.equal(project.read('unread.txt'), 'kept\n');
});

test("a peer's change survives a write after a partial reread or a merged edit", async () => {
  const meanwhile = [(a) => a.read(FILE, { limit: 5 }), (a) => a.edit(FILE, 'line 2;', 'two;')];
  for (const act of meanwhile) {
    const { a, b, project } = await bothHaveRead();
    succeeded(await b.edit(FILE, 'line 50;', 'from B;'));
    succeeded(await act(a));
    succeeded(await a.write(FILE, changed({ 2: 'two;', 10: 'from A;' })));
    assert.equal(project.read(FILE), changed({ 2: 'two;', 10: 'from A;', 50: 'from B;' }));
  }
});

test("a peer's change survives a write of older text after a whole reread", async () => {
  const older = changed({ 10: 'from A;' });

  const sameStep = await bothHaveRead();
  succeeded(await sameStep.b.edit(FILE, 'line 50;', 'from B;'));
  (await sameStep.a.step([read(FILE), write(FILE, older)])).forEach(succeeded);
  assert.equal(sameStep.project.read(FILE), changed({ 10: 'from A;', 50: 'from B;' }));

  const { a, b, project } = await bothHaveRead();
  succeeded(await b.edit(FILE, 'line 50;', 'from B;'));
  await a.read(FILE);
  assert.match(refused(await a.write(FILE, older), 'VERSION_CONFLICT').text, /edit/);
  assert.equal(project.read(FILE), changed({ 50: 'from B;' }));
});

test('an edit lands after a touch, a rewrite or a distant reformat, also by its own shell', async () => {
  const { a, project } = await bothHaveRead();
  const disturbances = [
    () => utimesSync(project.path(FILE), 1, 1),
    () => project.write(FILE, project.read(FILE)),
    () => project.replace(FILE, 'line 50;', '  line 50;'),
    async () => succeeded(await a.bash(`sed -i.old 's/^line 55;/  &/' ${FILE}`)),
  ];
  for (const [index, disturb] of disturbances.entries()) {
    await disturb();
    succeeded(await a.edit(FILE, `line ${index + 1};`, `edit ${index + 1};`));
  }
  const edits = { 1: 'edit 1;', 2: 'edit 2;', 3: 'edit 3;', 4: 'edit 4;' };
  assert.equal(project.read(FILE), changed({ ...edits, 50: '  line 50;', 55: '  line 55;' }));
});

test('several edits in one step, and those of two subagents at once, all land', async () => {
  const { a, project } = await bothHaveRead();
  const step = [
    edit(FILE, 'line 1;', 'first;'),
    edit(FILE, 'line 2;', 'second;'),
    edit(FILE, 'first;', 'third;'),
  ];
  (await a.step(step)).forEach(succeeded);

  const [left, right] = [await a.subagent('left'), await a.subagent('right')];
  await Promise.all([left.read(FILE), right.read(FILE)]);
  (await Promise.all([left.edit(FILE, 'line 30;', 'left;'), right.edit(FILE, 'line 31;', 'right;')])).forEach(
    succeeded,
  );
  assert.equal(project.read(FILE), changed({ 1: 'third;', 2: 'second;', 30: 'left;', 31: 'right;' }));
});

test("writing again what a peer's shell reverted never succeeds emptily", async () => {
  const { a, b, project } = await bothHaveRead();
  const content = changed({ 5: 'from A;' });
  succeeded(await a.write(FILE, content));
  await b.bash(`git show HEAD:${FILE} > ${FILE}`);
  assert.equal(project.read(FILE), LINES);

  refused(await a.write(FILE, content), 'READ_REQUIRED');
  await a.read(FILE);
  succeeded(await a.edit(FILE, 'line 5;', 'from A;'));
  assert.equal(project.read(FILE), content);
});

test('a secret added to a git-ignored file never reaches the model', async () => {
  const { a, project } = await peers({ '.gitignore': '.env\n', '.env': LINES });
  await a.read('.env');
  project.replace('.env', 'line 40;', 'KEY=hunter2');

  assert.match(succeeded(await a.edit('.env', 'line 5;', 'from A;')).blocks[1], /40/);
  project.replace('.env', 'line 20;', 'TOKEN=hunter3');
  refused(await a.edit('.env', 'line 20;', 'late;'), 'VERSION_CONFLICT');
  refused(await a.write('.env', changed({ 5: 'from A;', 20: 'late;' })), 'VERSION_CONFLICT');

  assert.doesNotMatch(JSON.stringify([a.request.messages, await a.log()]), /hunter/);
  assert.equal(project.read('.env'), changed({ 5: 'from A;', 20: 'TOKEN=hunter3', 40: 'KEY=hunter2' }));
});

test('a write does not quietly bring back a file that was deleted', async () => {
  const { a, project } = await bothHaveRead();
  rmSync(project.path(FILE));
  assert.match(refused(await a.write(FILE, changed({ 5: 'from A;' })), 'VERSION_CONFLICT').text, /deleted/);
  assert.ok(!existsSync(project.path(FILE)));
});

test('Shoal needs no git lock and leaves nothing in the checkout', async () => {
  const { a, b, project } = await bothHaveRead();
  project.write('.git/index.lock', '');
  const gitFiles = () => readdirSync(project.path('.git'), { recursive: true }).toSorted();
  const before = gitFiles();

  succeeded(await a.edit(FILE, 'line 5;', 'from A;'));
  refused(await b.edit(FILE, 'line 5;', 'from B;'), 'VERSION_CONFLICT');
  succeeded(await b.write('docs/new.txt', 'new\n'));

  assert.equal(project.git('status', '--porcelain', '--ignored', '-uall'), ` M ${FILE}\n?? docs/new.txt\n`);
  assert.deepEqual(gitFiles(), before);
});
