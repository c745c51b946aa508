// A writer and outside agents that the kernel ends if they take more memory or processor time than they should.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent } from './mcp.ts';

/** The component's memory is reserved from the start, and so counts against a cap although it is not used. */
const RESERVED_MIB = 256;

const capped = ({ mebibytes, seconds }, ...command) => [
  '-c',
  `ulimit -d ${mebibytes << 10} && ulimit -t ${seconds} && exec "$@"`,
  'sh',
  ...command,
];

/** Starts the writer, and gives its process. A client would replace one that died, so test `isAlive` last. */
export async function cappedWriter(world, cap, settings = '') {
  mkdirSync(world.stateDir, { mode: 0o700 });
  writeFileSync(join(world.stateDir, 'config.toml'), settings);
  const words = capped(cap, `${world.shoalCommand}-writer`, 'serve');
  const writer = world.spawn('/bin/sh', words, { stdio: ['ignore', 'pipe', 'inherit'] });
  assert.match(String(await once(writer.stdout, 'data')), /listening/);
  return writer;
}

export const isAlive = ({ exitCode, signalCode }) => exitCode === null && signalCode === null;

/** The words for `/bin/sh` that run `shoal` under a cap. */
export const cappedShoal = (world, { mebibytes, seconds }, ...words) =>
  capped({ mebibytes: mebibytes + RESERVED_MIB, seconds }, world.shoalCommand, ...words);

export function cappedPeer(world, project, cap, name = 'Peer') {
  const options = { command: '/bin/sh', cwd: project.root, env: { SHOAL_HOME: world.stateDir } };
  return new Agent(world).overStdio(cappedShoal(world, cap, 'mcp', '--peer', '--name', name), options);
}
