// The file tools in real dsh. A stock host and one with Shoal get the same tool calls, in turn.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { contend } from '../dsh/rig/contention.ts';
import { markdown, progress } from '../dsh/rig/terminal.ts';
import { World } from '../dsh/rig/world.ts';
import { chart } from './chart.ts';
import { startClocks } from './clocks.ts';
import { DISKS, SLOW_FLUSH_MS, Unavailable } from './disks.ts';
import { CASES, openArm } from './file-cases.ts';
import { chosenCases, describeMachine, interleave, median } from './measure.ts';
import { realSource } from './sources.ts';
import { acceptStandIns } from './stand-in.ts';

const CHART = 'docs/images/performance.svg';

const SIZES = {
  '1 KB': { bytes: 1e3, rounds: 41, warmUp: 5 },
  '10 KB': { bytes: 1e4, rounds: 41, warmUp: 5 },
  '2 MB': { bytes: 2e6, rounds: 11, warmUp: 2 },
  '20 MB': { bytes: 2e7, rounds: 5, warmUp: 1 },
};
/** So that the first case does not meet colder code than the last. */
const HOST_WARM_UP_ROUNDS = 30;

/** The cases on each disk, and the greatest ratio that each kind of them should have. */
const PLANS = {
  plain: { rows: /./, targets: { change: 0.5, merge: 1, read: 1.05 } },
  journaled: { rows: /^(edit|write|edit after a peer's),/, targets: { change: 1, merge: 1 } },
  slow: { rows: /^(edit|write|edit after a peer's), (10 KB|2 MB)/, targets: {} },
};
const STEP_TARGET = 1.05;
const START_UP = { target: 1.05, rounds: 21, warmUp: 1 };
const CONTENTION = { target: 0.5, rounds: 25, sessions: 4 };

const { isChosen, isWholeRun } = chosenCases();
const sources = new Map();
const times = (ratio) => `${ratio.toFixed(2)}x`;
const verdict = ({ ratio, target }) => (target ? `${target}x, ${ratio <= target ? 'met' : 'missed'}` : '');

function sourceOf(size) {
  if (!sources.has(size)) sources.set(size, realSource(SIZES[size].bytes));
  return sources.get(size);
}

/** Gives each host's samples. */
async function sampleCase(world, [stock, shoal, peerHost], subject, size, counts = SIZES[size]) {
  const source = sourceOf(size);
  // One directory for both, since what a new file costs depends on where it is made.
  const project = world.project({ '.gitignore': '/target\n*.log\nnode_modules/\n' });
  project.write('source', source.text);
  const arms = [
    await openArm({ host: stock, project, source }, subject.baseline ?? subject),
    await openArm({ host: shoal, peerHost, project, source }, subject),
  ];
  const samplers = arms.map((arm) => arm.sample);
  const samples = await interleave(samplers, counts);
  for (const arm of arms) arm.check();
  return samples;
}

function summarize(samples, clock) {
  const [stock, shoal] = samples.map((arm) => median(arm.map((sample) => sample[clock])));
  return { stock, shoal, ratio: shoal / stock };
}

async function measureDisk(disk, runs) {
  const world = await DISKS[disk].open();
  const homes = [
    world.stockHome,
    world.home,
    ...(runs.some(({ name }) => name.includes('peer')) ? [world.home] : []),
  ];
  const hosts = await Promise.all(homes.map((home) => world.host({ home })));
  for (const host of hosts) await host.run(startClocks).then(() => acceptStandIns(host));
  await sampleCase(world, hosts, CASES.edit, '1 KB', { rounds: 0, warmUp: HOST_WARM_UP_ROUNDS });

  const rows = [];
  progress(DISKS[disk].label, 0, runs.length);
  for (const { name, subject, size } of runs) {
    const samples = await sampleCase(world, hosts, subject, size);
    const own = summarize(samples, subject.kind === 'read' ? 'tool' : 'service');
    assert.ok(disk !== 'slow' || Math.min(own.stock, own.shoal) > SLOW_FLUSH_MS, 'no flush was delayed');
    const [tool, step] = ['tool', 'step'].map((clock) => summarize(samples, clock).ratio);
    rows.push({ name, disk, ...own, target: PLANS[disk].targets[subject.kind], tool, step });
    progress(DISKS[disk].label, rows.length, runs.length);
  }
  await world.close();
  return rows;
}

function tableOfTools(rows) {
  const cells = rows.map((row) => [
    row.name,
    ...[row.stock, row.shoal].map((ms) => ms.toFixed(2)),
    times(row.ratio),
    verdict(row),
    ...[row.tool, row.step].map(times),
  ]);
  return markdown([['', 'Stock, ms', 'Shoal, ms', 'Ratio', 'Target', 'Tool call', 'Model step'], ...cells]);
}

/** From the start of the process to its first model request. */
async function measureStartUp(world, { writerRuns }) {
  const { root } = world.project();
  const starting = (home) => async () => {
    if (!writerRuns && home === world.home) await world.shoal(['stop']);
    const start = performance.now();
    const host = await world.host({ home, cwd: root });
    await host.session();
    const took = performance.now() - start;
    await host.kill();
    return { took };
  };
  const samples = await interleave([world.stockHome, world.home].map(starting), START_UP);
  return { ...summarize(samples, 'took'), target: START_UP.target };
}

async function measureContention(world) {
  const { rounds, sessions, target } = CONTENTION;
  const { text, mine } = sourceOf('10 KB');
  const around = (lines) => text.replace(mine.text, () => lines + mine.text);
  const stepsPerEdit = async (home) => {
    const hosts = await Promise.all(Array.from({ length: sessions }, () => world.host({ home })));
    const { acknowledged, lost, extraSteps } = await contend({ world, hosts, rounds, around });
    await Promise.all(hosts.map((host) => host.kill()));
    return (2 * acknowledged + extraSteps) / (acknowledged - lost);
  };
  const [stock, shoal] = [await stepsPerEdit(world.stockHome), await stepsPerEdit(world.home)];
  return { stock, shoal, ratio: shoal / stock, target };
}

const OF_HOSTS = {
  'host start-up, writer running, ms': (world) => measureStartUp(world, { writerRuns: true }),
  'host start-up, no writer yet, ms': (world) => measureStartUp(world, { writerRuns: false }),
  'four sessions on one file, steps per kept edit': measureContention,
};

function runsOn(disk) {
  const all = Object.entries(CASES).flatMap(([name, subject]) =>
    Object.keys(SIZES).map((size) => ({ name: `${name}, ${size}`, subject, size })),
  );
  return all.filter(({ name }) => PLANS[disk].rows.test(name) && isChosen(`${disk}: ${name}`));
}

try {
  const world = new World();
  console.log(`File tools\n${describeMachine(world.root)}`);
  const ofTools = [];
  for (const disk of Object.keys(DISKS).filter((name) => runsOn(name).length > 0)) {
    try {
      const rows = await measureDisk(disk, runsOn(disk));
      console.log(`\n${DISKS[disk].label} (${disk})\n\n${tableOfTools(rows)}\n`);
      ofTools.push(...rows);
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      console.log(`\n${DISKS[disk].label}: skipped (${error.message})`);
    }
  }

  const ofHosts = [];
  for (const [name, measure] of Object.entries(OF_HOSTS)) {
    if (isChosen(name)) ofHosts.push({ name, disk: 'plain', ...(await measure(world)) });
  }
  assert.ok(
    ofTools.length + ofHosts.length > 0,
    'nothing was measured; a case is named like "plain: edit, 10 KB"',
  );
  const cells = ofHosts.map((row) => [
    row.name,
    row.stock.toFixed(1),
    row.shoal.toFixed(1),
    times(row.ratio),
    verdict(row),
  ]);
  if (cells.length > 0) console.log(`${markdown([['', 'Stock', 'Shoal', 'Ratio', 'Target'], ...cells])}\n`);
  for (const [size, { name }] of sources) console.log(`${size}: ${name}`);

  if (isWholeRun) {
    const steps = ofTools
      .filter(({ name, disk }) => disk === 'plain' && /^(edit|read again), 10 KB/.test(name))
      .map((row) => ({ ...row, name: `model step with ${row.name}`, ratio: row.step, target: STEP_TARGET }));
    writeFileSync(CHART, chart([...ofTools, ...steps, ...ofHosts], DISKS));
    console.log(`Wrote ${CHART}`);
  }
} finally {
  await Promise.all([...World.open].map((each) => each.close()));
}
