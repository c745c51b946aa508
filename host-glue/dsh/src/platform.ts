// What differs on Windows: the spelling of paths, and the names of programs.
import { fileURLToPath } from 'node:url';

export const ON_WINDOWS = process.platform === 'win32';

/** An absolute path as the component and the writer spell it: with `/` between names, after `C:` or a share. */
export function spelled(path: string): string {
  return ON_WINDOWS ? path.replaceAll('\\', '/').replace(/^[a-z]:/, (drive) => drive.toUpperCase()) : path;
}

/** A program of this bundle. */
export function program(name: 'shoal' | 'shoal-writer'): string {
  return fileURLToPath(new URL(`../bin/${name}${ON_WINDOWS ? '.exe' : ''}`, import.meta.url));
}
