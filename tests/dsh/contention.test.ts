import assert from 'node:assert/strict';
import { contend, shared, test } from './rig/index.ts';

const fourHosts = shared((world) => Promise.all(Array.from({ length: 4 }, () => world.host())));

async function everyEditLands(bytes) {
  const hosts = await fourHosts();
  const counts = await contend({ world: hosts[0].world, hosts, bytes, rounds: 100 });
  assert.deepEqual(counts, { acknowledged: 400, lost: 0, extraSteps: 0, exact: true });
}

test('four processes edit adjacent lines of a 10 KB file with no loss and no retry', () =>
  everyEditLands(10_000));

test('four processes edit adjacent lines of a 2 MB file with no loss and no retry', () =>
  everyEditLands(2_000_000));
