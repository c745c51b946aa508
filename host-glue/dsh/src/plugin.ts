// What every part of the plugin is given.
import type { Calls } from './calls.ts';
import type { Component } from './component.ts';
import type { Context } from './host.ts';
import type { Sessions } from './sessions.ts';

export interface Plugin {
  ctx: Context;
  component: Component;
  sessions: Sessions;
  calls: Calls;
}
