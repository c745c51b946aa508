// Every kind of file, through stock dsh and through Shoal: the same result, or a better one.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { STAND_IN, isRoot, refused, shared, succeeded, test } from './rig/index.ts';

const FILE = 'file.txt';
const OLD = 'one\ntwo\n';
const LATE_NUL = `one\n${'filler\n'.repeat(1300)}\0\n`;
const NEW = 'ONE\ntwo\n';

const hosts = shared((world) => {
  world.dropPrivileges();
  return Promise.all([world.host({ home: world.stockHome }), world.host()]);
});

const python = (code, path) =>
  execFileSync('python3', ['-c', `import os, sys; path = sys.argv[1]; ${code}`, path]).toString();

/** All that matters about each name under `root`, outside `.git`'s own data. */
function describe(root, withAttributes) {
  const names = fs
    .readdirSync(root, { recursive: true })
    .filter((name) => !/\.git\/(?!config|HEAD|hooks\/pre-commit$)/.test(name));
  const entry = (path) => {
    const stat = fs.lstatSync(path);
    const about = { mode: stat.mode.toString(8), uid: stat.uid, gid: stat.gid };
    if (stat.isSymbolicLink()) return { link: fs.readlinkSync(path) };
    if (!stat.isFile()) return about;
    const attributes =
      withAttributes &&
      python('print([(n, os.getxattr(path, n)) for n in sorted(os.listxattr(path))])', path);
    return { ...about, attributes, bytes: fs.readFileSync(path, 'latin1') };
  };
  return Object.fromEntries(names.map((name) => [name, entry(`${root}/${name}`)]));
}

let trials = 0;

/**
 * Reads the row's file in a fresh project, then changes `one` to `ONE` with `tool`. A row has `content`,
 * `path`, `written` (the content of a write), `mode` (the session's), and `prepare(path, project)`.
 */
async function trial(host, tool, row) {
  const { world } = host;
  const { path = FILE, content = OLD, written = NEW, mode, prepare, git = false } = row;
  const place = world.project({ 'outside.txt': OLD }, { git: false, at: `trial-${++trials}` });
  const project = world.project({}, { git, at: place.path('project') });
  if (content !== null) project.write(path, content);
  world.handOver(place.root);
  prepare?.(project.path(path), project);

  const session = await host.session({ cwd: project.root, mode });
  const portable = (result) => ({ isError: result.isError, text: result.text.replaceAll(place.root, '') });
  const before = describe(place.root, row.attributes);
  const read = portable(await session.read(path));
  const result = portable(
    await (tool === 'edit' ? session.edit(path, 'one', 'ONE') : session.write(path, written)),
  );
  return { read, result, before, after: describe(place.root, row.attributes), key: `project/${path}` };
}

/** Runs each row with each tool on both hosts. Reads must match; `check(shoal, stock, row)` judges the rest. */
async function compare(context, rows, check, tools = ['edit', 'write']) {
  const both = await hosts();
  for (const [name, row] of Object.entries(rows)) {
    await context.test(name, async () => {
      for (const tool of row.tools ?? tools) {
        const [stock, shoal] = await Promise.all(both.map((host) => trial(host, tool, row)));
        assert.deepEqual(shoal.read, stock.read);
        check(shoal, stock, row);
      }
    });
  }
}

const chmod = (mode) => (path) => fs.chmodSync(path, mode);
const linkTo = (target) => ({ content: null, prepare: (path) => fs.symlinkSync(target, path) });
const latin1 = (text) => Buffer.from(text).toString('latin1');

