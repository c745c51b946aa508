import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { PATIENCE_MS } from './assertions.ts';
import { DshHome } from './home.ts';
import { Host } from './host.ts';
import { Project } from './project.ts';

const { SHOAL_TEST_DSH: DSH, SHOAL_TEST_BUNDLE: BUNDLE } = process.env;
assert.ok(DSH && BUNDLE, 'run this through `cargo xtask`, which fetches dsh and builds the bundle');

// Not /tmp, which dsh's sandbox treats specially; and in no checkout or home directory.
export const SCRATCH = process.env.SHOAL_TEST_SCRATCH ?? '/var/tmp';
const NOTES_KEPT = 40;
const NOTE_LENGTH = 600;

/** Who stands in for root where a test needs file permissions to bind. */
export const STAND_IN = { uid: 65534, gid: 65534, otherGroup: 65533 };
export const isRoot = process.getuid() === 0;

process.umask(0o022);

/** A scratch machine: a home directory, dsh homes, a state directory, projects, and the processes on them. */
export class World {
  static open = new Set();
  hosts = [];
  /** Each ends something that a test started in this world. */
  closers = [];
  #notes = [];
  #names = 0;
  #standIn = false;

  constructor(root = mkdtempSync(join(SCRATCH, 'shoal-'))) {
    this.root = realpathSync(root);
    World.open.add(this);
    this.dsh = DSH;
    this.bundle = BUNDLE;
    this.userHome = this.path('home');
    /** `SHOAL_HOME`. A test may change it before it starts anything. */
    this.stateDir = this.path('state');
    this.home = new DshHome(this, 'dsh-home', BUNDLE);
    this.stockHome = new DshHome(this, 'stock-dsh-home');
    this.controlPlugin = this.path('control.mjs');
    mkdirSync(this.userHome);
    cpSync(new URL('control.mjs', import.meta.url), this.controlPlugin);
  }

  path(...parts) {
    return resolve(this.root, ...parts);
  }

  /** A directory with `files` (name to content), committed to a new repository unless `git` is false. */
  project(files = {}, { git = true, at = `project-${++this.#names}` } = {}) {
    const project = new Project(this.path(at), this.#environment());
    for (const [name, content] of Object.entries(files)) project.write(name, content);
    if (git) {
      project.git('init', '--quiet');
      project.git('add', '--all');
      project.git('commit', '--quiet', '--allow-empty', '--message=Start');
    }
    this.handOver(project.root);
    return project;
  }

  /**
   * Starts dsh. Options:
   * - `cwd`: where it starts, and where its sessions do unless they say otherwise
   * - `profile`: `sdk` (the default), `web`, `acp`, or `headless`, which takes `resume`, a session's id
   * - `home`: `world.home` (the default), which has Shoal, or `world.stockHome`
   * - `mode`: the default permission mode; `selection`: the provider and model of an sdk host
   * - `patch`: more patch rows; `plugins`: names or paths of more plugins; `env`: more variables
   */
  async host(options = {}) {
    const host = new Host(this, `host-${++this.#names}`);
    this.hosts.push(host);
    await host.launch({ home: this.home, cwd: this.userHome, ...options });
    return host;
  }

  /** Writes a plugin for `host({ plugins })`. For most probes `host.run` is enough. */
  plugin(source) {
    const path = this.path(`plugin-${++this.#names}.mjs`);
    writeFileSync(path, source);
    return path;
  }

  get shoalCommand() {
    return join(this.bundle, 'bin', 'shoal');
  }

  /** Starts a writer with these variables, which only a development build heeds. */
  async writer(env) {
    const stdio = ['ignore', 'pipe', 'ignore'];
    await once(this.spawn(`${this.shoalCommand}-writer`, ['serve'], { env, stdio }).stdout, 'data');
  }

  shoal(words, options) {
    return this.run(this.shoalCommand, words, options);
  }

  /** Runs a program to its end, and gives `{ code, stdout, stderr }`. */
  async run(program, words, { cwd = this.userHome, env } = {}) {
    const options = { cwd, env, stdio: ['ignore', 'pipe', 'pipe'], timeout: PATIENCE_MS };
    const child = this.spawn(program, words, options);
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, 'close'),
    ]);
    this.note(`${basename(program)} ${words.join(' ')} -> ${code} ${stdout}${stderr}`);
    return { code, stdout, stderr };
  }

  /** `shoal status --json` in a project. */
  async status(project) {
    const { code, stdout, stderr } = await this.shoal(['status', '--json'], { cwd: project.root });
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  }

  /** If the tests run as root, runs all that follows as `STAND_IN`, from copies that it can reach. */
  dropPrivileges() {
    if (!isRoot) return;
    this.#standIn = true;
    cpSync(dirname(DSH), this.path('dsh'), { recursive: true });
    cpSync(BUNDLE, this.path('bundle'), { recursive: true });
    this.dsh = this.path('dsh', basename(DSH));
    this.bundle = this.path('bundle');
    this.handOver(this.root);
  }

  /** Gives a tree to the user that this world's processes run as. */
  handOver(path) {
    if (this.#standIn) execFileSync('chown', ['-hR', `${STAND_IN.uid}:${STAND_IN.gid}`, path]);
  }

  /** Starts a program in a process group of its own, with nothing of the user's environment but `PATH`. */
  spawn(program, words, { env, ...options }) {
    const { uid, gid, otherGroup } = STAND_IN;
    const asUser = this.#standIn
      ? ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, `--groups=${otherGroup}`]
      : [];
    const [first, ...rest] = [...asUser, program, ...words];
    return spawn(first, rest, { ...options, detached: true, env: { ...this.#environment(), ...env } });
  }

  killGroup(child) {
    try {
      process.kill(-child.pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }

  note(line) {
    const flat = line.replaceAll('\n', '\\n');
    this.#notes.push(flat.length > NOTE_LENGTH ? `${flat.slice(0, NOTE_LENGTH)}...` : flat);
    this.#notes = this.#notes.slice(-NOTES_KEPT);
  }

  /** The calls since the last report, and what the hosts have printed. */
  takeReport() {
    const printed = this.hosts
      .filter((host) => host.output)
      .map((host) => `${host.name} printed:\n${host.output}`);
    return [...this.#notes.splice(0), ...printed].join('\n');
  }

  /** Ends every process of this world, the writer too, and removes its files. */
  async close() {
    if (!World.open.delete(this)) return;
    await Promise.all(this.closers.map((close) => close()));
    await Promise.all(this.hosts.filter((host) => host.process).map((host) => host.kill()));
    if (existsSync(this.stateDir)) await this.shoal(['stop']);
    // A test may have left a directory that its owner cannot empty.
    execFileSync('chmod', ['-R', 'u+rwX', this.root]);
    rmSync(this.root, { recursive: true, maxRetries: 5 });
  }

  #environment() {
    return { PATH: process.env.PATH, LANG: 'C.UTF-8', HOME: this.userHome, SHOAL_HOME: this.stateDir };
  }
}

for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, async () => {
    // The work that is cut short fails as its hosts go.
    process.on('uncaughtException', () => {});
    await Promise.all([...World.open].map((world) => world.close()));
    process.kill(process.pid, signal);
  });
}
