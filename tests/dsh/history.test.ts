// The commands with which a person reads history and takes changes back.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { numberedLines, refused, sharedPeers, succeeded, test } from './rig/index.ts';

const FILE = 'list.txt';
const LINES = numberedLines(40);
const peers = sharedPeers();

async function open(files) {
  const both = await peers(files);
  async function shoal(...words) {
    const { code, stdout, stderr } = await both.world.shoal(words, { cwd: both.project.root });
    return code === 0 ? stdout : `exit ${code}: ${stderr}${stdout}`;
  }
  return { ...both, shoal };
}

test('a file that was emptied comes back with its BOM, and with no newline added', async () => {
  const { a, project } = await open({ [FILE]: '\ufeffone\r\ntwo' });
  await a.read(FILE);
  succeeded(await a.edit(FILE, 'two', '2'));
  project.write(FILE, '');
  succeeded(await a.call('apply_file_change', { operation: 'restore', path: FILE }));
  assert.equal(project.read(FILE), '\ufeffone\r\n2');
});

test("an undo takes out one session's changes, reports overlaps, and can be undone", async () => {
  const { a, b, project, shoal } = await open({ [FILE]: LINES, 'gone.txt': 'gone\n', 'old.txt': 'old\n' });
  await a.read(FILE);
  await a.read('gone.txt');
  succeeded(await a.edit(FILE, 'line 5;', 'only A;'));
  await b.read(FILE);
  succeeded(await b.edit(FILE, 'line 6;', 'only B;'));
  project.replace(FILE, 'line 35;', 'the person;');
  succeeded(await a.edit(FILE, 'line 20;', 'contested;'));
  succeeded(await a.edit(FILE, 'line 28;\n', ''));
  await b.read(FILE);
  succeeded(await b.edit(FILE, 'contested;', 'B had the last word;'));
  succeeded(await a.write('made.txt', 'made\n'));
  succeeded(await a.call('apply_file_change', { operation: 'delete', path: 'gone.txt' }));
  succeeded(
    await a.call('apply_file_change', { operation: 'rename', path: 'old.txt', target_path: 'new.txt' }),
  );
  await a.read(FILE);
  const tree = () =>
    [FILE, 'gone.txt', 'made.txt', 'old.txt', 'new.txt'].map(
      (name) => existsSync(project.path(name)) && project.read(name),
    );
  const before = tree();

  const undone = await shoal('undo', '--session', a.id);
  const others = LINES.replace('line 6;', 'only B;')
    .replace('line 20;', 'B had the last word;')
    .replace('line 35;', 'the person;');
  assert.deepEqual(tree(), [others, 'gone\n', false, 'old\n', false]);
  assert.match(undone, /^exit 1: .*left +list.txt: later changes overlap/s);
  refused(await a.write(FILE, before[0].replace('line 2;', 'more;')), 'READ_REQUIRED');

  await shoal(...undone.match(/shoal (undo --session \S+)/)[1].split(' '));
  assert.deepEqual(tree(), before);
});

const change = (session, operation, path, more) =>
  session.call('apply_file_change', { operation, path, ...more });

test('restoring a directory leaves what was deleted, renamed, taken back or added on purpose', async () => {
  const files = { [FILE]: LINES, 'gone.txt': 'gone\n', 'old.txt': 'old\n', 'lost.txt': 'one\n' };
  const { a, b, project, shoal } = await open(files);
  for (const name of Object.keys(files)) await a.read(name);
  succeeded(await a.edit(FILE, 'line 5;', 'a bad idea;'));
  project.replace(FILE, 'line 35;', 'the person;');
  succeeded(await a.edit(FILE, 'a bad idea;', 'line 5;'));
  succeeded(await b.read('gone.txt'));
  succeeded(await change(b, 'delete', 'gone.txt'));
  succeeded(await a.edit('old.txt', 'old', 'from A'));
  succeeded(await change(b, 'rename', 'old.txt', { target_path: 'new.txt' }));
  succeeded(await a.edit('lost.txt', 'one', 'two'));
  project.write('lost.txt', 'one\n');
  succeeded(await a.write('made.txt', 'from A\n'));
  project.write('made.txt', 'from A\nand the person\n');

  assert.match(await shoal('restore', '.'), /^changed lost.txt.*\n1 file changed/);
  assert.equal(project.read(FILE), LINES.replace('line 35;', 'the person;'));
  assert.equal(project.read('made.txt'), 'from A\nand the person\n');
  refused(await change(a, 'restore', 'old.txt'), /renamed to ".*new.txt"/);
  assert.match(await shoal('undo', '--session', a.id), /^exit 1: .*left +old.txt: .*renamed to/s);
  assert.ok(!existsSync(project.path('gone.txt')) && !existsSync(project.path('old.txt')));
  await shoal('restore', 'gone.txt');
  assert.equal(project.read('gone.txt'), 'gone\n');
});

