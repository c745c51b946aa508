import { createInterface } from 'node:readline';

/** A JSON-RPC client over lines of text. `host.until` does the waiting, so a dead host fails the call. */
export function rpcClient(host, input, output, onNotification = () => {}) {
  const open = new Map();
  let lastId = 0;
  // Writing to a killed host fails; the caller hears of its exit instead.
  output.on('error', () => {});
  createInterface({ input })
    .on('error', () => {})
    .on('line', (line) => {
      // A kill can cut the last line short.
      if (host.killed) return;
      const message = JSON.parse(line);
      if (message.id === undefined) onNotification(message.method, message.params);
      else open.get(message.id).reply = message;
      host.changed();
    });

  return async (method, params = {}) => {
    const id = ++lastId;
    const call = {};
    open.set(id, call);
    output.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
    const { result, error } = await host.until(`the reply to ${method}`, () => call.reply);
    open.delete(id);
    if (error) throw new Error(error.message);
    return result;
  };
}
