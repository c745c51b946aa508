// The soak's checks can fail. The soak itself is `cargo xtask soak`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Gauge } from '../soak/gauge.ts';
import { Ledger } from '../soak/ledger.ts';
import { streamsIn } from '../soak/work.ts';

test('the soak names a token that is lost, doubled, reordered, refused or astray', () => {
  const ledger = new Ledger();
  const begin = (token) => ledger.begin('f:a', token);
  ledger.end(begin('first'), 'acknowledged');
  for (const call of ['left', 'right'].map(begin)) ledger.end(call, 'acknowledged');
  ledger.end(begin('no'), 'refused');
  begin('maybe');
  const faults = (words) => {
    const text = `${words.replaceAll(' ', '\n').replace('|', '<end of a>')}\n`;
    return ledger.faults(streamsIn('f', text)).map((fault) => fault.split(' in ')[0]);
  };

  assert.deepEqual(faults('first left right |'), []);
  assert.deepEqual(faults('first right left maybe |'), []);
  assert.deepEqual(faults('first right |'), ['lost: left']);
  assert.deepEqual(faults('first left right maybe maybe |'), ['doubled: maybe']);
  assert.deepEqual(faults('left first right |'), ['reordered: first after left']);
  assert.deepEqual(faults('first left right no |'), ['refused, yet there: no']);
  assert.deepEqual(faults('first left | right'), ['stray: right', 'lost: right']);
});

test('the soak tells a leak from a warm-up and from work in progress', () => {
  const faults = (memory, descriptors) => {
    const gauge = new Gauge('it', 2);
    gauge.samples = memory.map((_, at) => ({ memory: memory[at], descriptors: descriptors[at] }));
    return gauge.faults();
  };
  const [flat, rising] = [
    [1, 9, 10, 30, 10, 10, 40, 10],
    [10, 20, 30, 40, 50, 60, 70, 80],
  ];
  assert.deepEqual(faults(flat, flat), []);
  assert.deepEqual(faults(rising, flat), ['grew: memory of it, from 30 to 70']);
  assert.deepEqual(faults(flat, rising), ['grew: descriptors of it, from 30 to 70']);
  assert.deepEqual(faults([], []), ['too few samples: it']);
});
