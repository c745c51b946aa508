// What outlives a view: the pushed state, the chosen workspace, and how the last action went.
import { useSyncExternalStore } from 'react';

import type { View, Watched } from '../protocol.ts';
import type { Remote } from './remote.ts';

const RESUBSCRIBE_MS = 1000;

export class Cell<Value> {
  protected readonly listeners = new Set<() => void>();

  constructor(public value: Value) {}

  set(value: Value): void {
    this.value = value;
    for (const listener of this.listeners) listener();
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    this.listenersChanged();
    return () => {
      this.listeners.delete(listener);
      this.listenersChanged();
    };
  };

  protected listenersChanged(): void {}
}

export const useCell = <Value>(cell: Cell<Value>): Value =>
  useSyncExternalStore(cell.subscribe, () => cell.value);

export interface Followed {
  /** The last that arrived, which with `trouble` is out of date. */
  view?: Exclude<View, { tag: 'fault' }>;
  trouble?: { kind: 'disconnected' } | { kind: 'fault'; message: string };
}

/** One stream, shared by all who listen, and open only while somebody does. */
export class Feed extends Cell<Followed> {
  #stop?: AbortController;

  constructor(
    private readonly remote: Remote,
    private readonly watched: Watched,
  ) {
    super({});
  }

  restart(): void {
    this.#stop?.abort();
    this.#stop = new AbortController();
    void this.#follow(this.#stop.signal);
  }

  protected override listenersChanged(): void {
    if (this.listeners.size === 0) {
      this.#stop?.abort();
      this.#stop = undefined;
      this.value = {};
    } else if (!this.#stop) this.restart();
  }

  async #follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        for await (const view of this.remote.watch(this.watched, signal)) {
          if (signal.aborted) return;
          if (view.tag !== 'fault') this.set({ view });
          else this.set({ ...this.value, trouble: { kind: 'fault', message: view.val.message } });
        }
      } catch {
        // However the stream ended, the remedy is the same.
      }
      if (signal.aborted) return;
      this.set({ ...this.value, trouble: { kind: 'disconnected' } });
      await new Promise((resolve) => setTimeout(resolve, RESUBSCRIBE_MS));
    }
  }
}

export interface Outcome {
  /** It stays until an action succeeds. */
  error?: string;
  note?: string;
}

export class Store {
  readonly directory = new Cell<string | undefined>(undefined);
  readonly outcome = new Cell<Outcome>({});
  readonly #feeds = new Map<string | undefined, Feed>();
  #attempts = 0;

  constructor(
    readonly remote: Remote,
    readonly openSession: (id: string) => void,
  ) {}

  feed(watched: Watched): Feed {
    const feed = this.#feeds.get(watched.directory) ?? new Feed(this.remote, watched);
    this.#feeds.set(watched.directory, feed);
    return feed;
  }

  /** Runs an action, which may give a note, and tells whether it succeeded. */
  async attempt(action: () => Promise<string | void>): Promise<boolean> {
    const attempt = ++this.#attempts;
    try {
      const note = (await action()) || undefined;
      // A late success must not hide a newer failure.
      if (attempt === this.#attempts) this.outcome.set({ note });
      return true;
    } catch (error) {
      this.outcome.set({ error: (error as Error).message });
      return false;
    }
  }
}
