// Carries out the component's directives on dsh's sessions.
import type {
  Action,
  Input,
  Opened,
  Opening,
  Outcome,
  Sight,
} from '../../generated/interfaces/shoal-client-hosting.js';
import type { Message } from '../host.ts';
import { spelled } from '../platform.ts';
import { type Need, Refusal, type TaskAgent, lacking } from './host.ts';
import { entriesFrom } from './log.ts';
import { type Profile, listModels } from './profiles.ts';
import type { Prompts } from './prompts.ts';

const NOT_STORED = 'SESSION_QUERY_SESSION_NOT_FOUND';

function isHeldElsewhere(error: unknown): boolean {
  const { name, code } = error as { name?: string; code?: string };
  return name === 'SessionAlreadyOwnedError' || code === 'session/writer-held';
}

export class Actions {
  constructor(
    private readonly need: Need,
    private readonly profile: Profile,
    private readonly prompts: Prompts,
    private readonly followed: Map<string, TaskAgent>,
  ) {}

  /** Gives nothing if the outcome is only that it is done. */
  async perform(action: Action): Promise<Outcome | void> {
    switch (action.tag) {
      case 'list-catalog':
        return {
          tag: 'catalog',
          val: { ...(await this.profile.offers()), models: await listModels(this.need) },
        };
      case 'open':
        return { tag: 'opened', val: await this.#open(action.val) };
      case 'look':
        return { tag: 'sight', val: this.#look(...action.val) };
      case 'await-rest':
        return { tag: 'rested', val: BigInt(await this.#awaitRest(this.#agent(action.val))) };
      case 'select':
        return this.profile.select(this.#agent(action.val[0]), action.val[1]);
      case 'deliver':
        return this.#deliver(...action.val);
      case 'withdraw':
        return this.#withdraw(...action.val);
      case 'halt':
        return this.#halt(action.val);
      case 'answer':
        return this.prompts.answer(...action.val);
      case 'let-go':
        this.followed.delete(action.val);
        return this.profile.letGo(action.val);
    }
  }

  #agent(id: string): TaskAgent {
    const agent = this.followed.get(id);
    if (!agent || agent !== this.need('agents').get(id)) throw new Error('dsh closed the session');
    return agent;
  }

  async #exists(id: string): Promise<boolean> {
    if (this.need('agents').get(id)) return true;
    try {
      await this.need('sessionQuery').readTitle(id);
      return true;
    } catch (error) {
      if ((error as { code?: string }).code === NOT_STORED) return false;
      throw error;
    }
  }

  async #take({ session: id, create, selection }: Opening): Promise<TaskAgent> {
    if (await this.#exists(id)) {
      return this.profile.resume(id, selection).catch((error: unknown) => {
        throw isHeldElsewhere(error)
          ? new Refusal('SESSION_BUSY', 'another process has the session open')
          : error;
      });
    }
    if (!create) throw new Refusal('SESSION_NOT_FOUND', 'dsh has no such session');
    if (!this.need('permissionPresets').specOf(create.permissions)) {
      throw lacking(`the permission preset ${create.permissions}`);
    }
    return this.profile.create(id, create, selection);
  }

  async #open(opening: Opening): Promise<Opened> {
    const agent = await this.#take(opening);
    const { session } = agent;
    this.followed.set(agent.id, agent);
    if (opening.create) {
      this.need('permissionPresets').set(session, opening.create.permissions);
      this.need('sessionTitle').rename(session, opening.create.title);
      await this.#flush(agent);
    }
    return {
      title: this.need('sessionTitle').get(session)?.title,
      directory: spelled(session.header.cwd ?? process.cwd()),
      preset: this.profile.presetOf(agent),
      selection: this.profile.selectionOf(agent),
    };
  }

  async #flush({ session }: TaskAgent): Promise<void> {
    if (!(await this.need('sessions').flush(session))) throw lacking('storage for sessions');
  }

  #children(id: string): TaskAgent[] {
    return this.need('agents')
      .list()
      .filter(({ session: { header } }) => header.origin === 'subagent' && header.parentSession === id);
  }

  #hasWorkingChildren(id: string): boolean {
    return this.#children(id).some((child) => child.status !== 'idle' || this.#hasWorkingChildren(child.id));
  }

  #look(id: string, from: bigint | undefined): Sight {
    const { session, status, inbox } = this.#agent(id);
    const presets = this.need('permissionPresets');
    const { sandbox = 'custom', approval = 'custom' } = presets.specOf(presets.current(session)) ?? {};
    return {
      entries: from === undefined ? [] : entriesFrom(session, Number(from)),
      end: BigInt(session.seq),
      running: status !== 'idle',
      subagents: this.#hasWorkingChildren(id),
      inbox: [...inbox.nextStep, ...inbox.nextTurn].map(({ id, source }) => ({ id, source: source.kind })),
      prompts: this.prompts.of(id),
      sandbox,
      approval,
    };
  }

  async #awaitRest(agent: TaskAgent): Promise<number> {
    for (;;) {
      await agent.whenIdle();
      const { seq } = agent.session;
      const waited = await this.need('subagents').waitForChildren(agent);
      if (!waited && agent.status === 'idle' && agent.session.seq === seq) return seq;
    }
  }

  #deliver(session: string, { id, text, client, requestId, steer }: Input): Promise<void> {
    const agent = this.#agent(session);
    const source = { kind: 'shoal-task', client, requestId };
    const message: Message = { id, role: 'user', content: [{ type: 'text', text }], source };
    if (steer) agent.steer(message);
    else agent.followup(message);
    return this.#flush(agent);
  }

  #withdraw(session: string, ids: string[]): Promise<void> {
    const agent = this.#agent(session);
    for (const id of ids) agent.inbox.remove(id);
    return this.#flush(agent);
  }

  async #halt(id: string): Promise<void> {
    const agent = this.need('agents').get(id);
    if (!agent) return;
    agent.cancel({ kind: 'user' }, { keepInbox: true });
    const children = this.#children(id).map((child) => child.id);
    await this.need('subagents').drainChildren(agent, children);
  }
}
