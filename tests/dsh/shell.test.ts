// What a shell, git or an editor does to a session's work, and how it comes back.
import assert from 'node:assert/strict';
import { chmodSync, existsSync, statSync } from 'node:fs';
import { eventually, numberedLines, refused, sharedPeers, succeeded, test } from './rig/index.ts';

const FILE = 'list.txt';
const LINES = numberedLines(40);
const WORK = LINES.replace('line 5;', 'first from A;').replace('line 15;', 'second from A;');
const peers = sharedPeers();

const restore = (session, path) => session.call('apply_file_change', { operation: 'restore', path });

async function withWork() {
  const both = await peers({ [FILE]: LINES, 'mine.txt': 'mine\n', 'sweep.sh': 'git checkout -q .\n' });
  await both.a.read(FILE);
  succeeded(await both.a.edit(FILE, 'line 5;', 'first from A;'));
  succeeded(await both.a.edit(FILE, 'line 15;', 'second from A;'));
  return both;
}

/** What the session is told, apart from a result, at its next step. */
async function toldNext(session) {
  await session.read('mine.txt');
  return session.request.newText;
}

test("a command that takes a peer's work says so, the author is told once, and one restore brings it back", async () => {
  const commands = [
    'sh sweep.sh',
    `sed -i 's/first from A;/mangled;/' ${FILE}`,
    `echo gone > ${FILE}`,
    `rm ${FILE}`,
  ];
  for (const command of commands) {
    const { a, b, project } = await withWork();
    const { text } = succeeded(await b.bash(command));
    assert.match(text, new RegExp(`While your command ran.*work of ${a.id}.* in ${FILE}`), command);
    assert.match(await toldNext(a), /(overwrote|deleted) your work in list.txt.*restore/, command);
    assert.doesNotMatch(await toldNext(a), /your work/, command);
    succeeded(await restore(a, FILE));
    assert.equal(project.read(FILE), WORK, command);
    assert.match(succeeded(await restore(a, FILE)).text, /already holds/, command);
  }
});

test('a restore keeps what others changed since, and conflicts if they changed the same lines', async () => {
  const { a, b, project, world } = await withWork();
  project.write(FILE, LINES);
  assert.match(await toldNext(a), /Something outside Shoal overwrote your work/);
  await b.read(FILE);
  succeeded(await b.edit(FILE, 'line 30;', 'from B;'));
  project.replace(FILE, 'line 35;', 'from the person;');
  const later = (text) => text.replace('line 30;', 'from B;').replace('line 35;', 'from the person;');
  succeeded(await restore(a, FILE));
  assert.equal(project.read(FILE), later(WORK));

  project.write(FILE, later(LINES));
  await b.read(FILE);
  succeeded(await b.edit(FILE, 'line 5;', 'now from B;'));
  refused(await restore(a, FILE), 'VERSION_CONFLICT');
  assert.equal(project.read(FILE), later(LINES).replace('line 5;', 'now from B;'));
  const log = JSON.parse(
    (await world.shoal(['log', '--json', '--session', a.id], { cwd: project.root })).stdout,
  );
  const first = log.find(({ kind }) => kind.changed).kind.changed.id;
  await world.shoal(['restore', FILE, '--change', String(first), '--force'], { cwd: project.root });
  assert.equal(project.read(FILE), later(LINES).replace('line 5;', 'first from A;'));
});

test('work that was lost twice in one file comes back one loss at a time, with no number', async () => {
  const { a, project, world } = await withWork();
  const more = (text) => text.replace('line 30;', 'later from A;');
  project.write(FILE, LINES);
  await a.read(FILE);
  succeeded(await a.edit(FILE, 'line 30;', 'later from A;'));
  project.write(FILE, LINES);
  await a.read(FILE);

  const first = succeeded(await restore(a, FILE));
  assert.equal(project.read(FILE), more(LINES));
  await world.shoal(['restore', '.'], { cwd: project.root });
  assert.equal(project.read(FILE), more(LINES));
  const second = succeeded(await restore(a, FILE));
  assert.equal(project.read(FILE), more(WORK));
  assert.deepEqual(
    [first, second].map(({ text }) => /Older work/.test(text)),
    [true, false],
  );
  assert.match(succeeded(await restore(a, FILE)).text, /already holds/);
});

