// One connection to the writer, from the attempt to its end.
import { execFile } from 'node:child_process';
import {
  type FSWatcher,
  linkSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  watch,
  writeFileSync,
} from 'node:fs';
import { type Socket, connect } from 'node:net';
import { basename, join } from 'node:path';

import { ON_WINDOWS, program } from './platform.ts';

const WRITER = program('shoal-writer');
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
    execFile(WRITER, ['start'], { windowsHide: true }, (error, output) => {
      try {
        resolve(JSON.parse(output) as Started);
      } catch {
        reject(new Error(`${error?.message.trim() ?? `${WRITER} printed no result`}; install Shoal again`));
      }
    });
  });
}

interface Dialled {
  socket: Socket;
  /** What the other end must say first, to show that it is the writer. */
  password: string;
}

function dialSocket(stateDir: string): Dialled {
  const path = join(stateDir, SOCKET_NAME);
  if (Buffer.byteLength(path) <= SOCKET_PATH_BYTES_MAX) return { socket: connect(path), password: '' };
  const short = mkdtempSync('/tmp/shoal-');
  symlinkSync(stateDir, join(short, 'state'));
  const socket = connect(join(short, 'state', SOCKET_NAME));
  const clear = (): void => rmSync(short, { recursive: true, force: true });
  return { socket: socket.once('connect', clear).once('close', clear), password: '' };
}

/** In place of a socket, a file names the writer's pipe. Anyone could take that name once the writer is gone. */
function dialPipe(stateDir: string): Dialled {
  const [, name, password] = /^(.+)\n(.+)\n$/.exec(readFileSync(join(stateDir, SOCKET_NAME), 'utf8')) ?? [];
  if (!name || !password) throw new Error(`${SOCKET_NAME} names no pipe`);
  return { socket: connect(name), password };
}

/** Calls back, with the socket still paused, once the password has been said. Anything else ends the connection. */
function awaitPassword({ socket, password }: Dialled, heard: () => void): void {
  if (!password) return void socket.once('connect', heard);
  socket.on('readable', function listen() {
    const said = socket.read(password.length) as Buffer | null;
    if (!said) return;
    socket.off('readable', listen).off('end', refuse);
    if (said.toString() === password) heard();
    else refuse();
  });
  const refuse = (): void => void socket.destroy(new Error("the pipe is not the writer's"));
  socket.once('end', refuse);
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
    let dialled: Dialled;
    try {
      dialled = (ON_WINDOWS ? dialPipe : dialSocket)(this.stateDir);
    } catch (error) {
      return refused(error as Error);
    }
    const socket = dialled.socket.unref().once('error', refused);
    this.#socket = socket;
    awaitPassword(dialled, () => {
      this.#watcher?.close();
      let cause = 'the connection was closed';
      socket.off('error', refused);
      socket.on('error', (error) => (cause = error.message));
      socket.on('data', (bytes: Buffer) => this.listener.received(bytes));
      socket.on('close', () => this.listener.closed(cause));
      this.listener.connected();
    });
  }

  prove(name: string): void {
    try {
      const proof = join(this.stateDir, basename(name));
      if (ON_WINDOWS) writeFileSync(proof, '');
      else linkSync(join(this.stateDir, LOCK_NAME), proof);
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
