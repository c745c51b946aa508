// The file tools in real dsh. A stock host and one with Shoal get the same tool calls, in turn.
import { succeeded } from '../dsh/rig/assertions.ts';
import { progress, table } from '../dsh/rig/terminal.ts';
import { sourceText } from '../dsh/rig/text.ts';
import { World } from '../dsh/rig/world.ts';
import { startClocks, timed } from './clocks.ts';
import { describeMachine, interleave, median } from './measure.ts';

const SIZES = { '1 KB': 1e3, '10 KB': 1e4, '2 MB': 2e6, '20 MB': 2e7 };
const CLOCKS = {
  service: 'In the file service (ctx.fs.editText or writeText)',
  tool: 'The whole tool call',
  step: 'The whole model step',
};

const header = (count) => `// Saved ${count} times.\n`;
const limit = (count) => `export const LIMIT = ${count};`;

const look = ({ session, file, window }) => session.read(file, window);
const raiseLimit = ({ session, file }, round) => session.edit(file, limit(round), limit(round + 1));

// `prepare` is not timed and `act` is.
const CASES = [
  { name: 'edit after a read', sizes: Object.keys(SIZES), prepare: look, act: raiseLimit },
  { name: 'edit after an edit', sizes: ['10 KB', '2 MB'], act: raiseLimit },
  {
    name: 'first edit of a file',
    sizes: ['10 KB', '2 MB'],
    prepare({ project, session, file, content, window }, round) {
      project.write(`${round}-${file}`, content);
      return session.read(`${round}-${file}`, window);
    },
    act: ({ session, file }, round) => session.edit(`${round}-${file}`, limit(0), limit(1)),
  },
  {
    name: 'edit after an outside change*',
    sizes: ['10 KB', '2 MB'],
    prepare: ({ project, file }, round) => project.replace(file, header(round), header(round + 1)),
    async act(arm, round) {
      const result = await raiseLimit(arm, round);
      if (!result.isError) return result;
      await look(arm);
      return raiseLimit(arm, round);
    },
  },
  {
    name: 'write',
    sizes: ['10 KB'],
    act: ({ session, file, content }, round) =>
      session.write(file, content.replace(limit(0), limit(round + 1))),
  },
  {
    name: 'write a new file',
    sizes: ['10 KB'],
    act: ({ session, file, content }, round) => session.write(`${round}-${file}`, content),
  },
  { name: 'read', sizes: ['10 KB', '2 MB', '20 MB'], act: look },
];

async function openArm(host, project, { prepare, act }, bytes) {
  const content = header(0) + sourceText(bytes, `${limit(0)}\n`);
  const file = `${host.name}.js`;
  project.write(file, content);
  // A model reads a small file whole, and a large one around the place that it means to change.
  const line = content.split('\n').indexOf(limit(0)) + 1;
  const window = bytes < 50_000 ? {} : { offset: line - 50, limit: 100 };
  const arm = { session: await host.session({ cwd: project.root }), project, file, content, window };
  succeeded(await look(arm));

  return async (round) => {
    await prepare?.(arm, round);
    return timed(host, async () => succeeded(await act(arm, round)));
  };
}

function report(results, clock) {
  const rows = results
    .map(({ name, samples }) => [name, ...samples.map((arm) => median(arm.map((sample) => sample[clock])))])
    .filter(([, stock]) => stock > 0)
    .map(([name, stock, shoal]) => [
      name,
      stock.toFixed(2),
      shoal.toFixed(2),
      `${(shoal / stock).toFixed(2)}x`,
    ]);
  return `${CLOCKS[clock]}\n${table([['median, ms', 'stock', 'Shoal', 'ratio'], ...rows])}`;
}

const world = new World();
try {
  console.log(`File tools\n${describeMachine(world.root)}`);
  const hosts = await Promise.all([world.host({ home: world.stockHome }), world.host()]);
  for (const host of hosts) await host.run(startClocks);

  const runs = CASES.flatMap((subject) => subject.sizes.map((size) => ({ subject, size })));
  const results = [];
  progress('Measuring', 0, runs.length);
  for (const { subject, size } of runs) {
    // One directory for both, since what a new file costs depends on where it is made.
    const project = world.project();
    const arms = await Promise.all(hosts.map((host) => openArm(host, project, subject, SIZES[size])));
    const counts = size === '20 MB' ? { rounds: 9, warmUp: 2 } : { rounds: 41, warmUp: 10 };
    results.push({ name: `${subject.name}, ${size}`, samples: await interleave(arms, counts) });
    progress('Measuring', results.length, runs.length);
  }

  for (const clock of Object.keys(CLOCKS)) console.log(`\n${report(results, clock)}`);
  console.log(
    '\n* Shoal merges. Stock refuses, so its time is that of the refusal, a reread and a second edit.',
  );
} finally {
  await world.close();
}
