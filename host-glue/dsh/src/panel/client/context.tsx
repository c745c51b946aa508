// What every part of the panel is given, and the boundary that keeps its faults from dsh's UI.
import { Component, type ReactNode, createContext, useContext, useState } from 'react';

import type { Translate } from './host.ts';
import type { Store } from './store.ts';

interface Shared {
  store: Store;
  t: Translate;
}

const Context = createContext<Shared>(undefined as never);

export const useShoal = (): Shared => useContext(Context);

/** Runs actions, and tells whether one is under way. */
export function useAttempt(): [busy: boolean, attempt: Store['attempt']] {
  const { store } = useShoal();
  const [busy, setBusy] = useState(false);
  const attempt: Store['attempt'] = (action) => {
    setBusy(true);
    return store.attempt(action).finally(() => setBusy(false));
  };
  return [busy, attempt];
}

export class Boundary extends Component<Shared & { children: ReactNode; quiet?: boolean }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render(): ReactNode {
    const { store, t, children, quiet } = this.props;
    const { error } = this.state;
    if (!error) return <Context.Provider value={{ store, t }}>{children}</Context.Provider>;
    if (quiet) return null;
    return (
      <div className="shoal shoal-empty" role="alert">
        <h2>{t('crash')}</h2>
        <p>{error.message}</p>
        <button className="shoal-button" onClick={() => this.setState({ error: undefined })}>
          {t('retry')}
        </button>
      </div>
    );
  }
}