test('a resumed session is told once of work that it lost while it was offline', async (world) => {
  const project = world.project({ [FILE]: LINES, 'mine.txt': 'mine\n' });
  const start = () => world.host({ cwd: project.root });
  const [first, second] = await Promise.all([start(), start()]);
  const [a, b] = await Promise.all([first.session(), second.session()]);
  await a.read(FILE);
  succeeded(await a.edit(FILE, 'line 5;', 'first from A;'));
  await a.endTurn();
  await first.shutdown();
  project.write(FILE, LINES);
  await b.read(FILE);
  succeeded(await b.edit(FILE, 'line 30;', 'from B;'));

  const resumed = await second.resume(a);
  assert.match(resumed.request.newText, /Something outside Shoal overwrote your work in list.txt/);
  await resumed.endTurn();
  const [third] = await Promise.all([start(), second.shutdown()]);
  assert.doesNotMatch((await third.resume(a)).request.newText, /your work/);
});

test('a background job that takes work is reported to both sessions', async () => {
  const { a, b, project } = await withWork();
  const command = `while [ ! -e go ]; do sleep 0.02; done; rm ${FILE}`;
  succeeded(await b.call('bash', { description: 'Wait, then remove', command, run_in_background: true }));
  project.write('go', '');
  await eventually('its owner is told', async () =>
    (await toldNext(b)).includes(`deleted the work of ${a.id}`),
  );
  assert.match(await toldNext(a), /deleted your work/);
});

test('a change that leaves the work in place adds nothing to any message', async () => {
  const { a, b } = await withWork();
  assert.doesNotMatch(succeeded(await b.bash(`sed -i 's/line 30;/formatted;/' ${FILE}`)).text, /Shoal/);
  assert.doesNotMatch(await toldNext(a), /your work/);
});

test("a write after the session's own command changed the file needs a whole reread", async () => {
  const { a, project } = await peers({ [FILE]: LINES });
  await a.read(FILE);
  await a.bash(`sed -i 's/line 30;/from sed;/' ${FILE}`);
  refused(await a.write(FILE, WORK), 'READ_REQUIRED');
  await a.read(FILE, { limit: 3 });
  refused(await a.write(FILE, WORK), 'READ_REQUIRED');
  await a.read(FILE);
  succeeded(await a.write(FILE, WORK.replace('line 30;', 'from sed;')));
  assert.equal(project.read(FILE), WORK.replace('line 30;', 'from sed;'));
});

test("a tree-wide git command is refused over a peer's work, and runs when it takes none", async () => {
  const { a, b, project, world } = await withWork();
  succeeded(await a.write('new.txt', 'new\n'));
  const sweeping = [
    'reset --hard',
    'checkout .',
    'restore .',
    'stash',
    'clean -fd',
    'commit -am x',
    'add -A',
  ];
  for (const words of sweeping) {
    const { text } = refused(await b.bash(`git ${words}`), 'PERMISSION_REQUIRED');
    assert.match(text, words.startsWith('clean') ? /in new.txt\./ : /list.txt/);
    assert.match(text, new RegExp(`-- PATH.*shoal release --session ${a.id}`));
  }
  assert.equal(project.read(FILE), WORK);

  project.write('mine.txt', 'changed\n');
  succeeded(await b.bash('git checkout -- mine.txt'));
  assert.equal(project.read('mine.txt'), 'mine\n');
  succeeded(await a.bash('git add -A'));
  project.git('commit', '--quiet', '--message=Work');
  succeeded(await b.bash('git reset --hard'));

  succeeded(await a.edit(FILE, 'line 25;', 'third from A;'));
  refused(await b.bash('git stash'), 'PERMISSION_REQUIRED');
  await world.shoal(['release', '--session', a.id], { cwd: project.root });
  succeeded(await b.bash('git reset --hard'));
  assert.equal(project.read(FILE), WORK);
});

