// `shoal doctor`, on machines that are well and machines that are not.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from './rig/index.ts';
import { BASE, Machine, put, readJson, tree } from './rig/machine.ts';

function assertFinds(found, expected) {
  for (const [subject, pattern] of Object.entries(expected))
    assert.match(String(found[subject]), pattern, subject);
}

test('doctor passes a good installation, reaches no network and leaves nothing behind', async (world) => {
  const machine = new Machine(world, 'dsh', 'bwrap', 'true');
  const project = world.project({ 'a.txt': 'a' }, { git: false });
  machine.makeProfile('desktop', [BASE]);
  await machine.install('desktop', 'web');
  const { writer } = await world.status(project);
  fs.mkdirSync(world.path('tmp'));

  const options = {
    cwd: project.root,
    env: { TMPDIR: world.path('tmp'), DSH_TELEMETRY_DISABLED: undefined },
  };
  const trace = ['-f', '--seccomp-bpf', '-e', 'trace=connect,execve'];
  const { code, stdout } = await machine.traced(trace, machine.command, ['doctor'], options);
  assert.equal(code, 0, stdout);
  assert.deepEqual(
    stdout
      .trim()
      .split('\n')
      .map((line) => line.split(/  +/, 2).join(' ')),
    [
      'shoal',
      'dsh',
      'hooks',
      'profile desktop',
      'profile web',
      'sandbox',
      'service',
      'state directory',
      'settings',
      'database',
      'writer',
      'filesystem',
    ].map((subject) => `ok ${subject}`),
  );
  assert.match(stdout, new RegExp(`writer +${writer.version}, pid ${writer.pid}, .*writer\\.log`));
  assert.match(stdout, /desktop .*not run/);
  const calls = fs.readFileSync(world.path('trace'), 'utf8');
  assert.match(calls, /"--profile", "probe"/);
  assert.doesNotMatch(calls, /AF_INET/);
  assert.deepEqual(Object.keys(tree(project.root)), ['a.txt']);
  assert.deepEqual(
    fs.readdirSync(world.path('tmp')).filter((name) => /shoal/.test(name)),
    [],
  );
});

