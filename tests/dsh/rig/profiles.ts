// How a person's client starts dsh, opens sessions and prompts them, in each profile.
import { randomUUID } from 'node:crypto';
import { rpcClient } from './rpc.ts';

const MODEL = { provider: 'deepseek-official', model: 'deepseek-flash' };

const sdk = {
  bundle: '@deepseek-ai/dsh-sdk-app',
  arguments: () => [],
  patch: [],
  async connect(host, { selection = MODEL }) {
    const request = rpcClient(host, host.process.stdout, host.process.stdin);
    await request('initialize', { cwd: host.cwd, ...selection });
    let opening = Promise.resolve();
    return {
      // A new session takes the directory of the latest `initialize`, so sessions open one at a time.
      create(cwd, sessionId = `session-${randomUUID()}`) {
        const open = async () => {
          await request('initialize', { cwd, ...selection });
          await request('session/working-directory/get', { sessionId });
          return sessionId;
        };
        opening = opening.then(open, open);
        return opening;
      },
      resume: (sessionId) => request('session/resume', { sessionId }),
      prompt: (sessionId, text) =>
        request('session/prompt', { sessionId, contentBlocks: [{ type: 'text', text }] }),
      shutdown: () => request('shutdown'),
    };
  },
};

const acp = {
  bundle: '@deepseek-ai/dsh-acp-app',
  arguments: () => [],
  patch: [],
  async connect(host) {
    const request = rpcClient(host, host.process.stdout, host.process.stdin);
    await request('initialize', { protocolVersion: 1, clientCapabilities: {} });
    return {
      create: async (cwd) => (await request('session/new', { cwd, mcpServers: [] })).sessionId,
      // The reply comes only as the turn ends.
      prompt: (sessionId, text) =>
        void request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] }).catch(() => {}),
      shutdown: () => host.process.stdin.end(),
    };
  },
};

/** One session and one turn, which starts with the process. Its id is known from its first request. */
const headless = {
  bundle: '@deepseek-ai/dsh-headless',
  arguments: ({ resume }) => [...(resume ? ['--session-id', resume] : []), 'Do the task.'],
  patch: [],
  promptsItself: true,
  async connect(host) {
    host.keepOutput(host.process.stdout);
    host.process.stdin.end();
    return {
      create: () => host.until('the first model request', () => [...host.model.waiting.keys()][0]),
      prompt: () =>
        Promise.reject(new Error('a headless host takes one prompt: start another with `resume`')),
      shutdown: () => host.process.kill('SIGTERM'),
    };
  },
};

const web = {
  bundle: '@deepseek-ai/dsh-web-app',
  arguments: () => ['--host', '127.0.0.1', '--port', '0', '--no-open'],
  // The first four would leave loopback; the last two fail to import in the packaged build.
  patch: [
    'deepseek-account',
    'account-controller',
    'desktop-product-telemetry',
    'product-analytics',
    'office-to-pdf',
    'workspace-controller',
  ].map((id) => ({ id, disabled: true })),
  async connect(host) {
    host.keepOutput(host.process.stdout);
    const [, address] = await host.until('the web address', () => /dsh web: (\S+)\s/.exec(host.output));
    const login = await fetch(address, { redirect: 'manual' });
    const cookie = login.headers.getSetCookie()[0].split(';')[0];
    const post = async (method, request) => {
      const response = await fetch(new URL(`/api/${method}`, address), {
        method: 'POST',
        headers: { cookie, 'content-type': 'application/json' },
        body: JSON.stringify({
          type: 'client-request',
          rpcId: randomUUID(),
          method,
          payload: { args: { request } },
        }),
      });
      const { result } = await response.json();
      if (!result.ok) throw new Error(`${method}: ${JSON.stringify(result.error)}`);
      return result.value;
    };
    return {
      async create(cwd, _, agentPreset) {
        const workspaceId = await host.run(
          async (ctx, path) => (await ctx.get('workspaceRegistry').create(path)).id,
          cwd,
        );
        return (await post('session/create', { workspaceId, agentPreset })).sessionId;
      },
      // A prompt resumes a stored session.
      resume() {},
      prompt: (sessionId, text) =>
        post('session/prompt', {
          sessionId,
          requestId: randomUUID(),
          mode: 'queue',
          content: [{ type: 'text', text }],
        }),
      shutdown: () => host.process.kill('SIGTERM'),
    };
  },
};

export const PROFILES = { sdk, acp, headless, web };
