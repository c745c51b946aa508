// The parts of dsh that mail uses.
import type { Agent, Message, Session, SessionEvent } from './host.ts';

export interface ModelChoice {
  provider: string;
  model: string;
}

/** A session that Shoal opened, and so must close. */
export interface Handle<Opened extends Agent = Agent> {
  agent: Opened;
  dispose(): Promise<void>;
}

export interface Command {
  name: string;
  description: string;
  handler(request: {
    agent: Agent;
    signal: AbortSignal;
  }): Promise<{ kind: 'success' | 'error'; text: string }>;
}

/** The services that mail needs. Some exist only in one profile. */
export interface MailServices {
  agents: { resume(options: { resumeSessionId: string; agentOptions?: ModelChoice }): Promise<Handle> };
  commands: { register(command: Command): void };
  sdkAppStartup: object;
  sessionController: { resolveAgent(id: string): Promise<{ agent: Agent } | { error: Error }> };
  sessionQuery: {
    listSessions(): Promise<{ header: Session['header'] & { id: string }; live: boolean }[]>;
    readSession(id: string): Promise<{ events: SessionEvent[] }>;
    readTitle(id: string): Promise<{ title: string } | undefined>;
  };
  sessions: { flush(session: Session): Promise<boolean> };
  subagents: { waitForChildren(agent: Agent): Promise<boolean> };
  systemPrompt: { section(section: { name: string; order: number; text: string }): void };
  workspaceRegistry: { archivedSessionIds: readonly string[] };
}

declare module './host.ts' {
  interface Agent {
    /** Joins the running turn at its next step, or starts one. */
    steer(message: Message): void;
    whenIdle(): Promise<void>;
  }

  interface EventData {
    'compaction/summary': object;
    'request/header': { header: { config: ModelChoice } };
    'sandbox/mode': object;
    'step/start': object;
    'turn/start': object;
  }

  interface Events {
    'agent/turn-stopping'(event: { agent: Agent; signal: AbortSignal }): Promise<void>;
    'domain/changed'(): void;
  }

  interface Services extends MailServices {}
}
