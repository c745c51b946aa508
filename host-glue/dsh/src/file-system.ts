// dsh's file provider, with every change sent through the component.
import { realpathSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isAbsolute, resolve } from 'node:path';

import { FsError } from '@deepseek-ai/dsh-fs';
import { SandboxedFileSystem } from '@deepseek-ai/dsh-fs-sandbox';

import type { Basis, Change, Mutation, Target } from '../generated/interfaces/shoal-client-files.js';
import type { Call } from '../generated/interfaces/shoal-client-sessions.js';
import type { ToolCall } from './calls.ts';
import { Trapped } from './component.ts';
import type { FileTarget, SandboxPolicy } from './host.ts';
import type { Api } from './instance.ts';
import { spelled } from './platform.ts';
import type { Plugin } from './plugin.ts';

const PIECE_BYTES = 64 << 10;

/** The host's own guard on a change. */
type Intent = { kind: 'createIfAbsent' } | { kind?: 'replaceIfVersion'; version: string } | undefined;

interface Edit {
  oldString: string;
  newString: string;
  replaceAll?: boolean;
}

interface Request {
  target: FileTarget;
  change: Change;
  intent: Intent;
  signal?: AbortSignal;
  policy?: SandboxPolicy;
}

export function toTarget({ targetKey, displayPath }: FileTarget): Target {
  return { path: spelled(targetKey), displayPath };
}

/** The common case without a trip through the thread pool, which takes longer than the lookup. */
function resolveExisting(path: string, cwd?: string): FileTarget | undefined {
  if (path.trim() === '' || path.includes('..') || !isAbsolute(cwd ?? path)) return undefined;
  try {
    const displayPath = resolve(cwd ?? '', path);
    return { displayPath, targetKey: realpathSync.native(displayPath) };
  } catch {
    return undefined;
  }
}

/** One string of many megabytes would set off a full garbage collection. */
async function* decodeInPieces(bytes: Uint8Array): AsyncIterable<string> {
  const decoder = new TextDecoder();
  for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
    yield decoder.decode(bytes.subarray(at, at + PIECE_BYTES), { stream: true });
  }
}

/** Views take the place of the host's versions for these two. */
function isStockTool(running: ToolCall | undefined): boolean {
  return running?.exec.name === 'edit' || running?.exec.name === 'write';
}

function takeMutation(api: Api, ticket: number): Mutation {
  return api.files.takeMutation(ticket);
}

export async function mountFileSystem({ ctx, component, calls, sessions }: Plugin): Promise<void> {
  const bytesMax = component.call((api) => api.files.fileBytesMax());
  let pluginCalls = 0n;

  /** Reads a file for a call. Gives nothing where stock has an error to raise, or the file is too large. */
  async function load(fs: SandboxedFileSystem, call: Call, target: FileTarget, signal?: AbortSignal) {
    const info = await fs.stat(target, signal);
    if (info?.type !== 'file' || info.size > bytesMax) return undefined;
    const bytes = await readFile(target.targetKey, { signal }).catch(() => undefined);
    return bytes && component.call((api) => api.files.loaded(call, spelled(target.targetKey), bytes))
      ? bytes
      : undefined;
  }

  async function readForCall(fs: SandboxedFileSystem, target: FileTarget, signal?: AbortSignal) {
    const running = calls.current();
    return running && load(fs, running.call, target, signal);
  }

  /** Turns the guard that another tool or plugin asked for into a basis. */
  async function basisOf(
    fs: SandboxedFileSystem,
    call: Call,
    { target, intent, signal }: Request,
  ): Promise<Basis> {
    if (!intent) return 'anything';
    if (intent.kind === 'createIfAbsent') return 'absence';
    const loaded = component.call((api) => api.files.hasLoaded(call, spelled(target.targetKey)));
    // `str_replace_editor` inserts at a line number from an earlier view, which no merge can mend.
    if (loaded && calls.current()?.exec.arguments['command'] !== 'insert') return 'view';
    if (!loaded) await load(fs, call, target, signal);
    if ((await fs.stat(target, signal))?.version === intent.version) return 'view';
    throw new FsError(
      `cannot write "${target.displayPath}": file changed since it was read`,
      'FS_STALE_VERSION',
    );
  }

  async function mutate(fs: SandboxedFileSystem, request: Request): Promise<Mutation & { version: string }> {
    const { change, signal, policy } = request;
    const checked = await fs.checkedTarget(request.target, policy);
    const target = toTarget(checked);
    const running = calls.current();
    const stock = isStockTool(running);
    const call = running?.call ?? {
      session: sessions.local((policy ?? ctx.sandboxPolicy.resolve()).workspaceRoot),
      position: pluginCalls++,
      id: '',
      byProgram: false,
    };
    try {
      const basis = stock ? 'view' : await basisOf(fs, call, request);
      const extent = stock && !call.byProgram ? 'window' : 'whole';
      const mutation = await component
        .run((api) => api.files.mutate(call, target, change, basis, extent), takeMutation, signal)
        .catch((error: unknown) => {
          if (!(error instanceof Trapped)) throw error;
          return component.run((api) => api.files.resumeMutation(call, target), takeMutation);
        });
      if (mutation.note) running?.notes.push(mutation.note);
      return { ...mutation, version: (stock ? undefined : await fs.stat(checked))?.version ?? 'unknown' };
    } finally {
      if (!running) component.tell((api) => api.files.endCall(call));
    }
  }

  class ShoalFileSystem extends SandboxedFileSystem {
    override async resolve(path: string, options?: { cwd?: string }): Promise<FileTarget> {
      const target = resolveExisting(path, options?.cwd) ?? (await super.resolve(path, options));
      await component.located;
      component.call((api) => api.files.checkReachable(toTarget(target)));
      return target;
    }

    override async readText(target: FileTarget, signal?: AbortSignal): Promise<string> {
      const bytes = await readForCall(this, target, signal);
      return bytes ? new TextDecoder().decode(bytes) : super.readText(target, signal);
    }

    override async streamText(target: FileTarget, signal?: AbortSignal): Promise<AsyncIterable<string>> {
      const bytes = await readForCall(this, target, signal);
      return bytes ? decodeInPieces(bytes) : super.streamText(target, signal);
    }

    async writeText(
      target: FileTarget,
      content: string,
      intent: Intent,
      signal?: AbortSignal,
      policy?: SandboxPolicy,
    ) {
      const change: Change = { tag: 'write', val: Buffer.from(content) };
      const { before, after, version } = await mutate(this, { target, change, intent, signal, policy });
      return {
        operation: before === undefined ? 'create' : 'update',
        version,
        before: before ?? null,
        after,
      };
    }

    async editText(
      target: FileTarget,
      edit: Edit,
      intent: Intent,
      signal?: AbortSignal,
      policy?: SandboxPolicy,
    ) {
      const val = { oldText: edit.oldString, newText: edit.newString, everywhere: edit.replaceAll ?? false };
      const change: Change = { tag: 'edit', val };
      const { before, after, version } = await mutate(this, { target, change, intent, signal, policy });
      return { version, before: before ?? '', after };
    }
  }

  // The host's policy would refuse an edit of a file that changed; the component decides that.
  ctx.on('fs/edit-intent', (_, exec, next) => (exec && isStockTool(calls.of(exec)) ? undefined : next()), {
    prepend: true,
  });
  await ctx.plugin(ShoalFileSystem, {});
}
