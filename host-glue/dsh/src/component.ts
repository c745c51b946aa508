// Runs the component: carries out its effects, turns its tickets into promises, and replaces it after a trap.
import { randomUUID } from 'node:crypto';

import { FsError } from '@deepseek-ai/dsh-fs';

import type { Effect, Failure, IfAbsent } from '../generated/interfaces/shoal-client-runtime.js';
import { Connection, type Started, startWriter } from './connection.ts';
import { type Api, newInstance } from './instance.ts';

/** The instance died with the work in it. A new one has taken its place. */
export class Trapped extends Error {}

interface Waiter {
  finish(): void;
  fail(error: Error): void;
  holdsHost: boolean;
}

function isFailure(thrown: unknown): thrown is Failure {
  return typeof thrown === 'object' && thrown !== null && !(thrown instanceof Error) && 'code' in thrown;
}

export class Component {
  /** Settles once the component has been told where Shoal's own directories are. */
  readonly located: Promise<void>;
  #api!: Api;
  #panic = '';
  #connection?: Connection;
  /** Rises whenever the connection is dropped, so that nothing more is heard of the old one. */
  #generation = 0;
  #starting?: Promise<Started>;
  #started?: Started;
  #timer?: NodeJS.Timeout;
  readonly #waiters = new Map<number, Waiter>();
  readonly #replacedListeners: (() => void)[] = [];
  readonly #umask = process.umask();

