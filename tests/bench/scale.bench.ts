// Every tool and command on a store of 100,000 messages and changes, and on one of 1,000,000.
// tests/src/past.rs describes what the stores hold.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { statSync, writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { eventually, succeeded } from '../dsh/rig/assertions.ts';
import { Agent, Delegator, MODEL, approval, escalate, message, person } from '../dsh/rig/mcp.ts';
import { markdown } from '../dsh/rig/terminal.ts';
import { World } from '../dsh/rig/world.ts';
import { startClocks, timed } from './clocks.ts';
import { describeMachine, interleave, median } from './measure.ts';

const SIZES = [100_000, 1_000_000];
const PROJECTS = ['crowded', 'quiet'];
const COUNTS = { rounds: Number(process.env.SHOAL_BENCH_ROUNDS ?? 11), warmUp: 2 };
const FEW = { rounds: 5, warmUp: 1 };

/** Pruning ends by giving room back. It is over when the database has stayed smaller for this long. */
const SHRUNK_MS = 500;

async function measurer(world, words, cwd) {
  const child = world.spawn(process.env.SHOAL_TEST_MEASURER, words, {
    cwd,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  assert.equal(code, 0, `${words.join(' ')} failed`);
  return Number(output);
}

const command = ({ world, project }, ...words) =>
  measurer(world, ['time', world.shoalCommand, ...words], project.root);

async function duration(act) {
  const start = performance.now();
  await act();
  return performance.now() - start;
}

const databaseBytes = (world) => statSync(world.path('state/shoal.db')).size;

/** The default limit would have most of the larger store pruned. */
const keepFor = (world, days) =>
  writeFileSync(
    world.path('state/config.toml'),
    `history_limit_bytes = ${2 ** 36}\nhistory_days = ${days}\n`,
  );

/** Gives a place for each project: where a group of measurements runs. */
async function fill(rows) {
  const world = new World();
  const places = PROJECTS.map((name) => ({ world, name, project: world.project() }));
  const workspaces = [];
  for (const { project } of places) workspaces.push(JSON.stringify((await world.status(project)).workspace));
  await world.shoal(['stop']);
  await measurer(world, ['fill', String(rows), ...workspaces]);
  keepFor(world, 14);
  return places;
}

async function connect(places) {
  const [{ world }] = places;
  const host = await world.host();
  await host.run(startClocks);
  await eventually('the host takes tasks', async () => (await world.shoal(['client', 'catalog'])).code === 0);
  const grants = places.flatMap(({ project }) => ['--workspace', project.root]);
  await person(
    world,
    'client',
    'edit',
    'editor',
    ...grants,
    '--preset=standard',
    `--model=${MODEL}`,
    '--relay-approvals',
  );
  const client = await new Delegator(world).as(await person(world, 'client', 'rotate', 'editor'));
  const { workspaces } = await client.ok('dsh_catalog');
  for (const [index, place] of places.entries()) {
    const session = await host.session({ cwd: place.project.root, id: `${place.name}-busy` });
    Object.assign(place, { host, session, client, workspaceId: workspaces[index].workspaceId });
  }
}

async function startUp(place) {
  return {
    '`shoal stop`': await command(place, 'stop'),
    '`shoal status`, starting the writer': await command(place, 'status'),
  };
}

async function tools({ host, session, project, name }, round) {
  const spent = {};
  const call = async (label, input) => {
    let result;
    const act = async () => succeeded((result = await session.call(label.split(',')[0], input)));
    spent[label.replace(/^\w+/, '`$&`')] = (await timed(host, act)).body;
    return result.text;
  };
  const [file, scratch, mail] = ['src/busy.js', `scratch-${round}`, { text: 'Hello.', wake: false }];
  await call('read', { file_path: file });
  await call('edit', {
    file_path: file,
    old_string: 'export const',
    new_string: `/* ${round} */ export const`,
  });
  await call('write', { file_path: file, content: `${project.read(file)}// Round ${round}\n` });
  await call('claim_files', { paths: [file] });
  await call('release_files', { paths: [file] });
  await call('write, a new file', { file_path: scratch, content: 'text\n' });
  await call('apply_file_change, delete', { operation: 'delete', path: scratch });
  await call('apply_file_change, restore', { operation: 'restore', path: scratch });
  await session.read(scratch);
  await call('apply_file_change, rename', {
    operation: 'rename',
    path: scratch,
    target_path: `${scratch}.txt`,
  });
  await call('bash', { description: 'Do nothing', command: 'true' });
  await call('session_list', {});
  await call('session_list, offline too', { include_offline: true });
  await call('session_announce', { summary: `Round ${round}` });
  await call('session_send, by id', { to: `${name}-5`, ...mail });
  await call('session_send, by title', { to: 'task 5', ...mail });
  await session.call('session_send', { to: 'cli', ...mail });
  const [id] = /m\d+-\w{4}/.exec(await call('session_messages', {}));
  await call('session_messages, acknowledge', { message_id: id, action: 'acknowledge' });
  await call('session_wait', { seconds: 0 });

  const misaddressed = async () =>
    assert.ok((await session.call('session_send', { to: 'tsak 5', ...mail })).isError);
  const snapshot = async (ctx, sessionId) => {
    const start = performance.now();
    await ctx.get('shoal').snapshot({ sessionId });
    return performance.now() - start;
  };
  return {
    ...spent,
    '`session_send`, to an unknown name': (await timed(host, misaddressed)).body,
    '`ctx.shoal.snapshot`': await host.run(snapshot, session.id),
  };
}

async function commands(place, round) {
  const { world, project, name } = place;
  const spent = {};
  const values = { BUSY: `${name}-busy`, CHATTY: `${name}-chatty`, OLD: `${name}-3`, OTHER: `${name}-5` };
  const run = async (line) => {
    spent[`\`shoal ${line}\``] = await command(place, ...line.split(' ').map((word) => values[word] ?? word));
  };
  for (const line of [
    'status',
    'log',
    'log .',
    'log src/area-0',
    'log src/busy.js',
    'log first.js',
    'log --session BUSY',
    'log --session OLD',
    'log src --session CHATTY',
    'diff',
    'diff --session OLD',
    'diff --session CHATTY',
    'undo --session OLD',
    'restore src/area-0/file-3.js',
    'release src',
    'release --session OLD',
    'recover',
    'send OTHER Hello. --no-wake',
    'inbox',
    'inbox --all',
    'grant',
    'grant OLD OTHER',
    'client list',
    'client edit editor --label=Editor',
    'task list',
    'task log',
    'task takeover OLD',
    'task release OLD',
  ]) {
    await run(line);
  }
  const [{ id }] = JSON.parse((await world.shoal(['grant', '--json'], { cwd: project.root })).stdout);
  Object.assign(values, { GRANT: String(id), FILE: `scratch-${round}.txt` });
  await run('revoke GRANT');
  await run('forget FILE');
  project.write('src/busy.js', '// Overwritten.\n');
  await run('restore src/busy.js');
  return spent;
}

async function sweep(place) {
  return { '`shoal restore .`': await command(place, 'restore', '.') };
}

async function delegation({ host, client, workspaceId, name }) {
  const spent = {};
  const call = async (tool, input) => {
    let value;
    spent[`\`${tool}\``] = await duration(async () => (value = await client.ok(tool, input)));
    return value;
  };
  await call('dsh_health');
  await call('dsh_catalog');
  await call('dsh_list_sessions');
  await call('dsh_get_task', { runId: `run-${name}-3` });
  await call('dsh_wait_task', { runId: `run-${name}-3` });
  const task = await call('dsh_start_task', await client.request({ workspaceId }));
  const ran = escalate(await client.sessionOf(host, task), 'true');
  await client.reaches(task, 'waiting_approval');
  const { requests } = await call('dsh_list_interactions', { runId: task.runId });
  await call('dsh_respond_interaction', approval(task, requests[0]));
  await ran;
  await call('dsh_send_message', message(task));
  await call('dsh_cancel_task', { runId: task.runId });
  await client.reaches(task, 'cancelled');
  return spent;
}

/** One row for each thing that the group times. */
async function compare(stores, group, counts = COUNTS) {
  const places = PROJECTS.flatMap((_, project) => stores.map((store) => store[project]));
  const samples = await interleave(
    places.map((place) => (round) => group(place, round)),
    counts,
  );
  return Object.keys(samples[0][0]).map((label) => {
    const [small, large, quietSmall, quietLarge] = samples.map((arm) =>
      median(arm.map((spent) => spent[label])),
    );
    const ratios = [large / small, quietLarge / quietSmall].map((ratio) => `${ratio.toFixed(2)}x`);
    return [label, small.toFixed(2), large.toFixed(2), ...ratios];
  });
}

/** Times one call after another while the oldest tenth of the store is pruned. */
async function pruning([{ world, project }]) {
  await Promise.all([
    ...world.hosts.map((host) => host.kill()),
    ...world.closers.splice(0).map((close) => close()),
  ]);
  await world.shoal(['stop']);
  keepFor(world, 9);
  const [full, start, calls] = [databaseBytes(world), performance.now(), []];
  const peer = await new Agent(world).overStdio(['mcp', '--peer'], {
    cwd: project.root,
    env: { SHOAL_HOME: world.stateDir },
  });
  await peer.call('session_list');
  let [least, shrunkAt] = [full, Infinity];
  while (performance.now() < shrunkAt + SHRUNK_MS) {
    calls.push(
      await duration(async () => succeeded(await peer.call('session_announce', { summary: 'Busy' }))),
    );
    const bytes = databaseBytes(world);
    if (bytes < least) [least, shrunkAt] = [bytes, performance.now()];
  }
  calls.sort((left, right) => left - right);
  const times = [median(calls), calls[Math.floor(calls.length * 0.99)], calls.at(-1)];
  return [((shrunkAt - start) / 1000).toFixed(1), ...times.map((ms) => ms.toFixed(1))];
}

try {
  const stores = await Promise.all(SIZES.map(fill));
  console.log(`Scale\n${describeMachine(stores[0][0].world.root)}\n`);
  const upkeep = [];
  for (const [index, [place]] of stores.entries()) {
    const upgradeMs = await command(place, 'status');
    upkeep.push([
      SIZES[index].toLocaleString('en'),
      (databaseBytes(place.world) / 1e6).toFixed(0),
      (upgradeMs / 1000).toFixed(1),
    ]);
  }
  const rows = await compare(stores, startUp);
  await Promise.all(stores.map(connect));
  for (const [group, counts] of [[tools], [commands], [sweep, FEW], [delegation]]) {
    rows.push(...(await compare(stores, group, counts)));
  }
  console.log(markdown([['', '100,000, ms', '1,000,000, ms', 'Ratio', 'Ratio in a quiet project'], ...rows]));

  for (const [index, store] of stores.entries()) upkeep[index].push(...(await pruning(store)));
  const heading = [
    'Rows',
    'MB',
    'Upgrade from 0.1.0, s',
    'Pruning a tenth, s',
    'A call meanwhile, ms',
    '99th percentile',
    'Longest',
  ];
  console.log(`\n${markdown([heading, ...upkeep])}`);
} finally {
  await Promise.all([...World.open].map((world) => world.close()));
}
