// The packages that dsh supplies at run time.

declare module '@deepseek-ai/dsh-fs' {
  export class FsError extends Error {
    constructor(message: string, code: string);
  }
}

declare module '@deepseek-ai/dsh-fs-sandbox' {
  type FileTarget = import('./host.ts').FileTarget;
  type SandboxPolicy = import('./host.ts').SandboxPolicy;

  export class SandboxedFileSystem {
    protected ctx: import('./host.ts').Context;
    resolve(path: string, options?: object): Promise<FileTarget>;
    stat(
      target: FileTarget,
      signal?: AbortSignal,
    ): Promise<{ version: string; type: string; size: number } | undefined>;
    readText(target: FileTarget, signal?: AbortSignal): Promise<string>;
    streamText(target: FileTarget, signal?: AbortSignal): Promise<AsyncIterable<string>>;
    /** The sandbox's check of a write. It is internal to dsh. */
    checkedTarget(target: FileTarget, policy?: SandboxPolicy): Promise<FileTarget>;
  }
}

declare module '@deepseek-ai/dsh-home-paths' {
  export function resolveDshHome(): string;
}
