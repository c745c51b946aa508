import { EventEmitter } from 'node:events';
import { writeFileSync } from 'node:fs';
import { PATIENCE_MS } from './assertions.ts';
import { ScriptedModel } from './model.ts';
import { PROFILES } from './profiles.ts';
import { rpcClient } from './rpc.ts';
import { Session } from './session.ts';

const LEAVE_LOOPBACK = [
  'session-telemetry-otel',
  'llm-deepseek-account',
  'web-search-deepseek',
  'web-deepseek-api',
  'web-fetch-http',
];

/** One real dsh process, with a scripted model of its own. `World.host` lists the options. */
export class Host {
  /** What the process has printed, apart from protocol messages. */
  output = '';
  /** `{ code, signal }`, once the process has ended. */
  exit;
  killed = false;
  /** Each `turn/end` so far, as `{ id, turn, reason }`. */
  endedTurns = [];
  #changes = new EventEmitter().setMaxListeners(0);
  #sessions = new Set();
  #control;
  #profile;

  constructor(world, name) {
    this.world = world;
    this.name = name;
  }

  async launch(options) {
    const { profile = 'sdk', home, cwd, mode, patch = [], plugins = [], env } = options;
    this.cwd = cwd;
    this.#profile = PROFILES[profile];
    this.model = await ScriptedModel.start(() => this.changed());
    home.prepare(profile);

    const control = { id: 'test-control', name: this.world.controlPlugin };
    const inserted = plugins.map((name, index) => ({ id: `test-plugin-${index}`, name }));
    const rows = [...LEAVE_LOOPBACK.map((id) => ({ id, disabled: true })), ...this.#profile.patch, ...patch];
    const patchFile = this.world.path(`${this.name}.patch.yml`);
    writeFileSync(patchFile, JSON.stringify([...rows, { insert: [control, ...inserted] }]));

    const dshArguments = ['--profile', profile, '--patch', patchFile, ...this.#profile.arguments(options)];
    this.process = this.world.spawn(this.world.dsh, dshArguments, {
      cwd,
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
      env: {
        DSH_HOME: home.path,
        DSH_PERMISSION_MODE: mode,
        DSH_TELEMETRY_DISABLED: '1',
        DEEPSEEK_BASE_URL: this.model.url,
        DEEPSEEK_API_KEY: 'scripted',
        ...env,
      },
    });
    this.process.on('error', (error) => (this.output += `${error.message}\n`));
    this.process.on('close', (code, signal) => {
      this.exit = { code, signal };
      this.model.close();
      this.changed();
    });
    this.keepOutput(this.process.stderr);
    const channel = this.process.stdio[3];
    this.#control = rpcClient(this, channel, channel, (_, turn) => this.endedTurns.push(turn));
    this.client = await this.#profile.connect(this, options);
  }

  /** Opens a session and prompts it. Its first request is then waiting, as `session.request`. */
  async session({ cwd = this.cwd, mode, name, id, preset } = {}) {
    const session = this.adopt(await this.client.create(cwd, id, preset), name);
    if (mode) await session.setMode(mode);
    await (this.#profile.promptsItself ? session.nextRequest() : session.prompt());
    return session;
  }

  /** Takes up a session that another process ran, and prompts it. */
  async resume({ id, name }) {
    await this.client.resume(id);
    const session = this.adopt(id, name);
    await session.prompt();
    return session;
  }

  /** Plays the model for a session that exists already. */
  adopt(id, name = id.slice(-4)) {
    this.#sessions.add(id);
    return new Session(this, id, name);
  }

  /** The id of a session that is asking the model and that no test plays yet, such as a new subagent. */
  stranger() {
    const unknown = () => [...this.model.waiting.keys()].find((id) => !this.#sessions.has(id));
    return this.until('a request from a new session', unknown);
  }

  /**
   * Calls `probe(ctx, ...values)` inside the host, as a plugin. It travels as source text, so it can use
   * no variable of the test; the values and the result travel as JSON.
   */
  run(probe, ...values) {
    return this.#control('run', { source: String(probe), values });
  }

  /** `kill -9`, with every command that the host is running. */
  async kill() {
    this.killed = true;
    if (!this.exit) this.world.killGroup(this.process);
    await this.exited();
  }

  /** Stops the host as its user would, and gives its exit. */
  async shutdown() {
    await this.client.shutdown();
    return this.exited();
  }

  exited() {
    return this.until('its exit', () => this.exit);
  }

  /** Gives the first truthy value of `check`, asking again whenever the host does anything. */
  until(what, check) {
    return new Promise((resolve, reject) => {
      const settle = (how, outcome) => {
        clearTimeout(timer);
        this.#changes.off('change', look);
        how(outcome);
      };
      const fail = (why) => settle(reject, new Error(`${this.name} ${why} before ${what}\n${this.output}`));
      const look = () => {
        const value = check();
        if (value) settle(resolve, value);
        else if (this.exit) fail(`exited (${this.exit.signal ?? this.exit.code})`);
      };
      const timer = setTimeout(() => fail('hung'), PATIENCE_MS);
      this.#changes.on('change', look);
      look();
    });
  }

  changed() {
    this.#changes.emit('change');
  }

  keepOutput(stream) {
    stream.setEncoding('utf8').on('data', (text) => {
      this.output += text;
      this.changed();
    });
  }
}