  constructor(private readonly warn: (error: unknown) => void) {
    this.#begin();
    this.located = this.#locate(true).then(
      () => {},
      () => {},
    );
  }

  /** A new instance knows nothing: the listener tells it again. */
  onReplaced(listener: () => void): void {
    this.#replacedListeners.push(listener);
  }

  /** Calls the component. A refusal is thrown as the host's coded error. */
  call<Result>(use: (api: Api) => Result): Result {
    const result = this.#guard(use);
    this.#poll();
    return result;
  }

  /** Like `call`, for a question that starts no work. */
  ask<Result>(use: (api: Api) => Result): Result {
    return this.#guard(use);
  }

  /** Like `call`, for news whose sender cannot use an error. */
  tell(use: (api: Api) => void): void {
    try {
      this.call(use);
    } catch (error) {
      if (!(error instanceof Trapped)) this.warn(error);
    }
  }

  /** Starts work, and gives its result. */
  run<Result>(
    start: (api: Api) => number,
    take: (api: Api, ticket: number) => Result,
    signal?: AbortSignal,
    holdsHost = true,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      const ticket = this.#guard(start);
      const cancel = (): void => this.tell((api) => api.runtime.cancel(ticket));
      const fail = (error: unknown): void => {
        signal?.removeEventListener('abort', cancel);
        reject(error);
      };
      const finish = (): void => {
        signal?.removeEventListener('abort', cancel);
        try {
          resolve(this.#guard((api) => take(api, ticket)));
        } catch (error) {
          reject(error);
        }
      };
      this.#waiters.set(ticket, { finish, fail, holdsHost });
      signal?.addEventListener('abort', cancel);
      if (signal?.aborted) cancel();
      else this.#poll();
    });
  }

  /** Like `run`, for work that may never end: it does not keep the host from exiting. */
  listen<Result>(
    start: (api: Api) => number,
    take: (api: Api, ticket: number) => Result,
    signal?: AbortSignal,
  ): Promise<Result> {
    return this.run(start, take, signal, false);
  }

  done(start: (api: Api) => number, signal?: AbortSignal): Promise<void> {
    return this.run(start, (api, ticket) => api.runtime.takeDone(ticket), signal);
  }

  text(start: (api: Api) => number, signal?: AbortSignal): Promise<string> {
    return this.run(start, (api, ticket) => api.runtime.takeText(ticket), signal);
  }

  async dispose(): Promise<void> {
    await this.done((api) => api.runtime.shutDown()).catch(this.warn);
    clearTimeout(this.#timer);
  }

  #begin(): void {
    this.#api = newInstance((text) => (this.#panic += text));
    this.#api.runtime.start({ umask: this.#umask, instance: randomUUID() });
    this.#api.runtime.handleReserved(this.#started?.reserved ?? []);
  }

  #guard<Result>(use: (api: Api) => Result): Result {
    try {
      return use(this.#api);
    } catch (thrown) {
      if (isFailure(thrown)) throw new FsError(thrown.message, thrown.code);
      // An argument of the wrong type never reaches the instance.
      if (thrown instanceof TypeError) throw thrown;
      throw this.#replace(thrown);
    }
  }

  #replace(cause: unknown): Trapped {
    const trapped = new Trapped(
      `Shoal's component failed and was restarted: ${this.#panic || String(cause)}`,
    );
    this.warn(trapped);
    this.#panic = '';
    this.#disconnect();
    const waiters = [...this.#waiters.values()];
    this.#waiters.clear();
    this.#begin();
    for (const listener of this.#replacedListeners) listener();
    for (const waiter of waiters) waiter.fail(trapped);
    return trapped;
  }

  #poll(): void {
    const api = this.#api;
    const now = { monotonicMs: BigInt(Math.floor(performance.now())), unixMs: BigInt(Date.now()) };
    try {
      for (const effect of this.#guard(({ runtime }) => runtime.poll(now))) {
        if (api === this.#api) this.#perform(effect);
      }
    } catch (error) {
      if (!(error instanceof Trapped)) throw error;
    }
    // The socket never keeps the host alive, so the deadline of unfinished work has to.
    if ([...this.#waiters.values()].some((waiter) => waiter.holdsHost)) this.#timer?.ref();
    else this.#timer?.unref();
  }

  #perform(effect: Effect): void {
    switch (effect.tag) {
      case 'connect':
        return void this.#connect(effect.val);
      case 'disconnect':
        return this.#disconnect();
      case 'prove':
        return this.#connection?.prove(effect.val);
      case 'send':
        return this.#connection?.send(effect.val);
      case 'finished': {
        const waiter = this.#waiters.get(effect.val);
        this.#waiters.delete(effect.val);
        return waiter?.finish();
      }
      case 'wake-at':
        clearTimeout(this.#timer);
        this.#timer = setTimeout(
          () => this.#poll(),
          Math.max(Math.ceil(Number(effect.val) - performance.now()), 0) + 1,
        );
    }
  }

  #disconnect(): void {
    this.#generation++;
    this.#connection?.close();
    this.#connection = undefined;
  }

  async #connect(ifAbsent: IfAbsent): Promise<void> {
    this.#disconnect();
    const generation = this.#generation;
    const tell = (use: (runtime: Api['runtime']) => void): void => {
      if (generation === this.#generation) this.tell((api) => use(api.runtime));
    };
    try {
      const stateDir = await this.#locate(ifAbsent === 'start' || ifAbsent === 'replace');
      if (generation !== this.#generation) return;
      this.#connection = new Connection(stateDir, {
        connected: () => tell((runtime) => runtime.handleConnected()),
        received: (bytes) => tell((runtime) => runtime.handleBytes(bytes)),
        closed: (cause) => tell((runtime) => runtime.handleClosed(cause)),
      });
      if (ifAbsent === 'await-start') this.#connection.openWhenStarted();
      else this.#connection.open();
    } catch (error) {
      tell((runtime) => runtime.handleClosed(error instanceof Error ? error.message : String(error)));
    }
  }

  async #locate(start: boolean): Promise<string> {
    if (!start && this.#started) return this.#started.stateDir;
    this.#starting ??= startWriter().finally(() => (this.#starting = undefined));
    const started = (this.#started = await this.#starting);
    this.tell((api) => api.runtime.handleReserved(started.reserved));
    if (started.failure) throw new Error(started.failure);
    return started.stateDir;
  }
}
