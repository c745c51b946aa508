// The writer's size: on disk, and in memory when idle and at work. It reads /proc, so it needs Linux.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { succeeded } from '../dsh/rig/assertions.ts';
import { markdown } from '../dsh/rig/terminal.ts';
import { sourceText } from '../dsh/rig/text.ts';
import { World } from '../dsh/rig/world.ts';
import { describeMachine } from './measure.ts';

const SESSIONS = 200;

/** Longer than the writer keeps its caches and spare threads. */
const SETTLE_MS = 38_000;
const WATCH_MS = 10_000;

function figure(path, name) {
  return Number(new RegExp(`^${name}:\\s+(\\d+)`, 'm').exec(readFileSync(`/proc/${path}/status`, 'utf8'))[1]);
}

const mebibytes = (pid, name) => (figure(pid, name) / 1024).toFixed(1);

function switchesByThread(pid) {
  const switches = (path) =>
    figure(path, 'voluntary_ctxt_switches') + figure(path, 'nonvoluntary_ctxt_switches');
  return new Map(readdirSync(`/proc/${pid}/task`).map((id) => [id, switches(`${pid}/task/${id}`)]));
}

async function idle(name, pid) {
  await sleep(SETTLE_MS);
  const before = switchesByThread(pid);
  await sleep(WATCH_MS);
  const after = switchesByThread(pid);
  const ended = [...before.keys()].filter((id) => !after.has(id)).length;
  const wakeUps = [...after].reduce((sum, [id, count]) => sum + count - (before.get(id) ?? 0), ended);
  return [name, mebibytes(pid, 'VmRSS'), after.size, wakeUps];
}

async function started() {
  const world = new World();
  const project = world.project({
    'small.js': sourceText(1e4, 'OLD\n'),
    'large.js': sourceText(2e7, 'OLD\n'),
  });
  return { world, project, pid: (await world.status(project)).writer.pid };
}

async function underDsh(name, file) {
  const { world, project, pid } = await started();
  const host = await world.host();
  const [one, other] = [await host.session({ cwd: project.root }), await host.session({ cwd: project.root })];
  succeeded(await one.read(file, { limit: 1 }));
  succeeded(await one.call('claim_files', { paths: [file] }));
  succeeded(await one.edit(file, 'OLD', 'NEW'));
  succeeded(await one.bash('true'));
  succeeded(await one.call('session_send', { to: other.id, text: 'Done.' }));
  succeeded(await other.call('session_list'));
  await Promise.all([one.endTurn(), other.endTurn()]);
  return [await idle(name, pid)];
}

async function crowd() {
  const { world, project, pid } = await started();
  const options = { cwd: project.root, stdio: ['pipe', 'pipe', 'inherit'] };
  const sessions = world.spawn(process.env.SHOAL_TEST_MEASURER, [String(SESSIONS)], options);
  world.closers.push(() => world.killGroup(sessions));
  const lines = createInterface({ input: sessions.stdout })[Symbol.asyncIterator]();
  assert.equal((await lines.next()).value, 'attached');
  sessions.stdin.write('\n');
  assert.equal((await lines.next()).value, 'worked');
  const peak = [`${SESSIONS} sessions at work at once, at the peak`, mebibytes(pid, 'VmHWM'), '', ''];
  return [peak, await idle(`Idle after that, with the ${SESSIONS} still connected`, pid)];
}

try {
  const { world, pid } = await started();
  console.log(`The writer\n${describeMachine(world.root)}\n`);
  const rows = await Promise.all([
    idle('Idle, with no client', pid).then((row) => [row]),
    underDsh('Idle, with a dsh host connected, after two sessions worked', 'small.js'),
    underDsh('The same, after an edit of a 20 MB file', 'large.js'),
    crowd(),
  ]);
  console.log(
    markdown([['', 'Resident, MiB', 'Threads', `Wake-ups in ${WATCH_MS / 1000} s`], ...rows.flat()]),
  );
  console.log(
    `\nThe program has ${(statSync(join(world.bundle, 'bin/shoal-writer')).size / 1e6).toFixed(2)} MB.`,
  );
} finally {
  await Promise.all([...World.open].map((world) => world.close()));
}
