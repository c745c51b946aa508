// What every benchmark shares. A subject is a file here whose name ends in `.bench.ts`.
import { execFileSync } from 'node:child_process';
import { cpus, loadavg } from 'node:os';
import { parseArgs } from 'node:util';

export function median(samples) {
  const sorted = samples.toSorted((left, right) => left - right);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Samples each arm once a round, so that all meet the same noise. The first `warmUp` rounds are not kept. */
export async function interleave(arms, { rounds, warmUp }) {
  const samples = arms.map(() => []);
  for (let round = 0; round < warmUp + rounds; round++) {
    for (let turn = 0; turn < arms.length; turn++) {
      const arm = (round + turn) % arms.length;
      const sample = await arms[arm](round);
      if (round >= warmUp) samples[arm].push(sample);
    }
  }
  return samples;
}

export function describeMachine(directory) {
  const run = (program, ...words) => execFileSync(program, words, { encoding: 'utf8' }).trim();
  const filesystem =
    process.platform === 'linux'
      ? run('findmnt', '--noheadings', '--first-only', '--output=FSTYPE,SOURCE', '--target', directory)
      : run('df', directory).split('\n')[1].split(' ')[0];
  return [
    `${cpus().length} x ${cpus()[0].model}, load ${loadavg()[0].toFixed(1)}`,
    `Filesystem: ${filesystem.replace(/\s+/g, ' on ')} (SHOAL_TEST_SCRATCH chooses another directory)`,
  ].join('\n');
}

/** Gives a test of whether a case's name matches `--case=REGEX`, and whether there is no such option. */
export function chosenCases() {
  const { values } = parseArgs({ options: { case: { type: 'string' } } });
  const pattern = new RegExp(values.case ?? '');
  return { isChosen: (name) => pattern.test(name), isWholeRun: values.case === undefined };
}
