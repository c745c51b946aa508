// The panel's side in the host. It passes the browser's calls to the component, and the views back.

import { Remote, TypertRemoteService } from '@deepseek-ai/dsh-typert-protocol';

import type { Api } from '../instance.ts';
import { program } from '../platform.ts';
import type { Plugin } from '../plugin.ts';
import { type Request, SERVICE, type Subject, type Watched } from './protocol.ts';

declare module '../host.ts' {
  interface Services {
    /** Only a host that serves browsers has it. */
    connection: object;
  }
}

const PROGRAM = program('shoal');

/** As text, since the gateway refuses `undefined` in a value and hides the message of an error. */
function reply(work: Promise<unknown>): Promise<string> {
  return work.then(
    (value) => JSON.stringify({ value }),
    (error: Error) => JSON.stringify({ failure: error.message }),
  );
}

export function servePanel({ ctx, component }: Plugin): void {
  const sheet = (start: (api: Api) => number) =>
    reply(component.run(start, (api, ticket) => api.panel.takeSheet(ticket)));

  // The gateway reads the names of these parameters from the source.
  class Panel extends TypertRemoteService {
    @Remote({ mode: 'stream' })
    async *watch(request: Watched, signal: AbortSignal) {
      const { directory } = request;
      const subject: Subject = directory
        ? { tag: 'project', val: directory }
        : { tag: 'clients', val: PROGRAM };
      for (let seen = ''; !signal.aborted;) {
        const { version, view } = await component.run(
          (api) => api.panel.watch(subject, seen),
          (api, ticket) => api.panel.takeUpdate(ticket),
          signal,
        );
        seen = version;
        yield JSON.stringify(view);
      }
    }

    @Remote
    describe(request: Request<'describe'>) {
      return sheet((api) => api.panel.describe(request.directory, request.detail));
    }

    @Remote
    preview(request: Request<'preview'>) {
      return sheet((api) => api.panel.preview(request.directory, request.repair));
    }

    @Remote
    carryOut(request: Request<'carryOut'>) {
      const { directory, repair, seal } = request;
      return reply(component.done((api) => api.panel.carryOut(directory, repair, seal)));
    }

    @Remote
    act(request: Request<'act'>) {
      return reply(component.done((api) => api.panel.act(request)));
    }

    @Remote
    send(request: Request<'send'>) {
      const { directory, session, text, key } = request;
      return reply(component.text((api) => api.panel.send(directory, session, text, key)));
    }

    @Remote
    saveClient(request: Request<'saveClient'>) {
      return reply(component.done((api) => api.panel.saveClient(request)));
    }
  }

  ctx.inject(['connection'], (scope) => void new Panel(scope, SERVICE));
}
