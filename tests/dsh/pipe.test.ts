// The plugin's Windows branch. Node reaches a pipe and a socket through one call, so a socket stands in for the pipe.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type Socket, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type TestContext, test } from 'node:test';

const { platform } = process;
Object.defineProperty(process, 'platform', { value: 'win32' });
const { program, spelled } = await import('../../host-glue/dsh/src/platform.ts');
Object.defineProperty(process, 'platform', { value: platform });
const { Connection } = await import('../../host-glue/dsh/src/connection.ts');

/** Gives all that the component would be told of a connection to a server that behaves so. */
async function heardFrom(context: TestContext, serve: (client: Socket) => void): Promise<string[]> {
  const stateDir = mkdtempSync(join(tmpdir(), 'shoal-pipe-'));
  const pipe = join(stateDir, 'pipe');
  const server = createServer(serve).listen(pipe);
  context.after(() => {
    server.close();
    rmSync(stateDir, { recursive: true, force: true });
  });
  writeFileSync(join(stateDir, 'writer.sock'), `${pipe}\npassword\n`);
  const heard: string[] = [];
  return new Promise((resolve) => {
    const connection = new Connection(stateDir, {
      connected() {
        heard.push('connected');
        connection.send(Buffer.from('hello'));
      },
      received: (bytes) => void heard.push(Buffer.from(bytes).toString()),
      closed: (cause) => resolve([...heard, cause]),
    });
    connection.open();
  });
}

test('on Windows the plugin speaks only to a pipe that first says the password', async (context) => {
  const honest = await heardFrom(context, (client) => {
    client.write('pass', () => client.write('word'));
    client.once('data', (bytes) => client.end(`${bytes.toString()} to you`));
  });
  assert.deepEqual(honest, ['connected', 'hello to you', 'the connection was closed']);
  for (const said of ['guessing', 'pass', '']) {
    assert.deepEqual(await heardFrom(context, (client) => client.end(said)), [
      "the pipe is not the writer's",
    ]);
  }
});

test('on Windows the plugin spells paths as the writer does', () => {
  const paths = ['c:\\Users\\a b', '\\\\server\\share\\x'];
  assert.deepEqual(paths.map(spelled), ['C:/Users/a b', '//server/share/x']);
  assert.match(program('shoal-writer'), /shoal-writer\.exe$/);
});
