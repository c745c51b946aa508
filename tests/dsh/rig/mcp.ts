// Outside agents, played by the official MCP SDK against the real `shoal mcp`.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';
import { PATIENCE_MS, eventually, succeeded } from './assertions.ts';

const require = createRequire(new URL('../../../host-glue/dsh/', import.meta.url));
const { Client, StreamableHTTPClientTransport } = require('@modelcontextprotocol/client');
const { StdioClientTransport } = require('@modelcontextprotocol/client/stdio');

export const SELECTION = { provider: 'deepseek-official', model: 'deepseek-flash' };
export const MODEL = `${SELECTION.provider}/${SELECTION.model}`;

/** Runs `shoal` with `--json`, and gives what it printed. */
export async function person(world, ...words) {
  const { code, stdout, stderr } = await world.shoal([...words, '--json']);
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

/** Starts a host, and waits until it takes tasks. */
export async function taker(world, options) {
  const host = await world.host(options);
  await eventually('the host takes tasks', async () => (await world.shoal(['client', 'catalog'])).code === 0);
  return host;
}

/** One MCP connection. It ends with its world. */
export class Agent {
  constructor(world) {
    this.world = world;
    this.mcp = new Client({ name: 'test', version: '1' });
    world.closers.push(() => this.mcp.close());
  }

  async overStdio(args, { command = this.world.shoalCommand, cwd = this.world.userHome, env } = {}) {
    this.transport = new StdioClientTransport({
      command,
      args,
      cwd,
      env: { HOME: this.world.userHome, ...env },
    });
    await this.mcp.connect(this.transport);
    return this;
  }

  /** Gives `{ isError, text, value }`. */
  async call(name, input = {}) {
    const result = await this.mcp.callTool({ name, arguments: input }, { timeout: PATIENCE_MS });
    const text = result.content.map((block) => block.text).join('\n');
    this.world.note(`mcp ${name} ${JSON.stringify(input)}`);
    this.world.note(`-> ${text}`);
    return { isError: result.isError === true, text, value: result.structuredContent };
  }

  async refused(code, name, input) {
    const { isError, text } = await this.call(name, input);
    assert.ok(isError && text.startsWith(`${code}: `), `expected ${code} from ${name}, but got:\n${text}`);
    return text;
  }
}

export class Peer extends Agent {
  static join(world, project, name) {
    const options = { cwd: project.root, env: { SHOAL_HOME: world.stateDir } };
    return new Peer(world).overStdio(['mcp', '--peer', '--name', name], options);
  }

  async ok(name, input) {
    return succeeded(await this.call(name, input)).text;
  }

  read(path, window) {
    return this.ok('read', { file_path: path, ...window });
  }
}

export class Delegator extends Agent {
  /** Adds a client that may use `project`, the standard preset and the scripted model, and connects it. */
  static async add(world, project, ...more) {
    const id = `c${randomUUID().slice(0, 8)}`;
    const grants = ['--workspace', project.root, '--preset', 'standard', '--model', MODEL];
    return new Delegator(world).as(await person(world, 'client', 'add', id, ...grants, ...more));
  }

  /** It gets no `SHOAL_HOME`, as it would not from most MCP clients. */
  as(record) {
    this.record = record;
    return this.overStdio(record.mcp.args);
  }

  /** Serves the same client over HTTP, and gives a second connection to it. */
  async remote(host = 'dsh.example.com') {
    const { world, record } = this;
    const { remoteFile } = await person(world, 'client', 'remote', record.id, '--host', host);
    const server = world.spawn(world.shoalCommand, [...record.mcp.args, '--http', '0'], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    world.closers.push(() => world.killGroup(server));
    const [url] = await once(createInterface({ input: server.stdout }), 'line');
    const { bearer } = JSON.parse(readFileSync(remoteFile, 'utf8'));
    const remote = Object.assign(new Delegator(world), { record, url: new URL(url), bearer, remoteFile });
    const requestInit = { headers: { authorization: `Bearer ${bearer}` } };
    await remote.mcp.connect(new StreamableHTTPClientTransport(remote.url, { requestInit }));
    return remote;
  }

  async ok(name, input) {
    const { isError, text, value } = await this.call(name, input);
    assert.ok(!isError, text);
    assert.deepEqual(JSON.parse(text), value);
    return value;
  }

  /** The arguments of `dsh_start_task`, in the first workspace. */
  async request(more = {}) {
    this.workspaceId ??= (await this.ok('dsh_catalog')).workspaces[0].workspaceId;
    const { workspaceId } = this;
    return {
      requestId: randomUUID(),
      task: 'Tidy up.',
      workspaceId,
      preset: 'standard',
      selection: SELECTION,
      ...more,
    };
  }

  async start(more) {
    return this.ok('dsh_start_task', await this.request(more));
  }

  /** Starts a task, and gives it with its session, whose first request is waiting. */
  async running(host, more) {
    const task = await this.start(more);
    const session = await this.sessionOf(host, task);
    return { task: await this.reaches(task, 'running'), session };
  }

  async sessionOf(host, { sessionId }) {
    const session = host.adopt(sessionId);
    await session.nextRequest();
    return session;
  }

  get({ runId }) {
    return this.ok('dsh_get_task', { runId });
  }

  /** Waits as a client does, until the task is over or needs attention. */
  async wait({ runId }) {
    for (;;) {
      const task = await this.ok('dsh_wait_task', { runId, seconds: 25 });
      if (task.control === 'user' || !['preparing', 'queued', 'running'].includes(task.status)) return task;
    }
  }

  reaches(task, status) {
    return eventually(`the task is ${status}`, async () => {
      const now = await this.get(task);
      const isOver = ['completed', 'failed', 'cancelled', 'blocked'].includes(now.status);
      assert.ok(!isOver || now.status === status, `the task is ${now.status}, not ${status}: ${now.error}`);
      return now.status === status && now;
    });
  }

  async prompts({ runId }) {
    return (await this.ok('dsh_list_interactions', { runId })).requests;
  }
}

export function message({ sessionId }, more = {}) {
  return { requestId: randomUUID(), sessionId, text: 'One more thing.', ...more };
}

export function approval({ runId }, { requestId }, decision = 'allowed-once') {
  return { runId, requestId, userReply: 'Yes, go ahead.', response: { kind: 'approval', decision } };
}

/** Has the model run a command that needs the person's approval. The promise gives its result. */
export function escalate(session, command) {
  const wider = {
    sandbox_permissions: 'danger-full-access',
    justification: 'It writes outside the workspace.',
  };
  const result = session.call('bash', { description: 'Run a command', command, ...wider });
  // A test that stops the task never waits for it.
  result.catch(() => {});
  return result;
}
