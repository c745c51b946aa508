// dsh's file provider, with every change sent through the component.
import { lstatSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { setImmediate } from 'node:timers/promises';

import { SandboxedFileSystem } from '@deepseek-ai/dsh-fs-sandbox';

import type {
  Basis,
  Change,
  Extent,
  Finding,
  Guard,
  Mutation,
  Origin,
  Target,
} from '../generated/interfaces/shoal-client-files.js';
import type { Call } from '../generated/interfaces/shoal-client-sessions.js';
import type { ToolCall } from './calls.ts';
import { Trapped } from './component.ts';
import type { FileTarget, SandboxPolicy } from './host.ts';
import type { Api } from './instance.ts';
import { spelled } from './platform.ts';
import type { Plugin } from './plugin.ts';
import { readWhole } from './whole-file.ts';

const PIECE_BYTES = 64 << 10;
const BOM = Buffer.from('\uFEFF');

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

/** The common cases without trips through the thread pool, which take longer than the lookups. */
function resolveAtOnce(path: string, cwd?: string): FileTarget | undefined {
  if (path.trim() === '' || path.includes('..') || !isAbsolute(cwd ?? path)) return undefined;
  const [displayPath, quietly] = [resolve(cwd ?? '', path), { throwIfNoEntry: false }];
  try {
    if (lstatSync(displayPath, quietly)) return { displayPath, targetKey: realpathSync.native(displayPath) };
    const parent = dirname(displayPath);
    if (!statSync(parent, quietly)?.isDirectory()) return undefined;
    return { displayPath, targetKey: join(realpathSync.native(parent), basename(displayPath)) };
  } catch {
    return undefined;
  }
}

/**
 * One string of many megabytes would set off a full garbage collection, and its reader would hold up the event loop.
 * `TextDecoder` is several times slower when it streams.
 */
async function* decodeInPieces(bytes: Buffer): AsyncIterable<string> {
  const decoder = new StringDecoder();
  for (
    let at = bytes.subarray(0, BOM.length).equals(BOM) ? BOM.length : 0;
    at < bytes.length;
    at += PIECE_BYTES
  ) {
    yield decoder.write(bytes.subarray(at, at + PIECE_BYTES));
    await setImmediate();
  }
}

/** Views take the place of the host's versions for these two. */
function isStockTool(running: ToolCall | undefined): boolean {
  return running?.exec.name === 'edit' || running?.exec.name === 'write';
}

function guardOf(intent: Intent): Guard {
  if (!intent) return { tag: 'nothing' };
  return intent.kind === 'createIfAbsent' ? { tag: 'absence' } : { tag: 'version', val: intent.version };
}

function originOf(running: ToolCall | undefined, intent: Intent): Origin {
  if (isStockTool(running)) return { tag: 'file-tool' };
  const command = running?.exec.arguments['command'];
  return {
    tag: 'other',
    val: { guard: guardOf(intent), command: typeof command === 'string' ? command : undefined },
  };
}

function takeMutation(api: Api, ticket: number): Mutation {
  return api.files.takeMutation(ticket);
}

export async function mountFileSystem({ ctx, component, calls, sessions }: Plugin): Promise<void> {
  const bytesMax = component.call((api) => api.files.fileBytesMax());
  let pluginCalls = 0n;

  /** Reads a file for a call. Gives nothing where stock has an error to raise, or the file is too large. */
  async function load(call: Call, target: FileTarget, signal?: AbortSignal) {
    const bytes = await readWhole(target.targetKey, bytesMax).catch(() => undefined);
    if (signal?.aborted) return undefined;
    return bytes && component.call((api) => api.files.loaded(call, spelled(target.targetKey), bytes))
      ? bytes
      : undefined;
  }

  async function readForCall(target: FileTarget, signal?: AbortSignal) {
    const running = calls.current();
    return running && load(running.call, target, signal);
  }

  /** Looks at the file as far as the component wants. */
  async function termsFor(
    fs: SandboxedFileSystem,
    call: Call,
    origin: Origin,
    request: Request,
    finding: Finding = { tag: 'not-looked' },
  ): Promise<[Basis, Extent]> {
    const { target, signal } = request;
    const terms = component.ask((api) => api.files.termsFor(call, toTarget(target), origin, finding));
    if (terms.tag === 'settled') return terms.val;
    if (terms.val === 'content-then-version') await load(call, target, signal);
    const info = await fs.stat(target, signal);
    return termsFor(
      fs,
      call,
      origin,
      request,
      info ? { tag: 'version', val: info.version } : { tag: 'no-file' },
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
      const [basis, extent] = await termsFor(fs, call, originOf(running, request.intent), request);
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
      const target = resolveAtOnce(path, options?.cwd) ?? (await super.resolve(path, options));
      await component.located;
      component.ask((api) => api.files.checkReachable(toTarget(target)));
      return target;
    }

    override async readText(target: FileTarget, signal?: AbortSignal): Promise<string> {
      const bytes = await readForCall(target, signal);
      return bytes ? new TextDecoder().decode(bytes) : super.readText(target, signal);
    }

    override async streamText(target: FileTarget, signal?: AbortSignal): Promise<AsyncIterable<string>> {
      const bytes = await readForCall(target, signal);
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
