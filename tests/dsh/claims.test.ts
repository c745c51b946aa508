// Claims, deletions and renames, as a model uses them.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readlinkSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { eventually, numberedLines, refused, sharedPeers, succeeded, test } from './rig/index.ts';

const FILE = 'list.txt';
const LINES = numberedLines(20);
const peers = sharedPeers();

const claim = (session, paths, purpose) => session.call('claim_files', { paths, purpose });
const change = (session, operation, path, more) =>
  session.call('apply_file_change', { operation, path, ...more });

test('a claim turns a peer away by name, all or nothing, until it is released', async () => {
  const { a, b, project, world } = await peers({ [FILE]: LINES, 'other.txt': 'other\n' });
  await Promise.all([a.read(FILE), b.read(FILE)]);
  succeeded(await claim(a, [FILE], 'renumbering'));

  const holder = new RegExp(`${a.id}.*renumbering`);
  assert.match(refused(await claim(b, ['other.txt', FILE]), 'FILE_BUSY').text, holder);
  assert.match(refused(await b.edit(FILE, 'line 9;', 'from B;'), 'FILE_BUSY').text, holder);
  refused(await change(b, 'delete', FILE), 'FILE_BUSY');
  refused(await change(b, 'rename', FILE, { target_path: 'moved.txt' }), 'FILE_BUSY');
  assert.match(succeeded(await b.call('release_files', { paths: [FILE] })).text, /no such claim/);
  assert.match(succeeded(await b.read(FILE)).text, /line 20;/);

  succeeded(await a.edit(FILE, 'line 2;', 'from A;'));
  assert.deepEqual(
    (await world.status(project)).claims.map(({ path }) => path),
    [project.path(FILE)],
  );
  assert.equal(succeeded(await a.call('release_files')).text, `Released ${FILE}.`);
  succeeded(await b.edit(FILE, 'line 9;', 'from B;'));
  assert.equal(project.read(FILE), LINES.replace('line 2;', 'from A;').replace('line 9;', 'from B;'));
});

test('a claimed directory holds new files too, admits a subagent, and ends with the turn', async () => {
  const { a, b, project, world } = await peers({ 'src/one.txt': 'one\n', 'free.txt': 'free\n' });
  succeeded(await claim(a, ['src']));
  refused(await b.write('src/deep/new.txt', 'from B\n'), 'FILE_BUSY');
  refused(await change(b, 'rename', 'free.txt', { target_path: 'src/free.txt' }), 'FILE_BUSY');
  const helper = await a.subagent('helper');
  succeeded(await helper.write('src/helped.txt', 'helped\n'));

  await a.endTurn();
  await eventually('the claim has ended', async () => (await world.status(project)).claims.length === 0);
  succeeded(await b.write('src/deep/new.txt', 'from B\n'));
});

test('a sandboxed command cannot change a file that a peer has claimed', async () => {
  const { a, b, project } = await peers({ [FILE]: LINES, 'src/one.txt': 'one\n', 'free.txt': 'free\n' });
  succeeded(await claim(a, [FILE, 'src', 'not-yet.txt']));
  for (const command of [
    `echo x > ${FILE}`,
    `sed -i s/line/x/ ${FILE}`,
    `rm ${FILE}`,
    `mv free.txt ${FILE}`,
    'touch src/new',
  ]) {
    assert.match((await b.bash(`${command} || echo "it" "failed"`)).text, /it failed/, command);
  }
  assert.equal(project.read(FILE), LINES);
  await b.bash('echo changed > free.txt');
  assert.equal(project.read('free.txt'), 'changed\n');
  await a.bash(`echo own > ${FILE}`);
  assert.equal(project.read(FILE), 'own\n');
});

test('a session whose claim was broken is refused once, and told', async () => {
  const { a, b, project, world } = await peers({ [FILE]: LINES });
  await a.read(FILE);
  succeeded(await claim(a, [FILE]));
  const released = await world.shoal(['release', FILE], { cwd: project.root });
  assert.match(released.stdout, new RegExp(`Broke 1 claim.\n  ${FILE}, held by ${a.id}`));
  refused(await a.edit(FILE, 'line 2;', 'from A;'), 'STALE_FENCING_TOKEN');
  assert.equal(project.read(FILE), LINES);
  succeeded(await a.edit(FILE, 'line 2;', 'from A;'));

  succeeded(await claim(b, [FILE]));
  await world.shoal(['release', '--session', b.id], { cwd: project.root });
  await b.read(FILE);
  assert.match(b.request.newText, /Your claim on list.txt has ended/);
});