test('ordinary files, links and the sandbox behave as in stock', (_, context) =>
  compare(
    context,
    {
      LF: {},
      'lone CR': { content: 'one\rtwo\r', written: 'ONE\rtwo\r' },
      'no final newline': { content: 'one\ntwo', written: 'ONE\ntwo' },
      empty: { content: '' },
      'NUL after 8 KiB': { content: LATE_NUL, tools: ['write'] },
      'content with a lone surrogate': { written: 'ONE\ud800\n', tools: ['write'] },
      'content with NUL': { written: 'ONE\0\n', tools: ['write'] },
      'one long line': { content: `${'x'.repeat(200_000)}one\n`, tools: ['edit'] },
      '20 MB': { content: `one\n${`${'x'.repeat(63)}\n`.repeat(312_500)}`, tools: ['edit'] },
      'mode 755': { prepare: chmod(0o755) },
      'mode 600': { prepare: chmod(0o600) },
      'a name with spaces, CJK and NFD': { path: ' a 文件 e\u0301.txt' },
      'a hard link': { prepare: (path) => fs.linkSync(path, `${path}.twin`) },
      'a symlink to a file inside': {
        path: 'link',
        content: null,
        prepare(path, project) {
          fs.renameSync(project.path('../outside.txt'), project.path(FILE));
          fs.symlinkSync(FILE, path);
        },
      },
      'a symlinked directory': {
        path: 'link/file.txt',
        prepare(_, project) {
          fs.renameSync(project.path('link'), project.path('real'));
          fs.symlinkSync('real', project.path('link'));
        },
      },
      'a symlink to a file outside': linkTo('../outside.txt'),
      'a symlink to a file outside, with full access': {
        ...linkTo('../outside.txt'),
        mode: 'danger-full-access',
      },
      'a path outside': { path: '../outside.txt' },
      'a read-only session': { mode: 'read-only' },
      'a missing file': { content: null, tools: ['edit'] },
      'the git configuration': { git: true, path: '.git/config', content: '# one\n', written: '# ONE\n' },
      'a git hook': { git: true, path: '.git/hooks/pre-commit', prepare: chmod(0o755) },
    },
    (shoal, stock) => assert.deepEqual([shoal.result, shoal.after], [stock.result, stock.after]),
  ));

// The entries of a POSIX ACL that also lets user 4242 read and write.
const ACL = '02000000 01000600ffffffff 0200060092100000 04000400ffffffff 10000600ffffffff 20000400ffffffff';
const setAttribute = (name, hex) => ({
  attributes: true,
  prepare: (path) => python(`os.setxattr(path, '${name}', bytes.fromhex('${hex}'))`, path),
});

test('bytes and metadata outside the change survive, where stock damages them', (_, context) =>
  compare(
    context,
    {
      CRLF: { content: 'one\r\ntwo\r\n' },
      'mostly CRLF': { content: 'one\r\ntwo\r\nthree\n', written: 'ONE\ntwo\nthree\n' },
      'mostly LF': { content: 'one\ntwo\nthree\r\n', written: 'ONE\ntwo\nthree\n' },
      'CRLF after a long first line': { content: `${'x'.repeat(5000)}\r\none\r\n`, tools: ['edit'] },
      'a doubled CR': { content: 'one\r\r\ntwo\r\n', tools: ['edit'] },
      'NUL after 8 KiB': { content: LATE_NUL, tools: ['edit'] },
      'a BOM': { content: `\ufeff${OLD}` },
      'a BOM, CRLF, no final newline and mode 755': {
        content: '\ufeffone\r\ntwo',
        written: 'ONE\ntwo',
        prepare: chmod(0o755),
      },
      'mode 2755': { prepare: chmod(0o2755) },
      'a name of 255 bytes': { path: 'n'.repeat(255) },
      ...(process.platform === 'linux' && {
        'an extended attribute': setAttribute('user.note', '6869'),
        'an ACL': setAttribute('system.posix_acl_access', ACL),
      }),
      ...(isRoot && {
        'another group': { prepare: (path) => fs.chownSync(path, STAND_IN.uid, STAND_IN.otherGroup) },
      }),
    },
    ({ result, before, after, key }, _, { content = OLD }) => {
      succeeded(result);
      assert.deepEqual(after, {
        ...before,
        [key]: { ...before[key], bytes: latin1(content.replace('one', 'ONE')) },
      });
    },
  ));

