// Durable sends: the `shoal` command beside hcom's, and open connections beside bare SQLite.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { markdown } from '../dsh/rig/terminal.ts';
import { World } from '../dsh/rig/world.ts';
import { describeMachine, median } from './measure.ts';

const { SHOAL_TEST_HCOM: HCOM, SHOAL_TEST_MEASURER: MEASURER, SHOAL_BENCH_SENDS: SENDS = '25' } = process.env;
assert.ok(HCOM && MEASURER, 'run this through `cargo xtask bench`, which fetches hcom');

// hcom can relay mail and check for updates. Both are switched off, and it has no network besides.
const WITHOUT_NETWORK = ['--unshare-net', '--die-with-parent', '--dev-bind', '/', '/'];

/** A sample has Shoal's figure, the baseline's, and perhaps a floor's. */
function row(name, samples, digits, arm = 0) {
  const [measured, base] = [arm, 1].map((column) => median(samples.map((sample) => sample[column])));
  return [name, base.toFixed(digits), measured.toFixed(digits), `${(measured / base).toFixed(2)}x`];
}

const world = new World();
try {
  console.log(`Mail\n${describeMachine(world.root)}`);
  const project = world.project();
  await world.status(project);
  mkdirSync(world.path('hcom/.tmp/flags'), { recursive: true });
  writeFileSync(world.path('hcom/.tmp/flags/update_check'), '');

  const measurer = world.spawn('bwrap', [...WITHOUT_NETWORK, MEASURER, world.shoalCommand, HCOM, SENDS], {
    cwd: project.root,
    env: { HCOM_DIR: world.path('hcom'), HCOM_RELAY_ENABLED: '0' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const [output, [code]] = await Promise.all([text(measurer.stdout), once(measurer, 'close')]);
  assert.equal(code, 0, 'the measuring program failed');
  const { alone, together, open } = JSON.parse(output);

  const rows = [
    ['', 'Baseline', 'Measured', 'Ratio'],
    row('One send as a whole process, beside hcom 0.7.31, ms', alone, 2),
    row('Floor: `shoal --version`, ms', alone, 2, 2),
    row('8 such senders, beside hcom, a second', together, 0),
    row('8 open connections, beside bare SQLite*, a second', open, 0),
    row("Floor: bare SQLite writing a send's rows, a second", open, 0, 2),
  ];
  console.log(`\n${markdown(rows)}`);
  console.log(
    '\n* One thread that inserts 8 rows into one table with no index, and flushes each such commit.',
  );
} finally {
  await world.close();
}