test('doctor names what is wrong with each profile, and its fix', async (world) => {
  const machine = new Machine(world);
  assertFinds(await machine.doctor(), {
    code: /0/,
    dsh: /^warning: not on the PATH/,
    profiles: /^warning: no profile .* Fix: run `shoal install`/,
    sandbox: /^warning: bubblewrap is not installed/,
  });

  const manifest = readJson(join(world.bundle, 'package.json'));
  const patch = (name, text) => put(machine.profile(name, 'cordis.patch.yml'), text);
  const change = (name, file, text) => put(machine.profile(name, 'node_modules/dsh-shoal', file), text);
  const harms = {
    absent: [
      (name) => fs.rmSync(machine.profile(name, 'node_modules'), { recursive: true }),
      /^failure: enabled, but .* is missing/,
    ],
    bridged: [
      (name) => machine.makeProfile(name, [BASE, 'dsh-bridge', 'dsh-shoal']),
      /^failure: dsh-bridge .* Fix: run: dsh plugin --profile bridged remove dsh-bridge/,
    ],
    damaged: [
      (name) => change(name, 'lib/index.js', 'x'),
      /^failure: .*index\.js is damaged.* Fix: run: shoal install --profile damaged/,
    ],
    delegating: [
      (name) =>
        patch(name, '- insert:\n    - id: agent-collaboration\n      name: dsh-agent-collaboration\n'),
      /^warning: dsh-desktop-agent-bridge .*uninstall-local/,
    ],
    disabled: [
      (name) => patch(name, '- { id: shoal, disabled: true }'),
      /^failure: a patch disables the row `shoal`/,
    ],
    earlier: [
      (name) => change(name, 'package.json', JSON.stringify({ ...manifest, version: '0.0.9' })),
      /^warning: 0\.0\.9, enabled, while/,
    ],
    misspelt: [(name) => patch(name, '{ ['), /^failure: dsh cannot load it: .*cordis\.patch\.yml/],
    off: [(name) => machine.makeProfile(name, [BASE]), /^warning: installed but not enabled/],
    unreadable: [(name) => put(machine.profile(name, 'package.json'), '{'), /^failure: cannot read .*line 1/],
  };
  await machine.install('good');
  for (const [name, [harm]] of Object.entries(harms)) {
    await world.run('cp', ['-al', machine.profile('good'), machine.profile(name)]);
    harm(name);
  }
  fs.symlinkSync(world.dsh, world.path('tools/dsh'));
  machine.script('bwrap', 'echo No permissions to create new namespace >&2; exit 1');
  assertFinds(await machine.doctor(), {
    code: /1/,
    'profile good': /^ok: .*enabled/,
    sandbox: /^warning: bubblewrap does not work \(No permissions/,
    ...Object.fromEntries(Object.entries(harms).map(([name, [, finding]]) => [`profile ${name}`, finding])),
  });
});

test('install and doctor say so when dsh would run without Shoal, or lacks a hook', async (world) => {
  const machine = new Machine(world, 'dsh');
  const manifest = { ...readJson(join(world.bundle, 'package.json')), engines: { dsh: '>=9.0.0' } };
  const download = machine.download('download', { 'package.json': JSON.stringify(manifest) });
  const program = join(download, 'bin/shoal');
  assert.match(
    await machine.ok(program, ['install', '--profile=sdk']),
    /FAIL .*dsh runs it without Shoal: .*9\.0\.0/,
  );
  assertFinds(await machine.doctor({ program }), {
    dsh: /^failure: 0\.2\.1-rc\.2, .*runs without Shoal.* Fix: install the release/,
    'profile sdk': /^failure: dsh runs it without Shoal/,
  });

  fs.cpSync(join(world.bundle, 'package.json'), join(download, 'package.json'));
  const plugin = fs.readFileSync(join(download, 'lib/index.js'), 'utf8');
  put(join(download, 'lib/index.js'), plugin.replace('.checkedTarget,', '.hookOfAnotherDsh,'));
  assertFinds(await machine.doctor({ program }), {
    dsh: /^ok/,
    hooks: /^failure: .*HOST_INCOMPATIBLE: this dsh lacks/,
  });
});

test('doctor finds why the writer cannot start, and damage under a running one', async (world) => {
  const machine = new Machine(world);
  const state = (name) => join(world.stateDir, name);
  const overwrite = (position, bytes) => {
    const file = fs.openSync(state('shoal.db'), 'r+');
    fs.writeSync(file, bytes, 0, bytes.length, position);
    fs.closeSync(file);
  };
  assertFinds(await machine.doctor(), {
    writer: /^ok: .*started on demand/,
    database: /^ok: intact; format \d+/,
  });
  await world.shoal(['stop']);
  const whole = fs.readFileSync(state('shoal.db'));

  fs.chmodSync(world.stateDir, 0o755);
  assertFinds(await machine.doctor(), { 'state directory': /^failure: .*mode 755.* Fix: run: chmod 700/ });
  fs.chmodSync(world.stateDir, 0o700);

  put(state('config.toml'), 'wake_budgit = 1');
  assertFinds(await machine.doctor(), {
    settings: /^failure: .*wake_budgit.* Fix: correct or remove/,
    database: /^ok: intact/,
    writer: /^failure: it cannot start, because of the settings/,
  });
  fs.rmSync(state('config.toml'));

  // The header holds the format at byte 60.
  overwrite(60, Buffer.from([0, 0, 0, 99]));
  assertFinds(await machine.doctor(), {
    database: /^failure: .*version is 99.*upgrade Shoal/,
    writer: /^failure/,
  });
  overwrite(0, whole);

  await world.writer();
  const page = whole.readUInt16BE(16);
  overwrite(3 * page, Buffer.alloc(whole.length - 3 * page, 0xff));
  assertFinds(await machine.doctor(), {
    writer: /^ok: .*as a service/,
    database: /^failure: .* Fix: .*move the state directory aside/,
  });
  await world.shoal(['stop']);
  const damaged = fs.readFileSync(state('shoal.db'));
  assertFinds(await machine.doctor(), { writer: /^failure/, database: /^failure: .* Fix: .*move .* aside/ });
  assert.ok(fs.readFileSync(state('shoal.db')).equals(damaged));

  const program = join(machine.download('download', { 'shoal-writer': null }), 'bin/shoal');
  assertFinds(await machine.doctor({ program }), {
    shoal: /^failure: .*shoal-writer is missing/,
    writer: /^failure: cannot run/,
  });
});

test('doctor reports a filesystem that cannot exchange, cannot sync, is full or is remote, and leaves it clean', async (world) => {
  const machine = new Machine(world, 'bwrap');
  const project = world.project({}, { git: false });
  await world.writer();
  async function under(injection) {
    const options = ['-f', '-e', `inject=${injection}`];
    const { stdout } = await machine.traced(options, `${world.shoalCommand}-writer`, ['check'], {
      cwd: project.root,
    });
    assert.deepEqual(tree(project.root), {});
    return Object.fromEntries(
      JSON.parse(stdout).map(({ subject, level, detail }) => [subject, `${level}: ${detail}`]),
    );
  }
  assertFinds(await under('renameat2:error=EINVAL'), { filesystem: /^warning: .*no exchange rename/ });
  assertFinds(await under('fsync:error=EIO'), { filesystem: /^failure: cannot write and sync/ });
  // The first field of the answer is the filesystem's type, here made that of NFS.
  assertFinds(await under('statfs:poke_exit=@arg2=6969000000000000'), {
    filesystem: /^warning: .*network filesystem/,
    'state directory': /^failure: .*network filesystem/,
  });

  const small = ['--dev-bind', '/', '/', '--size', '65536', '--tmpfs', project.root, '--chdir', project.root];
  const doctor = async (first) =>
    (await machine.run('bwrap', [...small, '/bin/sh', '-c', `${first}; "$0" doctor`, world.shoalCommand]))
      .stdout;
  assert.match(await doctor(':'), /warn +filesystem .* 64 KiB free\n +Fix: free some space/);
  assert.match(
    await doctor('/bin/cat /dev/zero > fill'),
    /FAIL +filesystem .*No space.*\n +Fix: free some space/,
  );
});