test('a new file and its parents follow the umask', (_, context) =>
  compare(
    context,
    {
      'a new file': { content: null },
      'missing parents': { path: 'a/b/file.txt', content: null },
      'an NFD name asked for in NFC': {
        path: '\u00e9.txt',
        content: null,
        prepare: (_, project) => project.write('e\u0301.txt', OLD),
      },
    },
    ({ result, after, key }, stock) => {
      assert.deepEqual(result, stock.result);
      assert.deepEqual(after, { ...stock.after, [key]: { ...stock.after[key], mode: '100644' } });
    },
    ['write'],
  ));

const NOT_TEXT = /binary|UTF-8|UTF-16/;
const NOT_A_FILE = /not a regular file/;
const ownedByRoot = (mode) => (path) => {
  fs.chownSync(path, 0, 0);
  fs.chmodSync(path, mode);
};

test('what cannot be changed safely is refused by name and left alone', (_, context) =>
  compare(
    context,
    {
      'UTF-16': { content: Buffer.from(`\ufeff${OLD}`, 'utf16le'), cause: NOT_TEXT },
      'an early NUL': { content: 'one\0\n', cause: NOT_TEXT },
      'Latin-1': { content: Buffer.from('one caf\u00e9\n', 'latin1'), cause: NOT_TEXT },
      'a directory': { content: null, prepare: (path) => fs.mkdirSync(path), cause: NOT_A_FILE },
      'a named pipe': { content: null, prepare: (path) => execFileSync('mkfifo', [path]), cause: NOT_A_FILE },
      'a dangling symlink': { ...linkTo('nowhere'), cause: NOT_A_FILE },
      'mode 444': { prepare: chmod(0o444), cause: /PATH_NOT_ALLOWED.*(read-only|not writable)/ },
      'a directory of mode 555': {
        prepare: (_, project) => fs.chmodSync(project.root, 0o555),
        cause: /PATH_NOT_ALLOWED.*director/,
      },
      "git's own data": {
        git: true,
        path: '.git/HEAD',
        content: 'ref: refs/heads/one\n',
        cause: /PATH_NOT_ALLOWED.*git/i,
      },
      'a write after one cut line': {
        content: `${'x'.repeat(200_000)}one\n`,
        tools: ['write'],
        cause: /READ_REQUIRED/,
      },
      'a write after one window': { content: 'one\n'.repeat(3000), tools: ['write'], cause: /READ_REQUIRED/ },
      ...(isRoot && {
        "another owner's file": { prepare: ownedByRoot(0o644), cause: /PATH_NOT_ALLOWED/ },
        "another owner's writable file": { prepare: ownedByRoot(0o666), cause: /own/ },
      }),
    },
    ({ result, before, after }, _, { cause }) => {
      refused(result, cause);
      assert.deepEqual(after, before);
    },
  ));

test('a file over 64 MiB can be read but not changed', async () => {
  const [, host] = await hosts();
  const project = host.world.project(
    { [FILE]: `one\n${`${'x'.repeat(1023)}\n`.repeat(65_536)}` },
    { git: false },
  );
  const a = await host.session({ cwd: project.root });
  succeeded(await a.read(FILE, { limit: 1 }));
  refused(await a.edit(FILE, 'one', 'ONE'), 'PAYLOAD_TOO_LARGE');
  assert.ok(project.read(FILE).startsWith('one\n'));
});

test('a file in the system temp directory can be changed, as in stock', async () => {
  const [, host] = await hosts();
  const temporary = host.world.project({ [FILE]: OLD }, { git: false, at: fs.mkdtempSync('/tmp/shoal-') });
  try {
    const a = await host.session({ cwd: host.world.project({}, { git: false }).root });
    await a.read(temporary.path(FILE));
    succeeded(await a.edit(temporary.path(FILE), 'one', 'ONE'));
    assert.equal(temporary.read(FILE), NEW);
  } finally {
    fs.rmSync(temporary.root, { recursive: true });
  }
});
