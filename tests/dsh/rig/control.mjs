// A plugin in every test host. It runs the test's functions there, and reports the ends of turns.
// It speaks only on a descriptor that it inherits from the test.
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';

export const inject = ['loader'];

// tsx wraps the named functions that it compiles in a call of `__name`.
const revive = (source) => new Function('__name', `return ${source}`)((named) => named);

export function apply(ctx) {
  const test = new Socket({ fd: 3 }).unref();
  const send = (message) => test.write(`${JSON.stringify(message)}\n`);
  // No host outlives its test.
  const abandon = () => process.kill(process.pid, 'SIGKILL');

  const lines = createInterface({ input: test }).on('close', abandon).on('error', abandon);
  lines.on('line', async (line) => {
    const { id, params } = JSON.parse(line);
    try {
      await ctx.loader.await();
      send({ id, result: await revive(params.source)(ctx, ...params.values) });
    } catch (error) {
      send({ id, error: { message: error.stack ?? String(error) } });
    }
  });

  ctx.on('session/event', (session, event) => {
    if (event.type === 'turn/end') send({ method: 'turn/end', params: { id: session.id, ...event.data } });
  });
}
