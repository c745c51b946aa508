import { randomUUID } from 'node:crypto';

/** A patch row that makes `run_code` the only tool. */
export const PROGRAMS_ONLY = { id: 'tools', config: { mode: 'ptc' } };

// Tool calls, for `Session.step`.
export const read = (path, window = {}) => ({ name: 'read', input: { file_path: path, ...window } });
export const write = (path, content) => ({ name: 'write', input: { file_path: path, content } });
export const edit = (path, oldText, newText, more = {}) => ({
  name: 'edit',
  input: { file_path: path, old_string: oldText, new_string: newText, ...more },
});

/**
 * A dsh session whose model the test plays. Between calls the session waits for the model's answer, so
 * `Promise.all` over several sessions is a barrier. A result is `{ isError, text, blocks }`, as the model got it.
 */
export class Session {
  /** The request that waits for an answer: `model`, `messages`, `tools`, `system`, `newText`. None between turns. */
  request;
  /** How many requests the model has answered. */
  steps = 0;
  #turnsSeen;

  constructor(host, id, name) {
    this.host = host;
    this.id = id;
    this.name = name;
    this.#turnsSeen = this.#endedTurns.length;
  }

  /** Answers with several tool calls at once, and gives their results. Starts a turn if none is open. */
  async step(calls) {
    const identified = calls.map((call) => ({ id: `call_${randomUUID()}`, ...call }));
    const request = await this.#takeRequest();
    for (const { name, input } of calls) this.#note(`${name} ${JSON.stringify(input)}`);
    request.callTools(identified);
    const next = await this.nextRequest();
    const results = identified.map(({ id }) => next.resultOf(id));
    for (const { text } of results) this.#note(`-> ${text}`);
    return results;
  }

  async call(name, input = {}) {
    return this.#one({ name, input });
  }

  read(path, window) {
    return this.#one(read(path, window));
  }

  write(path, content) {
    return this.#one(write(path, content));
  }

  edit(path, oldText, newText, more) {
    return this.#one(edit(path, oldText, newText, more));
  }

  bash(command) {
    return this.call('bash', { description: 'Run a command', command });
  }

  /** Runs a `run_code` program. The host needs the patch row `PROGRAMS_ONLY`. */
  program(code) {
    return this.call('run_code', { description: 'Run a program', code });
  }

  /** Starts a subagent, and gives its session with its first request waiting. */
  async subagent(name) {
    await this.call('subagent', { description: 'Help with the task', prompt: 'Help with the task.' });
    const child = this.host.adopt(await this.host.stranger(), name);
    await child.nextRequest();
    return child;
  }

  /** Answers with text alone, and gives the reason with which the turn ended. */
  async endTurn(text = 'Done.') {
    (await this.#takeRequest()).say(text);
    const { reason } = await this.host.until(`the end of ${this.name}'s turn`, () => this.#newlyEndedTurn);
    this.#turnsSeen += 1;
    return reason;
  }

  /** Speaks as the person, and gives the request that follows. */
  async prompt(text = 'Carry on.') {
    await this.host.client.prompt(this.id, text);
    return this.nextRequest();
  }

  /** Waits for the session to ask the model, as it does when something else wakes it. */
  async nextRequest() {
    const asked = () => this.host.model.waiting.has(this.id) || this.#newlyEndedTurn;
    await this.host.until(`a model request from ${this.name}`, asked);
    const ended = this.#newlyEndedTurn;
    if (ended) {
      this.#turnsSeen += 1;
      throw new Error(`${this.name}'s turn ended without a model request: ${JSON.stringify(ended.reason)}`);
    }
    this.request = this.host.model.take(this.id);
    return this.request;
  }

  /** Chooses `read-only`, `workspace-write` or `danger-full-access`, as the person would. */
  setMode(mode) {
    const set = (ctx, id, preset) =>
      void ctx.get('permissionPresets').set(ctx.get('agents').get(id).session, preset);
    return this.host.run(set, this.id, mode);
  }

  /** The events of dsh's own log. */
  log() {
    return this.host.run(async (ctx, id) => (await ctx.get('sessionQuery').readSession(id)).events, this.id);
  }

  /** Has dsh's pruner cut every result over 8,192 characters, as it does under context pressure. */
  async prune() {
    await this.host.run((ctx, id) => {
      const stop = ctx.on('agent/pre-step', ({ agent }, next) => {
        if (agent.id === id) {
          stop();
          ctx.get('toolResultPruner').pruneSession(agent.session);
        }
        return next();
      });
    }, this.id);
    await this.endTurn();
    await this.prompt();
  }

  /** Has dsh replace the conversation with a summary, as `/compact` does. */
  async compact() {
    await this.endTurn();
    await this.host.run(async (ctx, id) => {
      const agent = ctx.get('agents').get(id);
      await agent.whenIdle();
      await ctx.get('compaction').compactNow(agent, new AbortController().signal);
    }, this.id);
    await this.prompt();
  }

  async #one(call) {
    const [result] = await this.step([call]);
    return result;
  }

  async #takeRequest() {
    const request = this.request ?? (await this.prompt());
    this.request = undefined;
    this.steps += 1;
    return request;
  }

  get #endedTurns() {
    return this.host.endedTurns.filter((turn) => turn.id === this.id);
  }

  get #newlyEndedTurn() {
    return this.#endedTurns[this.#turnsSeen];
  }

  #note(text) {
    this.host.world.note(`${this.name}: ${text}`);
  }
}

/** The newest tool result in the request that the session waits on, as JSON. */
export const lastResult = ({ request }) =>
  JSON.stringify(
    request.messages.flatMap(({ content }) => content).findLast(({ type }) => type === 'tool_result'),
  );
