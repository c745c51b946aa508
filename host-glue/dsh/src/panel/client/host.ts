// The parts of dsh's web client that the panel uses.
import type { ComponentType } from 'react';

export type Translate = (key: string, values?: Record<string, string | number>) => string;

export interface Workspace {
  path: string;
  title: string;
  sessionIds: string[];
}

type Selector<State> = <Part>(select: (state: State) => Part) => Part;

/** Every slot's component gets these. */
export interface SlotProps {
  t: Translate;
  useWorkspaces: Selector<{ items: Workspace[] }>;
  useSessions: Selector<{ byId: Record<string, { id: string; retainedBy: { mainView?: number } }> }>;
}

export interface RemoteService {
  [method: string]: (request: unknown, signal?: AbortSignal) => unknown;
}

export interface ClientContext {
  effect(begin: () => () => unknown): void;
  inject(names: string[], apply: (ctx: ClientContext) => void): void;
  get(name: 'uiWorkspace'): { openSession(id: string): void };
  get(name: `remote.${string}`): RemoteService;
  remote: { $mount(contribution: { package: string; descriptors: object[] }): Promise<unknown> };
  locale: {
    register(namespace: string, dictionaries: Record<string, Record<string, string>>): () => void;
    bind(namespace: string): Translate;
  };
  slots: {
    inject(name: string, register: () => unknown): void;
    register<Props>(options: object, component: ComponentType<Props>): unknown;
  };
  uiConversation: { events: { register(definition: object): void } };
}
