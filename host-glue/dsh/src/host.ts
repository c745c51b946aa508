// The parts of dsh that Shoal uses. dsh ships no types for this version, so the tests pin them against it.

export interface TextBlock {
  type: 'text';
  text: string;
}

export interface Message {
  id: string;
  role: 'user';
  content: TextBlock[];
  source: { kind: string; [field: string]: unknown };
}

export interface EventData {
  'assistant/message': object;
  'approval/asked': object;
  'approval/decided': object;
  'session/title': { title: string };
  'tool/call': { callId: string; name: string; arguments: string };
  'tool/result': { message: { content: TextBlock[] }; error?: { code: string } };
  'turn/end': { reason: { kind: string; reason?: { kind: string } } };
  'user/message': Message;
}

export type SurfaceOp = 'append' | { op: 'replace'; startSeq: number; endSeq: number };

export type SessionEvent = {
  [Type in keyof EventData]: {
    type: Type;
    seq: number;
    /** Unix time, in milliseconds. */
    time: number;
    data: EventData[Type];
    surfaceOp?: SurfaceOp;
    sourceEventSeqs?: number[];
  };
}[keyof EventData];

export interface Session {
  id: string;
  seq: number;
  header: { cwd?: string; createdAt: number; parentSession?: string; origin?: string };
  /** The events that make up the model's context. */
  surface: { nodes: readonly number[]; replaceGeneration: number };
  eventAt(seq: number): SessionEvent | undefined;
  ownEvents(): readonly SessionEvent[];
  isOwnSeq(seq: number): boolean;
  append(type: string, data: object, options: { surfaceOp: SurfaceOp; sourceEventSeqs: number[] }): void;
}

export interface Agent {
  id: string;
  session: Session;
  status: 'idle' | 'running';
}

export interface Execution {
  callId: string;
  rootCallId: string;
  name: string;
  arguments: Record<string, unknown>;
  agent?: Agent;
  /** Set when a program made the call. */
  parent?: unknown;
  signal: AbortSignal;
}

export interface ToolResult {
  isError: boolean;
  content: TextBlock[];
  value?: unknown;
}

export interface ResultDecision {
  kind: 'accept' | 'block';
  content?: TextBlock[];
  value?: unknown;
  additionalContexts?: Message[];
}

export interface FileTarget {
  /** The real path. */
  targetKey: string;
  displayPath: string;
}

export interface SandboxPolicy {
  mode: 'read-only' | 'workspace-write' | 'danger-full-access';
  workspaceRoot: string;
  sessionId?: string;
}

export interface Sandbox {
  confine(argv: string[], policy: SandboxPolicy, signal?: AbortSignal): Promise<{ argv: string[] }>;
}

export interface Tool {
  name: string;
  description: string;
  parameters: object;
  output: { schema: object; render(input: unknown, value: string): TextBlock[] };
  execute(input: unknown, exec: Execution): Promise<string>;
}

export interface ApprovalRequest {
  agent: Agent;
  toolName: string;
  callId: string;
  reason: string;
  signal: AbortSignal;
}

type Gate = { kind: 'allow' | 'ask' | 'cancel' } | { kind: 'deny'; reason: string };

type StepDecision = { kind: 'reject' } | { kind: 'enter'; messages: Message[] };

type Next<Result> = () => Promise<Result>;

export interface Events {
  'agent/created'(event: { agent: Agent }): Promise<void>;
  'agent/disposed'(event: { agent: Agent }): void;
  'agent/pre-step'(
    event: { agent: Agent; messages: Message[]; signal: AbortSignal },
    next: Next<StepDecision>,
  ): Promise<StepDecision>;
  'agent/status'(event: { agent: Agent; status: Agent['status'] }): void;
  'fs/edit-intent'(target: FileTarget, actor: Execution | undefined, next: Next<unknown>): unknown;
  'fs/observed'(target: FileTarget, seen: { kind: 'present' | 'absent' }, actor?: Execution): void;
  'session/event'(session: Session, event: SessionEvent): void;
  'tools/execute'(exec: Execution, next: Next<ToolResult>): Promise<ToolResult>;
  'tools/post-execute'(
    exec: Execution,
    result: ToolResult,
    next: Next<ResultDecision>,
  ): Promise<ResultDecision>;
  'tools/pre-execute'(exec: Execution, next: Next<Gate>): Promise<Gate>;
  'tools/result'(exec: Execution, result: ToolResult): void;
  'user-questions/request'(request: { agent?: Agent }, next: Next<unknown>): Promise<unknown>;
}

export interface Services {
  approval: {
    request(request: ApprovalRequest): Promise<'allowed-once' | 'rejected' | 'cancelled' | 'unavailable'>;
  };
  fs: import('@deepseek-ai/dsh-fs-sandbox').SandboxedFileSystem;
  jobs: {
    events: {
      subscribe(
        filter: { owners: 'all' },
        listener: (event: { type: string; job: { id: string } }) => void,
      ): () => void;
    };
  };
  loader: { entries(): Iterable<{ disabled: boolean; options: { name: string } }> };
  sandbox: Sandbox;
  sandboxPolicy: { resolve(request?: { session?: Session }): SandboxPolicy };
  sessionTitle: { get(session: Session): { title: string } | undefined };
  tools: {
    register(tool: Tool): void;
    get(name: string, agent?: Agent): Tool | undefined;
    /** The guard gives a reason to refuse the call. */
    guard(guard: (exec: Execution) => string | undefined): void;
  };
  workingDirectory: { get(session: Session): string };
}

export interface Context extends Services {
  logger: { warn(message: unknown): void };
  on<Name extends keyof Events>(name: Name, listener: Events[Name], options?: { prepend: true }): void;
  get<Name extends keyof Services>(name: Name): Services[Name] | undefined;
  inject(names: (keyof Services)[], apply: (ctx: Context) => void): void;
  provide(name: string, service: object): void;
  plugin(plugin: object, config: object): PromiseLike<unknown>;
  effect(begin: () => () => unknown): void;
}
