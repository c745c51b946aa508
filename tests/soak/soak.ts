// `cargo xtask soak [MINUTES]`: real hosts and peers edit and mail while they and the writer are killed.
import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { World } from '../dsh/rig/world.ts';
import { Gauge, usage } from './gauge.ts';
import { Ledger } from './ledger.ts';
import { DshMember, PeerMember } from './members.ts';
import { Worker, emptyFile, pick, randomness, streamsIn } from './work.ts';

const HOSTS = 4;
const PEERS = 16;
/** All agents act at the start of a round, on one file, so that they collide. */
const ROUND_MS = 1000;
/** The chance in each round of a kill of each kind. Starting a host costs seconds of processor time. */
const KILLS = { host: 1 / 25, peer: 1 / 3, writer: 1 / 5 };
/** A kill resets what the gauges measure, so these are spared, as is the writer after this share of the run. */
const SPARED = ['dsh0', 'peer0', 'peer1', 'peer2', 'peer3'];
const WRITER_KILLED_UNTIL = 0.6;
const SAMPLES = 40;
/** The files grow all the while, and so does the log that dsh keeps in memory. */
const SLACK_MIB = { host: 32, peer: 2, writer: 2 };

const minutes = Number(process.argv[2]);
const seed = process.env.SHOAL_SEED ?? randomInt(2 ** 32);
const rounds = Math.ceil((minutes * 60_000) / ROUND_MS);
const named = (kind, count) => Array.from({ length: count }, (_, index) => `${kind}${index}`);
// With a file for each minute, none outgrows one read.
const files = named('shared', Math.ceil(minutes)).map((name) => `${name}.txt`);
const [hostNames, peerNames] = [named('dsh', HOSTS), named('peer', PEERS)];

const world = new World();
const project = world.project(
  Object.fromEntries(files.map((file) => [file, emptyFile([...hostNames, ...peerNames])])),
);
const hosts = hostNames.map((name) => new DshMember(world, project, name));
const peers = peerNames.map((name) => new PeerMember(world, project, name));
const members = [...hosts, ...peers];
const ledger = new Ledger();
const workers = members.map((member) => new Worker(member, ledger, randomness(`${seed} ${member.name}`)));
const kills = { host: 0, peer: 0, writer: 0 };
const gauges = [];
let began;

/** Calls `action` at the start of each round from `first` to before `end`, passing over any that it misses. */
async function eachRound(action, { first = 0, end = rounds, every = 1 } = {}) {
  const now = () => (performance.now() - began) / ROUND_MS;
  for (let round = first; round < end; round = Math.max(round + every, Math.ceil(now()))) {
    await setTimeout(Math.max(0, (round - now()) * ROUND_MS));
    await action(Math.floor(round));
  }
}

/** Waits until some way into the worker's next change, since an idle process has nothing to lose. */
async function midCall(worker, share) {
  const change = new Promise((resolve) => (worker.onChange = resolve));
  await Promise.race([change, setTimeout(3 * ROUND_MS)]);
  await setTimeout(share * worker.callMs);
}

function killMembers(kind, ofKind) {
  const random = randomness(`${seed} ${kind} kills`);
  const mortal = workers.filter(({ member }) => ofKind.includes(member) && !SPARED.includes(member.name));
  return eachRound(async () => {
    const [chance, worker, share] = [random(), pick(random, mortal), random()];
    if (chance >= KILLS[kind]) return;
    await midCall(worker, share);
    if (worker.member.killed) return;
    kills[kind] += 1;
    await worker.member.kill();
  });
}

async function writerPid() {
  return (await world.status(project)).writer.pid;
}

async function killThenWatchWriter() {
  const random = randomness(`${seed} writer kills`);
  const end = Math.floor(rounds * WRITER_KILLED_UNTIL);
  const maybeKill = async () => {
    const [chance, worker, share] = [random(), pick(random, workers), random()];
    if (chance >= KILLS.writer) return;
    const pid = await writerPid();
    await midCall(worker, share);
    kills.writer += 1;
    process.kill(pid, 'SIGKILL');
  };
  await eachRound(maybeKill, { end });
  await setTimeout(ROUND_MS);
  const pid = await writerPid();
  await watch('writer', SLACK_MIB.writer, () => usage(pid), end);
}

/** Samples late in a round, when most calls have ended. */
function watch(name, slackMiB, measure, first = 0) {
  const gauge = new Gauge(name, slackMiB);
  gauges.push(gauge);
  const every = Math.ceil((rounds - first) / SAMPLES);
  return eachRound(async () => gauge.samples.push(await measure()), { first: first + 0.9, every });
}

