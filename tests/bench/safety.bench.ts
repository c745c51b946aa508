// What history, claims and the watch on commands cost, in real dsh.
import { once } from 'node:events';
import { succeeded } from '../dsh/rig/assertions.ts';
import { write } from '../dsh/rig/session.ts';
import { markdown } from '../dsh/rig/terminal.ts';
import { sourceText } from '../dsh/rig/text.ts';
import { World } from '../dsh/rig/world.ts';
import { startClocks, timed } from './clocks.ts';
import { describeMachine, interleave, median } from './measure.ts';

const COUNTS = { rounds: 101, warmUp: 10 };
const REPOSITORY_FILES = 50_000;
const FILES_IN_PLAY = 200;
const limit = (count) => `export const LIMIT = ${count};`;

async function compare(name, clock, arms, counts = COUNTS) {
  const [base, measured] = (await interleave(arms, counts)).map((arm) => median(arm.map((it) => it[clock])));
  const figures = [base, measured, measured - base].map((ms) => ms.toFixed(2));
  return [name, ...figures, `${(measured / base).toFixed(2)}x`];
}

/** Edits one file again and again, or with `fresh` a new one each round. */
async function editing(host, bytes, { fresh } = {}) {
  const project = host.world.project();
  const session = await host.session({ cwd: project.root });
  const content = sourceText(bytes, `${limit(0)}\n`);
  return async (round) => {
    const [file, count] = fresh ? [`module-${round}.js`, 0] : ['module.js', round];
    if (count === 0) {
      project.write(file, content);
      await session.read(file, { limit: 1 });
    }
    return timed(host, async () => succeeded(await session.edit(file, limit(count), limit(count + 1))));
  };
}

async function claiming(host) {
  const session = await host.session({ cwd: host.world.project({ 'module.js': '' }).root });
  const input = { paths: ['module.js'] };
  return () =>
    timed(host, async () => {
      succeeded(await session.call('claim_files', input));
      succeeded(await session.call('release_files', input));
    });
}

/** Runs in a stock host. The tool `echo` does nothing but wait for one byte to come back from another process. */
function addEchoTool(ctx) {
  const cat = process.getBuiltinModule('node:child_process').spawn('cat');
  ctx.get('tools').register({
    name: 'echo',
    description: 'Echo',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
    execute: () =>
      new Promise((done) => cat.stdout.once('data', () => done('Back.')) && cat.stdin.write('.')),
  });
}

async function echoing(host) {
  await host.run(addEchoTool);
  const session = await host.session({ cwd: host.world.project().root });
  return () =>
    timed(host, async () => {
      succeeded(await session.call('echo'));
      succeeded(await session.call('echo'));
    });
}

async function commanding(host, project) {
  const session = await host.session({ cwd: project.root });
  const files = Array.from({ length: FILES_IN_PLAY }, (_, index) => `play-${host.name}/${index}.txt`);
  (await session.step(files.map((file) => write(file, 'work\n')))).forEach(succeeded);
  return () => timed(host, async () => succeeded(await session.bash('true')));
}

/** A host whose writer has the given failpoints, in a world of its own. */
async function hostWith(failpoints) {
  const own = new World();
  const options = {
    env: { SHOAL_FAILPOINTS: JSON.stringify(failpoints) },
    stdio: ['ignore', 'pipe', 'inherit'],
  };
  await once(own.spawn(process.env.SHOAL_TEST_FAILPOINT_WRITER, ['serve'], options).stdout, 'data');
  return own.host();
}

const world = new World();
try {
  console.log(`History, claims and commands\n${describeMachine(world.root)}`);
  const hosts = await Promise.all([
    world.host({ home: world.stockHome }),
    world.host(),
    hostWith([{ step: 'history', action: 'skip' }]),
    hostWith([]),
  ]);
  for (const host of hosts) await host.run(startClocks);
  const [stock, shoal, ...historyOffAndOn] = hosts;

  const rows = [];
  for (const [size, bytes] of Object.entries({ '10 KB': 1e4, '2 MB': 2e6 })) {
    for (const fresh of [false, true]) {
      const arms = await Promise.all(historyOffAndOn.map((host) => editing(host, bytes, { fresh })));
      const name = `${fresh ? 'first edit' : 'edit'} without and with history, ${size}`;
      rows.push(await compare(name, 'service', arms, { ...COUNTS, rounds: fresh ? 41 : COUNTS.rounds }));
    }
  }
  const claimArms = [await editing(stock, 1e4), await claiming(shoal)];
  rows.push(await compare("a stock 10 KB edit, and claim plus release (tools' own code)", 'body', claimArms));
  const floorArms = [await editing(stock, 1e4), await echoing(stock)];
  rows.push(
    await compare('floor: the same edit, and two calls that each only ping `cat`', 'body', floorArms),
  );

  const names = Array.from({ length: REPOSITORY_FILES }, (_, index) => `src/${index % 500}/${index}.txt`);
  const large = world.project(Object.fromEntries(names.map((name) => [name, 'text\n'])));
  for (const [size, project] of [
    ['a small', world.project()],
    ['a 50,000-file', large],
  ]) {
    const arms = [await commanding(stock, project), await commanding(shoal, project)];
    rows.push(await compare(`\`true\` in stock and Shoal, ${size} repository`, 'tool', arms));
  }
  console.log(`\n${markdown([['', 'Baseline, ms', 'Measured, ms', 'Added, ms', 'Ratio'], ...rows])}`);
} finally {
  await Promise.all([...World.open].map((each) => each.close()));
}
