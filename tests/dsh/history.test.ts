// The commands with which a person reads history and takes changes back.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { numberedLines, refused, sharedPeers, succeeded, test } from './rig/index.ts';

const FILE = 'list.txt';
const LINES = numberedLines(40);
const peers = sharedPeers();

async function open(files) {
  const both = await peers(files);
  async function shoal(...words) {
    const { code, stdout, stderr } = await both.world.shoal(words, { cwd: both.project.root });
    return code === 0 ? stdout : `exit ${code}: ${stderr}`;
  }
  return { ...both, shoal };
}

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
  assert.match(undone, /left +list.txt: later changes overlap/);
  refused(await a.write(FILE, before[0].replace('line 2;', 'more;')), 'READ_REQUIRED');

  await shoal(...undone.match(/shoal (undo --session \S+)/)[1].split(' '));
  assert.deepEqual(tree(), before);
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