async function run() {
  for (const member of members) await member.start();
  const { sessions } = await world.status(project);
  for (const peer of peers) peer.id = sessions.find(({ title }) => title === peer.name).id;

  began = performance.now();
  const work = (worker) =>
    eachRound((round) => worker.survive(() => worker.round(files[round % files.length], members)));
  const spared = (ofKind) => ofKind.filter(({ name }) => SPARED.includes(name));
  await Promise.all([
    ...workers.map(work),
    killMembers('host', hosts),
    killMembers('peer', peers),
    killThenWatchWriter(),
    ...spared(hosts).map((host) => watch(host.name, SLACK_MIB.host, () => host.usage())),
    ...spared(peers).map((peer) => watch(peer.name, SLACK_MIB.peer, () => peer.usage())),
  ]);
}

/** Once the kills have stopped, every agent must be able to work, and every queue must empty. */
async function settle() {
  const faults = [];
  await Promise.all(workers.map((worker) => worker.survive(() => {})));
  for (const worker of workers) {
    await worker.member.call('release_files', {});
  }
  for (const worker of workers) {
    // The first may only be told how an earlier call ended.
    await worker.edit(files[0]);
    if ((await worker.edit(files[0])).outcome !== 'acknowledged') faults.push(`stuck: ${worker.member.name}`);
  }
  for (let step = 0; step < 20; step++) {
    const { sessions, held } = await world.status(project);
    const owed = members.filter(({ id }) => sessions.find((session) => session.id === id).waiting_mail > 0);
    if (owed.length === 0) return [...faults, ...held.map((hold) => `held: ${JSON.stringify(hold)}`)];
    await Promise.all(owed.map((member) => member.call('session_announce', { summary: `Step ${step}` })));
  }
  return [...faults, 'stuck: mail still waits'];
}

async function inspect() {
  const found = files.flatMap((file) => streamsIn(file, project.read(file)));
  for (const member of members) found.push([`mail:${member.name}`, await member.mail()]);
  await world.shoal(['stop']);
  const litter = readdirSync(project.root).filter((name) => name !== '.git' && !files.includes(name));
  const check = `import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute('PRAGMA integrity_check'))`;
  const database = join(world.stateDir, 'shoal.db');
  const integrity = execFileSync('python3', ['-c', check, database], { encoding: 'utf8' }).trim();
  const calls = [...ledger.calls.values()];
  const acknowledged = calls.filter(({ outcome }) => outcome === 'acknowledged');
  return [
    ...ledger.faults(found),
    ...gauges.flatMap((gauge) => gauge.faults()),
    ...litter.map((name) => `left in the checkout: ${name}`),
    ...(integrity === "('ok',)" ? [] : [`damaged: ${integrity}`]),
    ...(acknowledged.length * 2 > calls.length ? [] : ['proves little: most calls were not acknowledged']),
  ];
}

function report() {
  const calls = {};
  for (const { stream, outcome, cutShort } of ledger.calls.values()) {
    const row = (calls[stream.startsWith('mail:') ? 'sends' : 'edits and writes'] ??= {
      acknowledged: 0,
      refused: 0,
      unknown: 0,
      'cut short by a kill': 0,
    });
    row[outcome] += 1;
    if (cutShort) row['cut short by a kill'] += 1;
  }
  const refusals = {};
  for (const [code, count] of workers.flatMap((worker) => Object.entries(worker.refusals))) {
    refusals[code] = (refusals[code] ?? 0) + count;
  }
  const levels = (gauge) => {
    const memory = gauge.floors('memory').map((mebibytes) => mebibytes.toFixed(1));
    return [gauge.name, { MiB: memory.join(' to '), descriptors: gauge.floors('descriptors').join(' to ') }];
  };
  console.table(calls);
  console.table(Object.fromEntries(gauges.map(levels)));
  console.log('Kills:', kills);
  console.log('Refusals:', refusals);
  const repeats = peers.reduce((sum, peer) => sum + peer.repeats, 0);
  console.log(`Messages given again to a peer that was killed as it got them: ${repeats}`);
}

console.log(`${HOSTS} hosts and ${PEERS} peers for ${minutes} min, with SHOAL_SEED=${seed}`);
try {
  await run();
  const faults = [...(await settle()), ...(await inspect())];
  report();
  console.log(faults.length === 0 ? 'No faults.' : `${faults.length} faults:\n${faults.join('\n')}`);
  process.exitCode = faults.length === 0 ? 0 : 1;
} catch (error) {
  console.error(`${world.takeReport()}\n`, error);
  process.exitCode = 1;
} finally {
  // After an error, other agents are still at work, and must start no new process.
  for (const worker of workers) worker.survive = () => new Promise(() => {});
  await world.close();
  process.exit();
}
