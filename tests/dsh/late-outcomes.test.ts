// What a resumed session is told of a change whose outcome its earlier run never learned.
import assert from 'node:assert/strict';
import { edit, lastResult, losingSightOfPublish, onNextPublish, refused, test } from './rig/index.ts';

const CHANGE = edit('x.txt', 'old', 'new');

async function reader(world) {
  const project = world.project({ 'x.txt': 'old\n' });
  const a = await (await world.host({ cwd: project.root })).session();
  await a.read('x.txt');
  return { a, project };
}

test('an outcome that was promised is told although the host dies first', async (world) => {
  const { a, project } = await reader(world);
  await losingSightOfPublish(a.host, async () => {
    refused((await a.step([CHANGE]))[0], 'OUTCOME_UNKNOWN');
    await a.host.kill();
  });
  const resumed = await (await world.host({ cwd: project.root })).resume(a);
  assert.match(lastResult(resumed), /was applied\. Do not repeat it/);
  assert.equal(project.read('x.txt'), 'new\n');
});

test('a call whose record may have been pruned is not called safe to repeat', async (world) => {
  const { a, project } = await reader(world);
  await onNextPublish(a.host, () => process.kill(process.pid, 'SIGKILL'));
  await assert.rejects(a.step([CHANGE]), /exited/);
  const later = await world.host({ cwd: project.root });
  await later.run(() => {
    const { now } = Date;
    Date.now = () => now() + 30 * 86_400_000;
  });
  assert.match(lastResult(await later.resume(a)), /may have been pruned\. Read the file before you repeat/);
});
