// The plugin in dsh's web client.
import type { ComponentType } from 'react';

import { CHAT_NODE, ChatRow, chatEvents } from './chat.tsx';
import { Boundary } from './context.tsx';
import type { ClientContext, SlotProps } from './host.ts';
import { en } from './locales/en.ts';
import { zh } from './locales/zh.ts';
import { Page } from './page.tsx';
import { Remote } from './remote.ts';
import { Settings } from './settings.tsx';
import { SidebarIcon } from './sidebar.tsx';
import { Store } from './store.ts';
import controls from './styles/controls.css';
import page from './styles/page.css';
import timeline from './styles/timeline.css';

const ID = 'shoal';

/** dsh replaces its whole UI with an error if a plugin throws as it loads, or waits for a service in vain. */
function whenAvailable(ctx: ClientContext, services: string[], use: (ctx: ClientContext) => void): void {
  ctx.inject(services, (scope) => {
    try {
      use(scope);
    } catch (error) {
      console.error("Shoal's panel could not start:", error);
    }
  });
}

function mount(ctx: ClientContext): void {
  const store = new Store(new Remote(ctx), (id) => ctx.get('uiWorkspace').openSession(id));
  ctx.effect(() => ctx.locale.register(ID, { en, zh }));
  ctx.effect(() => {
    const style = document.head.appendChild(document.createElement('style'));
    style.textContent = controls + page + timeline;
    return () => style.remove();
  });

  function fill<Props extends SlotProps>(name: string, options: object, Part: ComponentType<Props>): void {
    const Guarded = (props: Props) => (
      <Boundary store={store} t={props.t} quiet={name === 'sidebar.panellist'}>
        <Part {...props} />
      </Boundary>
    );
    ctx.slots.inject(name, () => ctx.slots.register({ name, locale: ID, ...options }, Guarded));
  }

  const entry = { id: ID, order: 50, label: () => 'Shoal' };
  fill('main', { key: ID }, Page);
  fill('sidebar.panellist', entry, SidebarIcon);
  fill('settings.section', entry, Settings);
  fill('conversation.chat.node', { key: CHAT_NODE }, ChatRow);
}

export function apply(ctx: ClientContext): void {
  whenAvailable(ctx, ['slots', 'remote', 'locale'], mount);
  whenAvailable(ctx, ['uiConversation'], (scope) => scope.uiConversation.events.register(chatEvents));
}