test('a claim is renewed while its owner runs, and freed when its process dies', async (world) => {
  mkdirSync(world.stateDir, { mode: 0o700 });
  const life = 4000;
  writeFileSync(world.path('state', 'config.toml'), `lease_ttl_ms = ${life}\n`);
  const project = world.project({ [FILE]: LINES });
  const host = await world.host({ cwd: project.root });
  const a = await host.session();
  succeeded(await claim(a, [FILE]));
  // The model thinks for longer than the claim's life.
  const until = Date.now() + 1.25 * life;
  await eventually('the claim has outlived its first life', () => Date.now() > until);
  assert.equal((await world.status(project)).claims.length, 1);

  await host.kill();
  await eventually('the claim is free', async () => (await world.status(project)).claims.length === 0);
  const { stdout } = await world.shoal(['log', '--json'], { cwd: project.root });
  assert.equal(JSON.parse(stdout).findLast(({ kind }) => kind.released).kind.released.how, 'owner_done');
});

test('a deletion conflicts with an unseen change, and the next writer is told who deleted or renamed', async () => {
  const { a, b, project } = await peers({ [FILE]: LINES, 'old.sh': 'old\n' });
  refused(await change(a, 'delete', FILE), /read/);
  for (const session of [a, b])
    await session.step([FILE, 'old.sh'].map((file_path) => ({ name: 'read', input: { file_path } })));
  succeeded(await b.edit(FILE, 'line 9;', 'from B;'));
  assert.match(refused(await change(a, 'delete', FILE), 'VERSION_CONFLICT').text, new RegExp(b.id));

  await a.read(FILE);
  assert.match(succeeded(await change(a, 'delete', FILE)).text, /^Deleted .* \(change \d+\)/);
  assert.match(
    refused(await b.write(FILE, 'again\n'), 'VERSION_CONFLICT').text,
    new RegExp(`deleted by ${a.id}`),
  );
  assert.ok(!existsSync(project.path(FILE)));
  succeeded(await change(a, 'restore', FILE));
  assert.equal(project.read(FILE), LINES.replace('line 9;', 'from B;'));

  const { ino } = statSync(project.path('old.sh'));
  refused(await change(a, 'rename', 'old.sh', { target_path: FILE }), 'VERSION_CONFLICT');
  succeeded(await change(a, 'rename', 'old.sh', { target_path: 'bin/new.sh' }));
  assert.equal(statSync(project.path('bin/new.sh')).ino, ino);
  assert.match(
    refused(await b.edit('old.sh', 'old', 'b'), 'VERSION_CONFLICT').text,
    new RegExp(`renamed to .*new.sh" by ${a.id}`),
  );
  succeeded(await a.edit('bin/new.sh', 'old', 'new'));
});

test("Shoal's tools obey the sandbox and refuse bad arguments by name", async () => {
  const { a, b, project, world } = await peers({ [FILE]: LINES });
  const outside = world.project({ 'far.txt': 'far\n' });
  symlinkSync(FILE, project.path('link'));
  await a.read(FILE);
  await a.read(outside.path('far.txt'));

  refused(await change(a, 'delete', outside.path('far.txt')), /denied under workspace-write/);
  refused(
    await change(a, 'rename', FILE, { target_path: outside.path('taken.txt') }),
    /denied under workspace-write/,
  );
  refused(await claim(a, [outside.root]), /denied under workspace-write/);
  assert.match(refused(await change(a, 'delete', 'link'), 'PATH_NOT_ALLOWED').text, /symbolic link/);
  assert.match(refused(await change(a, 'rename', FILE), 'INVALID_ARGUMENT').text, /target_path/);
  assert.match(refused(await change(a, 'shred', FILE), 'INVALID_ARGUMENT').text, /operation/);
  assert.match(refused(await claim(a, []), 'INVALID_ARGUMENT').text, /1 to 100/);
  assert.match(
    refused(await a.call('claim_files', { paths: [FILE], owner: b.id }), 'INVALID_ARGUMENT').text,
    /owner/,
  );
  await b.setMode('read-only');
  await b.read(FILE);
  refused(await change(b, 'delete', FILE), /denied under read-only/);

  assert.equal(project.read(FILE), LINES);
  assert.equal(readlinkSync(project.path('link')), FILE);
  assert.equal(outside.read('far.txt'), 'far\n');
});
