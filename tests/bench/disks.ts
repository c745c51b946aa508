// Worlds on different kinds of disk. Each opener gives a world, or throws `Unavailable` with the reason.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SCRATCH, World } from '../dsh/rig/world.ts';

export const SLOW_FLUSH_MS = 5;

export class Unavailable extends Error {}

function run(program, ...words) {
  const { status, error, stderr } = spawnSync(program, words, { encoding: 'utf8' });
  if (status !== 0) throw new Unavailable(error?.message ?? stderr.trim());
}

/** The checkout, the state directory and dsh's logs are all on ext4 with its default journal, in a loop image. */
class JournaledWorld extends World {
  #holder;

  static mount() {
    const holder = mkdtempSync(join(SCRATCH, 'shoal-'));
    const [image, mountPoint] = [join(holder, 'image'), join(holder, 'disk')];
    try {
      mkdirSync(mountPoint);
      run('truncate', '--size=4G', image);
      run('mkfs.ext4', '-q', '-E', 'lazy_itable_init=0,lazy_journal_init=0', image);
      run('mount', '-o', 'loop', image, mountPoint);
    } catch (error) {
      rmSync(holder, { recursive: true });
      throw error;
    }
    const world = new JournaledWorld(mkdtempSync(join(mountPoint, 'shoal-')));
    world.#holder = holder;
    return world;
  }

  async close() {
    if (!World.open.has(this)) return;
    await super.close();
    run('umount', '--lazy', join(this.#holder, 'disk'));
    rmSync(this.#holder, { recursive: true });
  }
}

/**
 * Each `fsync` and `fdatasync` of the hosts and the writer returns late. Flushes in different threads overlap, as on
 * a disk that joins them. strace stops at no other call, and a preloaded library would miss the writer's raw calls.
 */
async function openSlowWorld() {
  const delaying = [
    '--follow-forks',
    '--seccomp-bpf',
    '--output=/dev/null',
    '--trace=fsync,fdatasync',
    `--inject=fsync,fdatasync:delay_exit=${SLOW_FLUSH_MS}ms`,
  ];
  run('strace', ...delaying, 'true');
  const world = new World();
  const serve = [...delaying, join(world.bundle, 'bin', 'shoal-writer'), 'serve'];
  await once(world.spawn('strace', serve, { stdio: ['ignore', 'pipe', 'inherit'] }).stdout, 'data');
  const script = `#!/bin/sh\nexec strace ${delaying.join(' ')} "${world.dsh}" "$@"\n`;
  world.dsh = world.path('slow-dsh');
  writeFileSync(world.dsh, script, { mode: 0o755 });
  return world;
}

export const DISKS = {
  plain: { label: "this machine's disk", open: () => new World() },
  journaled: { label: 'journaled ext4', open: JournaledWorld.mount },
  slow: { label: `${SLOW_FLUSH_MS} ms flush`, open: openSlowWorld },
};
