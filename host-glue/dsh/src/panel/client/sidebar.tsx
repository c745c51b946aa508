// The sidebar's icon. It is always there, so it also follows the workspace that the person is in.
import { useEffect } from 'react';

import { useShoal } from './context.tsx';
import type { SlotProps } from './host.ts';
import { Icon } from './icons.tsx';
import { useCell } from './store.ts';

const COUNT_MAX = 99;
/** A collapsed sidebar asks for a larger icon. */
const ROW_ICON_SIZE = 16;

function Count({ directory }: { directory: string }) {
  const { view, trouble } = useCell(useShoal().store.feed({ directory }));
  const count = view?.tag === 'project' ? Math.min(view.val.attention, COUNT_MAX) : 0;
  return trouble || count > 0 ? <span className="shoal-count">{trouble ? '!' : count}</span> : null;
}

export function SidebarIcon({ size, useSessions, useWorkspaces }: SlotProps & { size: number }) {
  const { store } = useShoal();
  const directory = useCell(store.directory);
  const session = useSessions(({ byId }) => Object.values(byId).find((one) => one.retainedBy.mainView)?.id);
  const workspaces = useWorkspaces(({ items }) => items);
  const current = workspaces.find(({ sessionIds }) => session && sessionIds.includes(session))?.path;
  const isListed = workspaces.some(({ path }) => path === directory);
  const fallback = isListed ? directory : (current ?? workspaces[0]?.path);
  useEffect(() => store.directory.set(fallback), [store, fallback]);
  useEffect(() => void (current && store.directory.set(current)), [store, current]);
  return (
    <span className="shoal shoal-glyph" data-rail={size > ROW_ICON_SIZE}>
      <Icon name="shoal" size={size} />
      {directory && <Count directory={directory} />}
    </span>
  );
}