test('work comes back from under bytes that are not text, and those stay in history', async () => {
  const { a, project, shoal } = await open({ [FILE]: LINES });
  const work = LINES.replace('line 5;', 'from A;');
  const bytes = () => readFileSync(project.path(FILE));
  await a.read(FILE);
  succeeded(await a.edit(FILE, 'line 5;', 'from A;'));
  const binary = Buffer.from('\0\xff\nline 20;\n\x80', 'latin1');
  project.write(FILE, binary);
  const restored = await shoal('restore', FILE);
  assert.equal(project.read(FILE), work);
  await shoal(...restored.match(/shoal (undo --session \S+)/)[1].split(' '));
  assert.deepEqual(bytes(), binary);
  refused(await a.edit(FILE, 'line 20;', 'no;'), /binary file/);

  project.write(FILE, Buffer.from(`\ufeff${LINES}`, 'utf16le'));
  succeeded(await change(a, 'restore', FILE));
  assert.equal(project.read(FILE), work);

  const accented = Buffer.from(`${work}caf\xe9\n`, 'latin1');
  project.write(FILE, accented);
  assert.match(await shoal('restore', FILE), /all there/);
  assert.deepEqual(bytes(), accented);
});

test("restoring a deleted file does not undo a peer's later change to the same lines", async () => {
  const { a, b, project } = await open({ [FILE]: LINES });
  await a.read(FILE);
  succeeded(await a.edit(FILE, 'line 5;', 'from A;'));
  await b.read(FILE);
  succeeded(await b.edit(FILE, 'from A;', 'from B;'));
  rmSync(project.path(FILE));
  await b.read(FILE);
  refused(await change(a, 'restore', FILE), 'VERSION_CONFLICT');
  succeeded(await change(b, 'restore', FILE));
  assert.equal(project.read(FILE), LINES.replace('line 5;', 'from B;'));
});

test("a finished session's lost work comes back although the file was changed since", async () => {
  const { b, project, world, shoal } = await open({ [FILE]: LINES });
  const finished = await (await world.host({ cwd: project.root })).session();
  await finished.read(FILE);
  succeeded(await finished.edit(FILE, 'line 5;', 'finished;'));
  await finished.endTurn();
  await finished.host.shutdown();
  project.git('reset', '--quiet', '--hard');
  await b.read(FILE);
  succeeded(await b.edit(FILE, 'line 30;', 'from B;'));
  await shoal('restore', FILE);
  assert.equal(project.read(FILE), LINES.replace('line 5;', 'finished;').replace('line 30;', 'from B;'));
});

test("a session's diff is a patch that git applies, with no one else's changes", async () => {
  const crlf = 'one\r\ntwo\r\nthree';
  const { a, b, project, world, shoal } = await open({ [FILE]: LINES, 'ü dir/crlf.txt': crlf });
  await Promise.all([a.read(FILE), b.read(FILE)]);
  await a.read('ü dir/crlf.txt');
  succeeded(await a.edit(FILE, 'line 5;', 'first;'));
  succeeded(await b.edit(FILE, 'line 20;', 'from B;'));
  assert.match(await shoal('diff'), /^-line 20;\n\+from B;$/m);
  succeeded(await a.edit(FILE, 'line 35;', 'second;'));
  succeeded(await a.edit('ü dir/crlf.txt', 'three', 'THREE'));
  succeeded(await a.write('made.txt', 'made\n'));

  writeFileSync(world.path('work.patch'), await shoal('diff', '--session', a.id));
  project.git('reset', '--quiet', '--hard');
  project.git('clean', '--quiet', '--force');
  project.git('apply', world.path('work.patch'));
  assert.equal(project.read(FILE), LINES.replace('line 5;', 'first;').replace('line 35;', 'second;'));
  assert.equal(project.read('ü dir/crlf.txt'), crlf.replace('three', 'THREE'));
  assert.equal(project.read('made.txt'), 'made\n');
});

test("the log shows agents' text as text, and a forgotten file leaves it", async () => {
  const { a, shoal } = await open({});
  const hostile = 'a\u001b[2J\nb.txt';
  succeeded(await a.call('claim_files', { paths: [hostile], purpose: '\u001b]0;title\u0007\u009b' }));
  succeeded(await a.write(hostile, 'text\n'));
  succeeded(await a.write('secret.txt', 'secret\n'));

  const log = await shoal('log');
  assert.match(log, new RegExp(`${a.id}.* created secret.txt \\(change \\d+\\)`));
  assert.match(log, /created a\\u\{1b\}\[2J\\nb.txt/);
  for (const output of [log, await shoal('status'), await shoal('log', '--json')]) {
    assert.doesNotMatch(output.replaceAll('\n', ''), /\p{Cc}/u);
  }
  const [event] = JSON.parse(await shoal('log', 'secret.txt', '--json'));

  assert.match(await shoal('forget', 'secret.txt'), /Erased 1 change/);
  assert.doesNotMatch(await shoal('log'), /secret/);
  assert.match(await shoal('diff', String(event.kind.changed.id)), /^exit 1: .*INVALID_ARGUMENT/);
  assert.match(await shoal('restore', 'secret.txt'), /^exit 1: .*history has no change/);
  assert.match(await shoal('undo', '--session', 'nobody'), /^exit 1: .*SESSION_NOT_FOUND/);
});
