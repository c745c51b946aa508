// Clocks inside a host.

/** Runs in the host, and adds up in `globalThis.spent` the time of the file service, of tools' own code and of whole calls. */
export function startClocks(ctx) {
  globalThis.spent = { service: 0, body: 0, tool: 0 };
  const provider = Object.getPrototypeOf(ctx.get('fs'));
  for (const method of ['editText', 'writeText']) {
    const original = provider[method];
    provider[method] = async function (...parameters) {
      const start = performance.now();
      try {
        return await original.apply(this, parameters);
      } finally {
        globalThis.spent.service += performance.now() - start;
      }
    };
  }
  ctx.on('tools/execute', async (_, next) => {
    const start = performance.now();
    const result = await next();
    globalThis.spent.body += performance.now() - start;
    return result;
  });
  let callStart;
  const begin = (_, next) => {
    callStart = performance.now();
    return next();
  };
  ctx.on('tools/pre-execute', begin, { prepend: true });
  ctx.on('tools/result', () => void (globalThis.spent.tool += performance.now() - callStart));
}

function takeClocks() {
  const { spent } = globalThis;
  globalThis.spent = { service: 0, body: 0, tool: 0 };
  return spent;
}

/** What `act` took by each of the host's clocks, and in all as `step`. */
export async function timed(host, act) {
  await host.run(takeClocks);
  const start = performance.now();
  await act();
  return { step: performance.now() - start, ...(await host.run(takeClocks)) };
}
