// The agents of the soak. Each keeps its session while its process is killed and started again.
import { bodies } from '../dsh/rig/mail.ts';
import { Peer } from '../dsh/rig/mcp.ts';
import { usage } from './gauge.ts';

/** Keeps a request small, as dsh would under the pressure of a real model's context. */
const STEPS_PER_COMPACTION = 60;

class Member {
  /** From a kill until the next process has taken up the session. */
  killed = false;

  constructor(world, project, name) {
    this.world = world;
    this.project = project;
    this.name = name;
  }
}

export class DshMember extends Member {
  #session;
  #compactedAt;

  async start() {
    const host = await this.world.host({ cwd: this.project.root });
    this.#session = await (this.#session ? host.resume(this.#session) : host.session({ name: this.name }));
    this.id = this.#session.id;
    this.#compactedAt = 0;
    this.killed = false;
  }

  kill() {
    this.killed = true;
    return this.#session.host.kill();
  }

  async call(name, input, token) {
    const [result] = await this.#session.step([{ name, input, ...(token && { id: `call_${token}` }) }]);
    return result;
  }

  async rest() {
    if (this.#session.steps < this.#compactedAt + STEPS_PER_COMPACTION) return;
    await this.#session.compact();
    this.#compactedAt = this.#session.steps;
  }

  /** What the resumed model reads of a call that a kill cut short, if dsh had logged the call. */
  toldOf(token) {
    const blocks = this.#session.request.messages.flatMap(({ content }) => content);
    return JSON.stringify(blocks.find((block) => block.tool_use_id === `call_${token}`));
  }

  /** dsh's log is the record of what its model was given. */
  async mail() {
    const messages = (await this.#session.log()).filter(({ type }) => type === 'user/message');
    return messages.flatMap(({ data }) => data.content.flatMap(({ text = '' }) => bodies(text)));
  }

  async usage() {
    const { host } = this.#session;
    await host.run(() => {
      process.getBuiltinModule('node:v8').setFlagsFromString('--expose-gc');
      process.getBuiltinModule('node:vm').runInNewContext('gc')({ type: 'major', flavor: 'last-resort' });
    });
    return usage(host.process.pid);
  }
}

export class PeerMember extends Member {
  /** How many messages came again because their server was killed as it gave them. */
  repeats = 0;
  #agent;
  #closed;
  #mail = [];
  #lastResult = [];
  #unconfirmed = new Set();

  async start() {
    await this.#closed;
    for (const body of this.#lastResult.splice(0)) this.#unconfirmed.add(body);
    this.#agent = await Peer.join(this.world, this.project, this.name);
    this.#closed = new Promise((resolve) => (this.#agent.mcp.onclose = resolve));
    this.killed = false;
  }

  kill() {
    this.killed = true;
    process.kill(this.#agent.transport.pid, 'SIGKILL');
    return this.#closed;
  }

  async call(name, input) {
    const result = await this.#agent.call(name, input);
    this.#lastResult = bodies(result.text);
    for (const body of this.#lastResult) {
      // A peer has no log, so the mail on the last result of a killed server may come once more.
      if (this.#unconfirmed.delete(body)) this.repeats += 1;
      else this.#mail.push(body);
    }
    return result;
  }

  rest() {}

  toldOf() {}

  mail() {
    return this.#mail;
  }

  usage() {
    return usage(this.#agent.transport.pid);
  }
}
