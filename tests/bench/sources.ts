// Real source text for the benchmarks, from the crates that Cargo.lock pins. None of it is in this repository.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';

/** Up to this size, a source is one whole file. */
const WHOLE_BYTES_MAX = 50_000;
const PLACE_LENGTH_MIN = 20;

function fetchedCrates() {
  const words = ['metadata', '--locked', '--format-version=1', '--filter-platform=host-tuple'];
  const { packages } = JSON.parse(execFileSync('cargo', words, { encoding: 'utf8', maxBuffer: Infinity }));
  return packages.filter((crate) => crate.source).map((crate) => dirname(crate.manifest_path));
}

const crates = fetchedCrates().sort();
const rustFiles = crates.flatMap((crate) =>
  readdirSync(crate, { recursive: true })
    .filter((name) => name.endsWith('.rs'))
    .sort()
    .map((name) => ({ path: join(crate, name), bytes: statSync(join(crate, name)).size })),
);

/** SQLite's amalgamation and then Rust files, as far as whole lines fit in `bytes`. */
export function joinedSource(bytes) {
  const sqlite = crates.find((crate) => crate.includes('libsqlite3-sys'));
  const parts = [readFileSync(join(sqlite, 'sqlite3', 'sqlite3.c'))];
  let size = parts[0].length;
  for (const file of rustFiles) {
    if (size >= bytes) break;
    const part = readFileSync(file.path);
    // Stock would even out the mixed endings that joining made.
    if (part.includes('\r')) continue;
    parts.push(part);
    size += file.bytes;
  }
  assert.ok(size >= bytes, `the pinned crates have only ${size} bytes of source`);
  const joined = Buffer.concat(parts, bytes);
  return joined.toString('utf8', 0, joined.lastIndexOf('\n') + 1);
}

/** The first line from `share` of the way down that an edit can name, with its number. */
function placeIn(text, share) {
  const lines = text.split('\n');
  const isSole = (line) => text.indexOf(line) === text.lastIndexOf(line);
  const index = lines.findIndex(
    (line, at) => at >= lines.length * share && line.trim().length >= PLACE_LENGTH_MIN && isSole(line),
  );
  return index < 0 ? undefined : { text: lines[index], number: index + 1 };
}

function withPlaces(name, text) {
  const [theirs, mine] = [placeIn(text, 0.2), placeIn(text, 0.5)];
  return mine && theirs.number + 1 < mine.number ? { name, text, mine, theirs } : undefined;
}

/** A text of about that size, with a line for one session to change (`mine`) and one for another (`theirs`). */
export function realSource(bytes) {
  if (bytes > WHOLE_BYTES_MAX) return withPlaces('sqlite3.c, then Rust files', joinedSource(bytes));
  const distance = (file) => Math.abs(file.bytes - bytes);
  for (const { path } of rustFiles.toSorted((one, other) => distance(one) - distance(other))) {
    const source = withPlaces(relative(dirname(crates[0]), path), readFileSync(path, 'utf8'));
    if (source) return source;
  }
  throw new Error('no pinned crate has a file with two lines to change');
}
