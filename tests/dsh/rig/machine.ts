// A person's machine, as installing and checking Shoal see it.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const PNPM = fileURLToPath(new URL('../../../host-glue/dsh/node_modules/pnpm/bin/pnpm.cjs', import.meta.url));

export const BASE = '@deepseek-ai/dsh-base';

/** In place of the programs, which are most of a bundle's bytes. */
export const STUBS = { shoal: '#!/bin/sh\n', 'shoal-writer': '#!/bin/sh\n', 'shoal.cwasm': 'stub' };

const locate = (program) =>
  process.env.PATH.split(':')
    .map((directory) => join(directory, program))
    .find(fs.existsSync);

export function put(path, content, mode) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.rmSync(path, { force: true });
  fs.writeFileSync(path, content, { mode });
}

export const readJson = (path) => JSON.parse(fs.readFileSync(path, 'utf8'));

/** Everything below a directory, by relative path: a link's target, a small file's bytes, a large one's size. */
export function tree(root) {
  const describe = (name) => {
    const path = join(root, name);
    const found = fs.lstatSync(path);
    if (found.isSymbolicLink()) return `-> ${fs.readlinkSync(path)}`;
    if (found.isDirectory()) return 'directory';
    const content = found.size > 1 << 16 ? `${found.size} bytes` : fs.readFileSync(path, 'latin1');
    return `${(found.mode & 0o777).toString(8)} ${content}`;
  };
  const names = fs.existsSync(root) ? fs.readdirSync(root, { recursive: true }) : [];
  return Object.fromEntries(names.toSorted().map((name) => [name, describe(name)]));
}

/** The files of a download that get installed. */
export const packaged = (download) =>
  Object.fromEntries(Object.entries(tree(download)).filter(([name]) => !name.startsWith('node_modules')));

/** The command to install a download with. */
export const shoalIn = (download) =>
  ['node_modules', 'bin'].map((name) => join(download, name, 'shoal')).find(fs.existsSync);

/** The world's home directory, with dsh's default home in it and only `tools` on its PATH. */
export class Machine {
  env = {};

  constructor(world, ...tools) {
    this.world = world;
    /** For `world.host`. */
    this.dshHome = { path: this.path('.dsh'), prepare() {} };
    this.command = this.path('.local/bin/shoal');
    this.package = this.path('.local/share/shoal/dsh-shoal');
    fs.mkdirSync(world.path('tools'));
    const own = { dsh: world.dsh, node: process.execPath, pnpm: PNPM };
    for (const tool of tools) fs.symlinkSync(own[tool] ?? locate(tool), world.path('tools', tool));
  }

  path(...parts) {
    return join(this.world.userHome, ...parts);
  }

  profile(name, ...parts) {
    return join(this.dshHome.path, 'profiles', name, ...parts);
  }

  bundles(name) {
    return readJson(this.profile(name, 'package.json')).dsh.profile.bundles;
  }

  makeProfile(name, bundles) {
    put(this.profile(name, 'package.json'), JSON.stringify({ dsh: { profile: { bundles } } }));
  }

  /** Puts a shell script on the PATH. */
  script(name, body) {
    put(this.world.path('tools', name), `#!/bin/sh\n${body}\n`, 0o755);
  }

  /** An unpacked archive, with the `changes` (name to content, or to null). Gives its directory. */
  download(name, changes = {}) {
    const root = this.world.path(name, 'package');
    fs.cpSync(this.world.bundle, root, { recursive: true, filter: (path) => !(basename(path) in changes) });
    for (const [file, content] of Object.entries(changes)) {
      const original = fs
        .readdirSync(this.world.bundle, { recursive: true })
        .find((path) => basename(path) === file);
      if (content !== null)
        put(join(root, original ?? file), content, /^shoal(-writer)?$/.test(file) ? 0o755 : 0o644);
    }
    return root;
  }

  /** For tests that install often and start no writer. The real command lies where it is not copied. */
  slimDownload(name, changes) {
    const root = this.download(name, { ...STUBS, ...changes });
    fs.cpSync(this.world.shoalCommand, join(root, 'node_modules/shoal'));
    return root;
  }

  /** `changes` for an earlier release, which has a file that the present one lacks. */
  get earlier() {
    const read = (name) => fs.readFileSync(join(this.world.bundle, name), 'utf8');
    return {
      'package.json': JSON.stringify({ ...JSON.parse(read('package.json')), version: '0.0.9' }),
      'cordis.patch.yml': `${read('cordis.patch.yml')}# earlier\n`,
      'index.js': `${read('lib/index.js')}// "shoal.core9.wasm"\n// earlier\n`,
      'lib/shoal.core9.wasm': 'earlier',
    };
  }

  /** Gives `{ code, stdout, stderr }`. */
  run(program, words, { env, ...options } = {}) {
    const PATH = `${this.world.path('tools')}:${dirname(this.command)}`;
    return this.world.run(program, words, {
      ...options,
      env: { PATH, DSH_TELEMETRY_DISABLED: '1', ...this.env, ...env },
    });
  }

  /** Runs a program that must succeed, and gives what it printed. */
  async ok(program, words, options) {
    const { code, stdout, stderr } = await this.run(program, words, options);
    assert.equal(code, 0, `${stdout}${stderr}`);
    return stdout;
  }

  install(...profiles) {
    return this.ok(this.world.shoalCommand, ['install', ...profiles.flatMap((name) => ['--profile', name])]);
  }

  dump(profile, options) {
    return this.ok(this.world.dsh, ['--profile', profile, '--dump-config'], options);
  }

  /** Runs `program` under strace, which writes to `world.path('trace')`. */
  traced(options, program, words, more) {
    return this.run(
      locate('strace'),
      ['-qq', '-o', this.world.path('trace'), ...options, program, ...words],
      more,
    );
  }

  /** `shoal doctor --json`: its exit code, and the worst finding on each subject. */
  async doctor({ program = this.world.shoalCommand, ...options } = {}) {
    const { code, stdout } = await this.run(program, ['doctor', '--json'], options);
    const { ok, checks } = JSON.parse(stdout);
    assert.deepEqual([ok, code], checks.some(({ level }) => level === 'failure') ? [false, 1] : [true, 0]);
    for (const { level, fix } of checks) assert.equal(level === 'ok', fix === null);
    const worstLast = ['ok', 'warning', 'failure'].flatMap((wanted) =>
      checks.filter(({ level }) => level === wanted),
    );
    const line = ({ level, detail, fix }) =>
      `${level}: ${detail.replaceAll('\n', ' ')}${fix ? ` Fix: ${fix}` : ''}`;
    return { code, ...Object.fromEntries(worstLast.map((check) => [check.subject, line(check)])) };
  }
}
