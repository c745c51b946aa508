// Makes instances of the component, with nothing of the outside world in them.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';

import { type ImportObject, type Root, instantiate } from '../generated/shoal.js';

export type Api = Root;

const modules = new Map<string, WebAssembly.Module>();

function coreModule(name: string): WebAssembly.Module {
  const module = modules.get(name) ?? new WebAssembly.Module(readFileSync(new URL(name, import.meta.url)));
  modules.set(name, module);
  return module;
}

/** Rust's standard library imports these; all else that it asks for throws. */
function allowed(report: (text: string) => void): Record<string, unknown> {
  class OutputStream {
    blockingWriteAndFlush(bytes: Uint8Array): void {
      report(Buffer.from(bytes).toString());
    }
  }
  return {
    OutputStream,
    getStderr: () => new OutputStream(),
    getEnvironment: () => [],
    insecureSeed: () => [randomBytes(8).readBigUInt64LE(), randomBytes(8).readBigUInt64LE()],
  };
}

/** `report` gets the text of a panic. */
export function newInstance(report: (text: string) => void): Api {
  const functions = new Proxy(allowed(report), {
    get: (known, name: string) =>
      known[name] ??
      function denied(): never {
        throw new WebAssembly.RuntimeError(`the component may not use ${name}`);
      },
  });
  return instantiate(coreModule, new Proxy({}, { get: () => functions }) as ImportObject);
}
