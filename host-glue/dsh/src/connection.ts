// One connection to the writer, from the attempt to its end.
import { execFile } from 'node:child_process';
import { type FSWatcher, closeSync, linkSync, openSync, watch } from 'node:fs';
import { type Socket, connect } from 'node:net';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const WRITER = fileURLToPath(new URL('../bin/shoal-writer', import.meta.url));
const LOCK_NAME = 'writer.lock';
const SOCKET_NAME = 'writer.sock';
/** The shortest `sun_path` of any supported system. */
const SOCKET_PATH_BYTES_MAX = 103;

/** What `shoal-writer start` prints. */
export interface Started {
  stateDir: string;
  reserved: string[];
  failure: string | null;
}

export function startWriter(): Promise<Started> {
  return new Promise((resolve, reject) => {
    // It describes a failure on its standard output too.
    execFile(WRITER, ['start'], (error, output) => {
      try {
        resolve(JSON.parse(output) as Started);
      } catch {
        reject(new Error(`${error?.message.trim() ?? `${WRITER} printed no result`}; install Shoal again`));
      }
    });
  });
}

export interface Listener {
  connected(): void;
  received(bytes: Uint8Array): void;
  closed(cause: string): void;
}

export class Connection {
  #socket?: Socket;
  #watcher?: FSWatcher;

  constructor(
    private readonly stateDir: string,
    private readonly listener: Listener,
  ) {}

  open(): void {
    this.#dial((error) => this.listener.closed(error.message));
  }

  /** Tries now, and again whenever a writer makes its socket. */
  openWhenStarted(): void {
    const attempt = (): void => this.#dial(() => {});
    this.#watcher = watch(this.stateDir, { persistent: false }, (_, name) => {
      if (name === SOCKET_NAME) attempt();
    }).on('error', (error) => this.listener.closed(error.message));
    attempt();
  }

  #dial(refused: (error: Error) => void): void {
    this.#socket?.destroy();
    const socket = this.#connect().unref().once('error', refused);
    this.#socket = socket;
    socket.once('connect', () => {
      this.#watcher?.close();
      let cause = 'the connection was closed';
      socket.off('error', refused);
      socket.on('error', (error) => (cause = error.message));
      socket.on('data', (bytes: Buffer) => this.listener.received(bytes));
      socket.on('close', () => this.listener.closed(cause));
      this.listener.connected();
    });
  }

  #connect(): Socket {
    const path = join(this.stateDir, SOCKET_NAME);
    if (Buffer.byteLength(path) <= SOCKET_PATH_BYTES_MAX) return connect(path);
    const directory = openSync(this.stateDir, 'r');
    return connect(`/proc/self/fd/${directory}/${SOCKET_NAME}`).once('close', () => closeSync(directory));
  }

  prove(name: string): void {
    try {
      linkSync(join(this.stateDir, LOCK_NAME), join(this.stateDir, basename(name)));
    } catch {
      // The writer finds no proof, and says so.
    }
  }

  send(bytes: Uint8Array): void {
    this.#socket?.write(bytes);
  }

  close(): void {
    this.#watcher?.close();
    this.#socket?.destroy();
  }
}
