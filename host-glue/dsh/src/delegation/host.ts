// The parts of dsh that only delegation uses.
import type { Selection } from '../../generated/interfaces/shoal-client-hosting.js';
import type { Agent, Message, Session } from '../host.ts';
import type { Handle as HandleOf } from '../mail-host.ts';

/** What a task needs of an agent, beyond what the rest of the plugin does. */
export interface TaskAgent extends Agent {
  options: Partial<Selection>;
  inbox: { nextTurn: Message[]; nextStep: Message[]; remove(id: string): boolean };
  session: Session & { requestHeader(): { config: Selection } | undefined };
  followup(message: Message): void;
  cancel(cause: { kind: 'user' }, options: { keepInbox: true }): void;
}

export type Handle = HandleOf<TaskAgent>;

/** The services of every profile that takes tasks. */
export interface TaskServices {
  agentDefaultModel: { currentSelection(): Selection };
  agents: {
    get(id: string): TaskAgent | undefined;
    list(): TaskAgent[];
    create(request: { sessionId: string; meta: { cwd: string }; agentOptions: Selection }): Promise<Handle>;
    resume(request: { resumeSessionId: string; agentOptions: Selection }): Promise<Handle>;
  };
  llm: {
    listProviders(): { id: string }[];
    listModels(provider: string): Promise<{ id: string; name?: string }[]>;
    resolveModelInfo(
      provider: string,
      model: string,
    ): Promise<{ reasoning?: { efforts: { id: string }[]; defaultEffort?: string } }>;
  };
  permissionPresets: {
    set(session: Session, preset: string): void;
    current(session: Session): string;
    specOf(preset: string): { sandbox: string; approval: string } | undefined;
  };
  sessionQuery: { readTitle(id: string): Promise<unknown> };
  sessions: { flush(session: Session): Promise<boolean> };
  sessionTitle: {
    get(session: Session): { title: string } | undefined;
    rename(session: Session, title: string): void;
  };
  subagents: {
    waitForChildren(agent: Agent): Promise<boolean>;
    drainChildren(agent: Agent, ids: string[]): Promise<void>;
  };
}

export interface WebServices {
  agentPresets: { defaultId: string; list(): Promise<{ id: string; name?: string; broken?: unknown }[]> };
  sessionController: {
    create(request: {
      workspaceId: string;
      agentPreset: string;
      sessionId: string;
    }): Promise<{ sessionId: string }>;
    resolveAgent(id: string): Promise<{ agent: TaskAgent } | { error: Error }>;
    /** Internal to dsh. Its public way to choose a model also rewrites the person's default. */
    agents: {
      presetForSession(session: Session): string | undefined;
      selectionFor(agent: Agent): { current: Selection };
      selectForNextRequest(agent: Agent, selection: Selection): void;
    };
  };
  workspaceRegistry: {
    list(): { path: string; title: string }[];
    create(path: string): Promise<{ id: string }>;
  };
}

export type Services = TaskServices & WebServices;

/** Gives a service by name, now. */
export type Need = <Name extends keyof Services>(name: Name) => Services[Name];

/** A refusal with one of Shoal's codes. */
export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function lacking(what: string): Refusal {
  return new Refusal('HOST_INCOMPATIBLE', `this dsh lacks ${what}, which delegation needs`);
}
