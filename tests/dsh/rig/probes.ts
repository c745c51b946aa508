// Barriers and faults inside a running host or writer.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, renameSync } from 'node:fs';

/** Replaces the writer with one that has a failpoint. Hosts restart a writer that dies, but not a stopped one. */
export async function armWriter(world, step, action) {
  await world.shoal(['stop']);
  const env = { SHOAL_FAILPOINTS: JSON.stringify([{ step, action }]) };
  const writer = world.spawn(`${world.shoalCommand}-writer`, ['serve'], {
    env,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  assert.match(String(await once(writer.stdout, 'data')), /listening/);
  return { death: once(writer, 'exit') };
}

/** `running`, `stopped` or `gone`. */
export function processState(pid) {
  const { stdout, error } = spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' });
  if (error) throw error;
  return { T: 'stopped', Z: 'gone' }[stdout.trim()[0] ?? 'Z'] ?? 'running';
}

/**
 * Holds the next call of a method of `ctx.fs` on `path`, `'before'` or `'after'` it does its work.
 * Await `reached()` of the result, do something meanwhile, then `release()`.
 */
export async function pauseFileService(host, when, method, path) {
  await host.run(
    (ctx, when, method, path) => {
      const provider = Object.getPrototypeOf(ctx.get('fs'));
      const original = provider[method];
      const pause = { reached: Promise.withResolvers(), released: Promise.withResolvers() };
      globalThis.fileServicePause = pause;
      const wait = () => {
        pause.reached.resolve();
        return pause.released.promise;
      };
      provider[method] = async function (target, ...rest) {
        if (target.targetKey !== path) return original.call(this, target, ...rest);
        provider[method] = original;
        if (when === 'before') await wait();
        const outcome = await original.call(this, target, ...rest);
        if (when === 'after') await wait();
        return outcome;
      };
    },
    when,
    method,
    path,
  );
  return {
    reached: () => host.run(() => globalThis.fileServicePause.reached.promise),
    release: () => host.run(() => globalThis.fileServicePause.released.resolve()),
  };
}

/**
 * Calls `action(socket, send)` inside the host in place of sending its next publication to the writer.
 * `send()` sends it after all. Like any probe, `action` can use no variable of the test.
 */
export function onNextPublish(host, action) {
  return onNextCall(host, 'file.publish', action);
}

/** As `onNextPublish`, for any method of the writer. */
export function onNextCall(host, method, action) {
  return host.run(
    (_, method, source) => {
      const act = new Function(`return ${source}`)();
      const { prototype } = process.getBuiltinModule('node:net').Socket;
      const original = prototype.write;
      prototype.write = function (chunk, ...rest) {
        const send = () => original.call(this, chunk, ...rest);
        if (typeof chunk === 'string' || !Buffer.from(chunk).includes(`"method":"${method}"`)) return send();
        prototype.write = original;
        act(this, send);
        return true;
      };
    },
    method,
    String(action),
  );
}

/** Loses the reply to the host's next publication. During `act` the host can neither start a writer nor find one. */
export async function losingSightOfPublish(host, act) {
  await onNextPublish(host, (socket, send) => {
    socket.removeAllListeners('data').once('data', () => socket.destroy());
    send();
  });
  const { stateDir } = host.world;
  const socketPath = `${stateDir}/writer.sock`;
  chmodSync(stateDir, 0o777);
  renameSync(socketPath, `${socketPath}.hidden`);
  try {
    await act();
  } finally {
    renameSync(`${socketPath}.hidden`, socketPath);
    chmodSync(stateDir, 0o700);
  }
}
