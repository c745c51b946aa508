// Reads a file in fewer trips through the thread pool than `readFile`, which takes one for each 512 KiB.
import { statSync } from 'node:fs';
import { open } from 'node:fs/promises';

/** Gives nothing unless it is a regular file of at most `bytesMax`. */
export async function readWhole(path: string, bytesMax: number): Promise<Buffer | undefined> {
  const stat = statSync(path);
  if (!stat.isFile() || stat.size > bytesMax) return undefined;
  const file = await open(path);
  try {
    // The spare byte shows a file that has grown, or whose size says nothing, as under /proc.
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafeSlow(stat.size + 1), { position: 0 });
    if (bytesRead === stat.size) return buffer.subarray(0, bytesRead);
    const bytes = await file.readFile();
    return bytes.length <= bytesMax ? bytes : undefined;
  } finally {
    await file.close();
  }
}
