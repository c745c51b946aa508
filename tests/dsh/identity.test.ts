import assert from 'node:assert/strict';
import { eventually, numberedLines, refused, sharedPeers, succeeded, test } from './rig/index.ts';
import { assertOnce, nextText, send } from './rig/mail.ts';

const FILE = 'list.txt';
const peers = sharedPeers();

const reaches = (world, project, { id }, state) =>
  eventually(`the session is ${state}`, async () =>
    (await world.status(project)).sessions.find((session) => session.id === id && session.state === state),
  );

test('sessions of two processes in one directory share a workspace and a writer', async () => {
  const { a, b, project, world } = await peers();
  const status = await world.status(project);
  assert.equal(status.workspace.root, project.root);
  assert.deepEqual(status.sessions.map(({ id }) => id).toSorted(), [a.id, b.id].toSorted());
  for (const session of status.sessions) assert.deepEqual(session.workspace, status.workspace);
  // Both hosts started at once, with no writer running, and only one has ever run.
  assert.equal(status.writer.epoch, 1);

  await reaches(world, project, a, 'running');
  await a.endTurn();
  assert.equal((await reaches(world, project, a, 'idle')).last_turn, 'completed');
});

test('a killed session is offline, and keeps its id when it is resumed', async () => {
  const { a, project, world } = await peers({ [FILE]: numberedLines(20) });
  const doomed = await (await world.host({ cwd: project.root })).session();
  await doomed.read(FILE);
  await doomed.host.kill();
  const offline = await reaches(world, project, doomed, 'offline');
  assert.ok(!['completed', 'failed'].includes(offline.last_turn), offline.last_turn);

  const resumed = await a.host.resume(doomed);
  await reaches(world, project, doomed, 'running');
  await Promise.all([a.read(FILE), resumed.read(FILE)]);
  succeeded(await resumed.edit(FILE, 'line 5;', 'resumed;'));
  assert.ok(refused(await a.edit(FILE, 'line 5;', 'late;'), 'VERSION_CONFLICT').text.includes(doomed.id));
});

test('of two processes that resume one session, one owns it and goes on writing', async () => {
  const { a, b, project, world } = await peers();
  const stored = await (await world.host({ cwd: project.root })).session();
  await stored.host.kill();

  const attempts = await Promise.allSettled([a.host.resume(stored), b.host.resume(stored)]);
  const [winner, loser] = attempts.toSorted((left, right) => left.status.localeCompare(right.status));
  assert.match(String(loser.reason), /already owned/);
  succeeded(await winner.value.write('new.txt', 'written\n'));
  assert.equal(project.read('new.txt'), 'written\n');
  await reaches(world, project, stored, 'running');

  const other = winner.value.host === a.host ? b : a;
  await send(other, stored, 'For the owner');
  await other.host.run((ctx, id) => void ctx.get('dshBridge').read({ id }), stored.id);
  await assert.rejects(other.host.client.prompt(stored.id, 'Carry on.'), /already/);
  assert.equal(await other.host.run((ctx, id) => Boolean(ctx.get('agents').get(id)), stored.id), false);
  await nextText(winner.value);
  await assertOnce(winner.value, '> For the owner');
});

test('long paths with spaces and other scripts work for the state directory and the checkout', async (world) => {
  const awkward = `a dir with spaces/目录 é ${'x'.repeat(200)}`;
  world.stateDir = world.path(awkward, 'state');
  const project = world.project({ '文 件.txt': numberedLines(20) }, { at: `${awkward}/checkout` });
  const host = await world.host({ cwd: project.root });
  const [a, b] = [await host.session(), await host.session()];

  await Promise.all([a.read('文 件.txt'), b.read('文 件.txt')]);
  succeeded(await a.edit('文 件.txt', 'line 1;', '一;'));
  succeeded(await b.edit('文 件.txt', 'line 20;', '二十;'));
  assert.match(project.read('文 件.txt'), /^一;.*二十;\n$/s);
  assert.equal((await world.status(project)).sessions.length, 2);
});
