// The longest time for which a file tool keeps a host's event loop from turning, on the largest and worst files.
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { succeeded } from '../dsh/rig/assertions.ts';
import { markdown, progress } from '../dsh/rig/terminal.ts';
import { World } from '../dsh/rig/world.ts';
import { chosenCases, describeMachine } from './measure.ts';
import { joinedSource } from './sources.ts';
import { STAND_IN_CONTENT, acceptStandIns, standIn } from './stand-in.ts';

/** Just under the limits on a file's size, and on the lines that are compared. */
const BYTES = (64 << 20) - 4096;
const LINES_MAX = 999_000;
/** About the most that one diff aligns, and then searches for moves. */
const ALIGNED = { count: 240_000, bytes: 15_000_000 };
/** For what a call leaves to be done after its result. */
const DRAIN_MS = 200;

const fill = (unit) => unit.repeat(Math.floor(BYTES / unit.length));
const lines = (count, line, bytes = BYTES) => {
  const width = Math.floor(bytes / count) - 1;
  return Array.from({ length: count }, (_, at) => `${String(line(at)).padEnd(width, '.')}\n`).join('');
};
const shuffled = (version, count, bytes) =>
  lines(count, (at) => (at * [1, 104_729, 15_485_863][version]) % count, bytes);
const noise = (at, version) => createHash('md5').update(`${at} ${version}`).digest()[0];

/** Each gives one of three versions of a file's body. */
const SHAPES = {
  'real source': (version) => `${joinedSource(BYTES >> 1).repeat(2)}last ${version}\n`,
  'one line': (version) => fill('abc'[version]),
  'empty lines': (version) => fill('\n').slice(version),
  'empty CRLF lines': (version) => fill('\r\n').slice(2 * version),
  'a million shuffled lines': (version) => shuffled(version, LINES_MAX),
  '240,000 shuffled lines': (version) =>
    shuffled(version, ALIGNED.count, ALIGNED.bytes) + lines(ALIGNED.count, () => '', BYTES - ALIGNED.bytes),
  'a million lines of four kinds': (version) => lines(LINES_MAX, (at) => noise(at >> 6, version) % 4),
};

const FILE = 'large.txt';

/** Runs in the host. */
function watchLoop() {
  let last = performance.now();
  globalThis.longestBlock = 0;
  setInterval(() => {
    globalThis.longestBlock = Math.max(globalThis.longestBlock, performance.now() - last);
    last = performance.now();
  }, 1).unref();
}

async function takeLongestBlock() {
  await new Promise((resolve) => setTimeout(resolve, 2));
  const longest = globalThis.longestBlock;
  globalThis.longestBlock = 0;
  return longest;
}

/** Gives the longest block in each kind of call. A call after another's change may end in a conflict or a reread. */
async function measure(world, body) {
  const project = world.project();
  const host = await world.host();
  await acceptStandIns(host);
  await host.run(watchLoop);
  const session = await host.session({ cwd: project.root });
  const longest = {};
  const during = async (column, call) => {
    await host.run(takeLongestBlock);
    const result = await call();
    await sleep(DRAIN_MS);
    longest[column] = Math.max(longest[column] ?? 0, await host.run(takeLongestBlock));
    if (!/^Error: (VERSION_CONFLICT|READ_REQUIRED)/.test(result.text) || !column.includes('after'))
      succeeded(result);
  };
  const texts = [0, 1, 2].map((version) => {
    const middle = body(version);
    const ending = middle.endsWith('\r\n') ? '\r\n' : '\n';
    return Buffer.from(['first 0', 'second', `version ${version}`, middle].join(ending));
  });
  const write = async (column, version) => {
    project.write('source', texts[version]);
    await standIn(host, project.path('source'));
    await during(column, () => session.write(FILE, STAND_IN_CONTENT));
  };
  const read = (column) => during(column, () => session.read(FILE, { limit: 1 }));
  const edit = (column) => during(column, () => session.edit(FILE, 'first 0\n', 'first 1\n'));

  await write('Write', 0);
  await read('Read');
  await edit('Edit');
  await write('Write', 1);
  project.write(FILE, texts[2]);
  await write('Write after a change', 0);
  project.write(FILE, texts[0]);
  await read('Read after a change');
  project.write(FILE, texts[1]);
  await edit('Edit after a change');
  await host.kill();
  return longest;
}

const world = new World();
try {
  console.log(
    `The longest block of the event loop, in ms, on files of 64 MiB\n${describeMachine(world.root)}`,
  );
  const shapes = Object.keys(SHAPES).filter(chosenCases().isChosen);
  const results = [];
  progress('Measuring', 0, shapes.length);
  for (const shape of shapes) {
    results.push(await measure(world, SHAPES[shape]));
    progress('Measuring', results.length, shapes.length);
  }
  const rows = results.map((longest, at) => [shapes[at], ...Object.values(longest).map(Math.round)]);
  console.log(`\n${markdown([['', ...Object.keys(results[0] ?? {})], ...rows])}`);
} finally {
  await world.close();
}