test('the person can approve a tree-wide git command, and restore all that it took', async () => {
  const { a, b, project, world } = await withWork();
  await b.read(FILE);
  succeeded(await b.edit(FILE, 'line 30;', 'from B;'));
  succeeded(await a.write('bin/run.sh', 'run\n'));
  chmodSync(project.path('bin/run.sh'), 0o755);
  succeeded(await a.edit('bin/run.sh', 'run', 'run fast'));
  await b.host.run((ctx) => {
    const stop = ctx.on(
      'approval/request',
      ({ reason }) => {
        stop();
        globalThis.askedWhy = reason;
        return 'allowed-once';
      },
      { prepend: true },
    );
  });
  succeeded(await b.bash('git reset --hard && git clean -fd'));
  assert.match(await b.host.run(() => globalThis.askedWhy), new RegExp(`${a.id}.*${FILE}`));
  assert.ok(!existsSync(project.path('bin')));

  const { stdout } = await world.shoal(['restore', '.'], { cwd: project.root });
  assert.match(stdout, /2 files changed/);
  assert.equal(project.read(FILE), WORK.replace('line 30;', 'from B;'));
  assert.equal(project.read('bin/run.sh'), 'run fast\n');
  assert.equal(statSync(project.path('bin/run.sh')).mode & 0o777, 0o755);
});

test('a session is told of a branch switch before its next write, unless it made it', async () => {
  const { a, project } = await withWork();
  project.git('switch', '--quiet', '--create', 'elsewhere');
  assert.match(
    refused(await a.edit(FILE, 'line 25;', 'third;'), 'VERSION_CONFLICT').text,
    /switched .* to "elsewhere"/,
  );
  assert.equal(project.read(FILE), WORK);
  succeeded(await a.edit(FILE, 'line 25;', 'third;'));

  project.git('switch', '--quiet', '--create', 'further');
  assert.match(await toldNext(a), /switched from "elsewhere" to "further"/);
  succeeded(await a.bash('git switch --quiet --create own'));
  assert.doesNotMatch(a.request.newText, /switched/);
  succeeded(await a.edit(FILE, 'line 26;', 'fourth;'));
});

test('a command that nests up to the limits of the reader, or far past them, does not stop the component', async () => {
  const { a } = await peers({ 'a.txt': 'one\n' });
  await a.read('a.txt');
  const nest = (open, close, depth, core = 'git status') => open.repeat(depth) + core + close.repeat(depth);
  const shapes = [
    [200, (depth) => nest('while false; do ', '; done', depth)],
    [200, (depth) => nest('case a in b) ', ';; esac', depth)],
    [100, (depth) => nest(': $(', ')', depth)],
    [400, (depth) => nest('( ', ' )', depth)],
    [495, (depth) => nest('false && ', '', depth)],
    [990, (depth) => `[[ ${nest('! ', '', depth, 'git')} ]]`],
    [990, (depth) => `((${nest('~', '', depth, 'git')}))`],
    [990, (depth) => `((${nest('1+', '', depth, 'git')}))`],
    [8, (depth) => nest('`: $(', '', depth)],
    [990, (depth) => `{ ${nest(':\n', '', depth)}; }`],
  ];
  for (const [limit, shape] of shapes) {
    for (const times of [1, 12]) {
      // The shell leaves before it reads the rest.
      assert.match((await a.bash(`echo ran\nexit\n${shape(limit * times)}`)).text, /^ran/);
    }
    // A new instance would not know that the file has been read.
    succeeded(await a.edit('a.txt', 'one', 'one more'));
  }
});
