// `cargo xtask demo`: the same contended edits in real dsh, without and with Shoal; then claims and mail.
import { contend } from '../dsh/rig/contention.ts';
import { progress, table } from '../dsh/rig/terminal.ts';
import { World } from '../dsh/rig/world.ts';
import { coordinate } from './coordination.ts';

const SESSIONS = 4;
const ROUNDS = 25;

async function run(world, label, home) {
  progress(label, 0, ROUNDS);
  const hosts = await Promise.all(Array.from({ length: SESSIONS }, () => world.host({ home })));
  const onRound = (round) => progress(label, round, ROUNDS);
  const counts = await contend({ world, hosts, bytes: 10_000, rounds: ROUNDS, onRound });
  await Promise.all(hosts.map((host) => host.shutdown()));
  return counts;
}

console.log(`
${SESSIONS} dsh processes share one file. In each of ${ROUNDS} rounds, every one of them edits its own line at the
same moment, and rereads and retries if it is refused. dsh is real and the model is a script.
Everything happens in a scratch directory.
`);

const world = new World();
try {
  const stock = await run(world, 'Without Shoal', world.stockHome);
  const shoal = await run(world, 'With Shoal   ', world.home);
  const rows = [
    ['', 'without Shoal', 'with Shoal'],
    ['Edits reported as successful', stock.acknowledged, shoal.acknowledged],
    ['Of those, missing from the file', stock.lost, shoal.lost],
    ['Extra model steps spent on retries', stock.extraSteps, shoal.extraSteps],
  ];
  console.log(`\n${table(rows)}\n`);
  console.log('Editing at the same moment is the worst case; the counts without Shoal vary from run to run.');
  if (!shoal.exact) throw new Error('with Shoal, the file is not what the edits should have made of it');

  console.log(
    '\nClaims and mail, between two dsh processes. The indented text is what their models are given.\n',
  );
  await coordinate(world);
} finally {
  await world.close();
}
