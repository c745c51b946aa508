// `ctx.shoal` for other plugins, and the `/shoal` command.
import type { Filter, Viewer } from '../generated/interfaces/shoal-client-feed.js';
import type { Api } from './instance.ts';
import { spelled } from './platform.ts';
import type { Plugin } from './plugin.ts';

/** A session of this host, or the person in the project that holds a directory. */
export type Asker = { sessionId: string } | { directory: string };

export interface Reading {
  filter?: Filter;
  signal?: AbortSignal;
}

export interface Outgoing {
  to: string;
  text: string;
  wake?: boolean;
  key?: string;
}

export interface ShoalService {
  snapshot(asker: Asker, options?: Reading & { page?: string; limit?: number }): Promise<unknown>;
  events(asker: Asker, cursor: string, options?: Reading & { waitMs?: number }): Promise<unknown>;
  message(asker: Asker, id: string): Promise<unknown>;
  /** As the person. */
  send(directory: string, mail: Outgoing): Promise<unknown>;
  /** `seq` is that of a `tool/call` event in the session's log. */
  mutations(sessionId: string, seq: number): Promise<unknown>;
}

function viewer(asker: Asker): Viewer {
  return 'sessionId' in asker
    ? { tag: 'session', val: asker.sessionId }
    : { tag: 'person', val: asker.directory };
}

export function shoalService({ component }: Plugin): ShoalService {
  const parsed = async (start: (api: Api) => number, signal?: AbortSignal): Promise<unknown> =>
    JSON.parse(await component.text(start, signal));
  return {
    snapshot: (asker, { filter = {}, page, limit, signal } = {}) =>
      parsed((api) => api.feed.snapshot(viewer(asker), filter, page, limit), signal),
    events: async (asker, cursor, { filter = {}, waitMs, signal } = {}) =>
      JSON.parse(
        await component.listen(
          (api) => api.feed.events(viewer(asker), filter, cursor, waitMs),
          (api, ticket) => api.runtime.takeText(ticket),
          signal,
        ),
      ),
    message: (asker, id) => parsed((api) => api.feed.message(viewer(asker), id)),
    send: (directory, { to, text, wake = true, key }) =>
      parsed((api) => api.mailCommands.send({ directory, style: 'json' }, { to, text, wake, key })),
    mutations: (sessionId, seq) => parsed((api) => api.feed.mutations(sessionId, BigInt(seq))),
  };
}

export function registerCommand({ ctx, component }: Plugin): void {
  ctx.inject(['commands'], ({ commands }) => {
    commands.register({
      name: 'shoal',
      description: 'Show who works in this project, what they hold, and the mail that waits',
      async handler({ agent, signal }) {
        const directory = spelled(agent.session.header.cwd ?? process.cwd());
        try {
          const text = await component.text(
            (api) => api.commands.status({ directory, style: 'plain' }),
            signal,
          );
          return { kind: 'success', text };
        } catch (error) {
          return { kind: 'error', text: (error as Error).message };
        }
      },
    });
  });
}
