// Offers a long-lived host for the tasks of outside agents.
import { randomUUID } from 'node:crypto';

import { resolveDshHome } from '@deepseek-ai/dsh-home-paths';

import type { Directive, Profile as ProfileName } from '../../generated/interfaces/shoal-client-hosting.js';
import { type Component, Trapped } from '../component.ts';
import type { Context, Services as CoreServices } from '../host.ts';
import type { Api } from '../instance.ts';
import type { Plugin } from '../plugin.ts';
import { Actions } from './actions.ts';
import { type Need, Refusal, type TaskAgent, lacking } from './host.ts';
import { NEWS } from './log.ts';
import * as profiles from './profiles.ts';
import { Prompts } from './prompts.ts';

const SDK_SERVER = '@deepseek-ai/dsh-sdk-jsonrpc-server';

export function takeTasks({ ctx: root, component }: Plugin): void {
  const once = (services: string[], profile: ProfileName): void =>
    root.inject(services as (keyof CoreServices)[], (ctx) => host(ctx, component, profile));
  const isSdk = [...root.loader.entries()].some((row) => row.options.name === SDK_SERVER && !row.disabled);
  if (isSdk) once(['agents', 'agentLoop'], 'sdk');
  else once(['sessionController', 'agentLoop'], 'web');
}

function host(ctx: Context, component: Component, profile: ProfileName): void {
  const need: Need = (name) => {
    const service = ctx.get(name as keyof CoreServices);
    if (!service) throw lacking(`the service ${name}`);
    return service as never;
  };
  const followed = new Map<string, TaskAgent>();
  const stir = (session: string): void => {
    if (followed.has(session)) component.tell((api) => api.hosting.stir(session));
  };
  const prompts = new Prompts(ctx, {
    follows: (session) => followed.has(session),
    relays: (session) => component.call((api) => api.hosting.relays(session)),
    changed: stir,
  });
  const actions = new Actions(need, profiles[profile](need), prompts, followed);
  ctx.on('session/event', (session, event) => void (NEWS.has(event.type) && stir(session.id)));
  ctx.on('agent/status', ({ agent }) => stir(agent.id));
  ctx.on('agent/disposed', ({ agent }) => stir(agent.id));

  async function carryOut({ id, action }: Directive, issuer: Api): Promise<void> {
    const outcome = await actions.perform(action).then(
      (val) => ({ tag: 'ok' as const, val: val ?? { tag: 'done' as const } }),
      (error: unknown) => ({ tag: 'err' as const, val: toFailure(error) }),
    );
    component.tell((api) => void (api === issuer && api.hosting.complete(id, outcome)));
  }

  const closing = new AbortController();
  const info = { id: randomUUID(), home: resolveDshHome(), profile, pid: process.pid };
  async function serve(): Promise<void> {
    component.call((api) => api.hosting.begin(info));
    for (;;) {
      const [directive, issuer] = await component.listen(
        (api) => api.hosting.nextDirective(),
        (api, ticket) => [api.hosting.takeDirective(ticket), api] as const,
        closing.signal,
      );
      void carryOut(directive, issuer);
    }
  }
  const keepServing = (): void =>
    void serve().catch((error: unknown) => {
      if (closing.signal.aborted) return;
      if (error instanceof Trapped) keepServing();
      else ctx.logger.warn(error);
    });
  keepServing();
  ctx.effect(() => () => {
    component.tell((api) => api.hosting.end());
    closing.abort();
  });
}

function toFailure(error: unknown): { code: string; message: string } {
  // dsh has no types, so a changed interface shows as a call of something that is not there.
  const code = error instanceof Refusal ? error.code : error instanceof TypeError ? 'HOST_INCOMPATIBLE' : '';
  return { code, message: error instanceof Error ? error.message : String(error) };
}
