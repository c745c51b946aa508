// What the browser may ask of the host. Each call takes one argument and gives JSON text.
import type * as Panel from '../../generated/interfaces/shoal-client-panel.js';

export type * from '../../generated/interfaces/shoal-client-panel.js';

export const SERVICE = 'shoalPanel';

export interface Calls {
  describe(request: { directory: string; detail: Panel.Detail }): Panel.Sheet;
  preview(request: { directory: string; repair: Panel.Repair }): Panel.Sheet;
  carryOut(request: { directory: string; repair: Panel.Repair; seal: string }): void;
  act(request: Panel.Action): void;
  send(request: { directory: string; session: string; text: string; key: string }): string;
  saveClient(request: Panel.ClientEdit): void;
}

export type Request<Name extends keyof Calls> = Parameters<Calls[Name]>[0];

export type Reply<Value> = { value: Value } | { failure: string };

/** What the stream `watch` follows: the project that holds a directory, or with none, the clients. */
export interface Watched {
  directory?: string;
}
