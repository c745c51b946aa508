// A button for each thing that the component offers.
import { type Dispatch, type SetStateAction, createContext, useContext } from 'react';

import type { Offer } from '../protocol.ts';
import { useAttempt, useShoal } from './context.tsx';
import { offerLabel } from './words.ts';

/** What a dialog is open on. */
export type Shown =
  | Extract<Offer, { tag: 'repair' | 'inspect' | 'message' }>
  | { tag: 'lane'; val: string }
  | { tag: 'mark'; val: string };

export const ShowContext = createContext<Dispatch<SetStateAction<Shown | undefined>>>(() => {});

export function Offers({ offers }: { offers: Offer[] }) {
  const { store, t } = useShoal();
  const show = useContext(ShowContext);
  const [busy, attempt] = useAttempt();

  async function open(session: string): Promise<void> {
    try {
      store.openSession(session);
    } catch {
      throw new Error(t('open.elsewhere'));
    }
  }

  function accept(offer: Offer): void {
    if (offer.tag === 'act') void attempt(() => store.remote.call('act', offer.val));
    else if (offer.tag === 'open') void attempt(() => open(offer.val));
    else show(offer);
  }

  return (
    <div className="shoal-offers">
      {offers.map((offer) => (
        <button
          key={offerLabel(t, offer)}
          className="shoal-button"
          // `disabled` would drop the keyboard's focus.
          aria-disabled={busy}
          onClick={() => busy || accept(offer)}
        >
          {offerLabel(t, offer)}
        </button>
      ))}
    </div>
  );
}
