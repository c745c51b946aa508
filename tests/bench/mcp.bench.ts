// `shoal mcp`: its start-up and memory, how soon a client hears of a result, and what reading one costs.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { eventually, succeeded } from '../dsh/rig/assertions.ts';
import { Delegator } from '../dsh/rig/mcp.ts';
import { table } from '../dsh/rig/terminal.ts';
import { sourceText } from '../dsh/rig/text.ts';
import { World } from '../dsh/rig/world.ts';
import { startClocks, timed } from './clocks.ts';
import { describeMachine, interleave, median } from './measure.ts';

const rounds = Number(process.env.SHOAL_BENCH_ROUNDS ?? 41);
const COUNTS = { rounds, warmUp: Math.ceil(rounds / 5) };
const LONG_LOG_EVENTS = 10_000;

const INITIALIZE = {
  jsonrpc: '2.0',
  id: 1,
  method: 'initialize',
  params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'bench', version: '1' } },
};

async function duration(act) {
  const start = performance.now();
  await act();
  return performance.now() - start;
}

/** From the start of the process to its first line of output, which must match. */
async function firstLine(world, project, words, expected, input = '') {
  const start = performance.now();
  const child = world.spawn(world.shoalCommand, words, {
    cwd: project.root,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const closed = once(child, 'close');
  child.stdin.write(input);
  const [line] = await Promise.race([once(createInterface({ input: child.stdout }), 'line'), closed]);
  const elapsed = performance.now() - start;
  if (!expected.test(line)) throw new Error(`shoal ${words.join(' ')} gave ${line}`);
  child.stdin.end();
  await closed;
  return elapsed;
}

async function startUp(host, client, project) {
  const { world } = host;
  const recipient = await host.session({ cwd: project.root });
  const initialize = (words) => () =>
    firstLine(world, project, words, /serverInfo/, `${JSON.stringify(INITIALIZE)}\n`);
  const send = () => firstLine(world, project, ['send', recipient.id, 'Hello.'], /\D/);
  const arms = [send, initialize(client.record.mcp.args), initialize(['mcp', '--peer'])];
  const [sent, delegator, peer] = (await interleave(arms, COUNTS)).map(median);
  return [
    ['a delegator answers initialize', delegator, 'shoal send', sent],
    ['a peer answers initialize', peer, 'shoal send', sent],
  ];
}

/** Both processes read the machine's one monotonic clock. */
async function notification(host, stock, client) {
  await host.run((ctx) => {
    const stamp = (_, { type }) =>
      void (type === 'turn/end' && (globalThis.endedAt = String(process.hrtime.bigint())));
    ctx.on('session/event', stamp, { prepend: true });
  });
  const hear = async () => {
    const { task, session } = await client.running(host);
    const heard = client.wait(task).then(() => process.hrtime.bigint());
    await client.ok('dsh_health');
    await session.endTurn();
    return Number((await heard) - BigInt(await host.run(() => globalThis.endedAt))) / 1e6;
  };

  await stock.run(startClocks);
  const project = host.world.project({ 'module.js': sourceText(1e4, 'export const LIMIT = 0;\n') });
  const editor = await stock.session({ cwd: project.root });
  await editor.read('module.js');
  const edit = async (round) => {
    const raise = () =>
      editor.edit('module.js', `LIMIT = ${round};`, `LIMIT = ${round + 1};`).then(succeeded);
    return (await timed(stock, raise)).tool;
  };
  const [heard, edited] = (await interleave([hear, edit], COUNTS)).map(median);
  return ["from a turn's end to its waiting client", heard, 'a stock edit call, 10 KB', edited];
}

async function reading(host, client) {
  const finished = async (extraEvents) => {
    const { task, session } = await client.running(host);
    const lengthen = (ctx, id, count) => {
      const { session: log } = ctx.get('agents').get(id);
      for (let event = 0; event < count; event++) log.append('approval/policy', { policy: 'ask' });
    };
    await host.run(lengthen, session.id, extraEvents);
    await session.endTurn(sourceText(2_000, ''));
    return client.wait(task);
  };
  const tasks = [await finished(0), await finished(LONG_LOG_EVENTS)];
  const read =
    ({ runId }) =>
    () =>
      duration(() => client.mcp.callTool({ name: 'dsh_get_task', arguments: { runId } }));
  const [short, long] = (await interleave(tasks.map(read), COUNTS)).map(median);
  const [few, many] = tasks.map(({ lastSeq }) => lastSeq + 1);
  return [`reading a result, ${many} events`, long, `the same, ${few} events`, short];
}

const world = new World();
try {
  console.log(`MCP\n${describeMachine(world.root)}\n`);
  const [host, stock] = await Promise.all([
    world.host({ profile: 'web' }),
    world.host({ home: world.stockHome }),
  ]);
  const project = world.project();
  const client = await Delegator.add(world, project);
  await eventually('the host takes tasks', async () => (await client.ok('dsh_health')).desktopPid);

  const results = [
    ...(await startUp(host, client, project)),
    await notification(host, stock, client),
    await reading(host, client),
  ];
  const rows = results.map(([name, ms, baseline, baselineMs]) => [
    name,
    ms.toFixed(2),
    baseline,
    baselineMs.toFixed(2),
    `${(ms / baselineMs).toFixed(2)}x`,
  ]);
  console.log(table([['median', 'ms', 'baseline', 'ms', 'ratio'], ...rows]));
  const residentKiB = Number(execFileSync('ps', ['-o', 'rss=', '-p', String(client.transport.pid)]));
  console.log(`\nThe delegator, idle after all of that: ${(residentKiB / 1024).toFixed(1)} MiB resident`);
} finally {
  await world.close();
}
