// `shoal install` and `shoal uninstall`, judged by real dsh and real pnpm.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { numberedLines, refused, succeeded, test } from './rig/index.ts';
import { BASE, Machine, STUBS, packaged, put, readJson, shoalIn, tree } from './rig/machine.ts';
import { assertOnce, nextText, send } from './rig/mail.ts';

const FILE = 'list.txt';
const USUAL = ['headless', 'sdk', 'web'];
const SHOAL_ROW = /^- id: shoal$/m;

test('installed from a download that is then deleted, Shoal works, upgrades under running hosts and leaves stock dsh', async (world) => {
  const machine = new Machine(world);
  const project = world.project({ [FILE]: numberedLines(20) });
  const host = (options) => world.host({ home: machine.dshHome, cwd: project.root, ...options });
  const earlier = machine.download('earlier', machine.earlier);
  fs.writeFileSync(join(earlier, 'bin/unrelated'), 'It was unpacked beside this.');
  await machine.ok(shoalIn(earlier), ['install']);
  fs.rmSync(earlier, { recursive: true });
  assert.equal(fs.existsSync(join(machine.package, 'bin/unrelated')), false);
  assert.equal(fs.existsSync(world.stateDir), false);

  const [a, b] = await Promise.all(
    ['headless', 'sdk'].map(async (profile) => (await host({ profile })).session()),
  );
  await Promise.all([a.read(FILE), b.read(FILE)]);
  succeeded(await a.edit(FILE, 'line 2;', 'from a;'));

  // A second name shows whether a file that something may have mapped is written into.
  const plugin = machine.profile('sdk', 'node_modules/dsh-shoal/lib/index.js');
  fs.linkSync(plugin, world.path('mapped'));
  for (const profile of USUAL)
    fs.chmodSync(machine.profile(profile, 'node_modules/dsh-shoal/bin/shoal-writer'), 0o644);
  assert.match(await machine.install(), /sdk +installed in place of 0\.0\.9/);
  assert.match(fs.readFileSync(world.path('mapped'), 'utf8'), /\/\/ earlier\n$/);
  for (const copy of [machine.package, dirname(dirname(plugin))])
    assert.deepEqual(tree(copy), tree(world.bundle));

  succeeded(await b.edit(FILE, 'line 15;', 'from b;'));
  assert.match(await machine.ok(machine.command, ['stop']), /Stopped the writer/);
  await send(b, a, 'Sent after the upgrade.');
  await nextText(a);
  await assertOnce(a, 'Sent after the upgrade.');
  assert.match(project.read(FILE), /from a;[^]*from b;/);
  await a.endTurn();
  await a.host.exited();

  const report = await machine.ok(machine.command, ['uninstall']);
  assert.match(report, /Stopped the writer/);
  assert.ok(report.includes(`rm -r ${world.stateDir}`));
  assert.match((await world.shoal(['stop'])).stdout, /No writer is running/);
  assert.ok(fs.existsSync(join(world.stateDir, 'shoal.db')));
  const leftBehind = Object.keys(tree(world.userHome)).filter(
    (path) => /shoal/.test(path) && !/sessions/.test(path),
  );
  assert.deepEqual(leftBehind, []);
  assert.equal(project.git('status', '--porcelain', '--ignored'), ` M ${FILE}\n`);

  const stock = { env: { DSH_HOME: world.stockHome.path } };
  for (const profile of USUAL) {
    assert.equal(...(await Promise.all([machine.dump(profile), machine.dump(profile, stock)])));
    const stockFile = (name) => join(world.stockHome.path, 'profiles', profile, name);
    assert.deepEqual(readJson(machine.profile(profile, 'package.json')), readJson(stockFile('package.json')));
    const settings = [machine.profile(profile, 'pnpm-workspace.yaml'), stockFile('pnpm-workspace.yaml')];
    assert.equal(...settings.map((path) => fs.readFileSync(path, 'utf8')));
  }
  const resumed = await (await host({ profile: 'headless', resume: a.id })).session();
  assert.match(JSON.stringify(resumed.request.messages), /Sent after the upgrade/);
  await resumed.read(FILE);
  project.replace(FILE, 'line 18;', 'by hand;');
  refused(await resumed.edit(FILE, 'line 6;', 'six;'), /file changed since it was read/);
});

test('every profile that can load Shoal gets it, and gets back every byte that it had', async (world) => {
  const machine = new Machine(world, 'dsh');
  const shoal = shoalIn(machine.slimDownload('download'));
  const manifest = { z: 1, dsh: { profile: { bundles: [BASE, '@deepseek-ai/dsh-sdk-app'] } }, a: 'é' };
  const windows = JSON.stringify(manifest, null, '\t').replaceAll('\n', '\r\n');
  put(machine.profile('headless', 'package.json'), `\ufeff${windows}`);
  put(machine.profile('sdk', 'package.json'), windows, 0o600);
  put(machine.path('dotfiles/web.json'), JSON.stringify(manifest));
  put(machine.profile('web', 'cordis.patch.yml'), '# mine\n[]\n');
  fs.symlinkSync(machine.path('dotfiles/web.json'), machine.profile('web', 'package.json'));
  machine.makeProfile('desktop', [BASE]);
  machine.makeProfile('my own 配置', [BASE]);
  fs.symlinkSync('sdk', machine.profile('sdk-by-link'));
  machine.makeProfile('sdk-minimal', ['@deepseek-ai/dsh-sdk-minimal']);
  put(machine.profile('sdk', 'node_modules/other/index.js'), 'other');
  put(join(machine.dshHome.path, '.credentials.yaml'), 'secret', 0o600);
  put(machine.command, 'another program', 0o755);
  const owned = () =>
    Object.entries(tree(world.userHome)).filter(([path]) => !/cordis\.yml$|^\.cache/.test(path));
  const before = owned();

  const report = await machine.ok(shoal, ['install']);
  assert.match(report, /desktop +installed, as for web \(.*not run/);
  assert.match(report, /sdk-minimal +left alone/);
  assert.match(report, /was not put on the PATH: .*shoal is another program/);
  assert.match(report, /profile headless .*byte order mark[^]*Fix: save it as UTF-8 without one/);
  for (const name of ['sdk', 'web', 'my own 配置']) assert.match(await machine.dump(name), SHOAL_ROW);
  assert.deepEqual(machine.bundles('desktop'), [BASE, 'dsh-shoal']);
  assert.equal(
    fs.readFileSync(machine.profile('headless', 'package.json'), 'utf8'),
    `\ufeff${windows.replace('app"', 'app",\r\n\t\t\t\t"dsh-shoal"')}`,
  );

  const installed = owned();
  assert.match(await machine.ok(shoal, ['install']), /sdk +already installed/);
  assert.deepEqual(owned(), installed);
  await machine.ok(shoal, ['uninstall', '--profile', 'web']);
  assert.deepEqual(
    ['web', 'sdk'].map((name) => machine.bundles(name).includes('dsh-shoal')),
    [false, true],
  );
  await machine.ok(shoal, ['uninstall']);
  assert.deepEqual(
    owned().filter(([path]) => path !== '.local/share'),
    before,
  );
  assert.match(await machine.ok(shoal, ['uninstall']), /Shoal was not in any profile/);
});

test('named profiles are made as dsh makes them, and a PATH that lacks the command is pointed out', async (world) => {
  const machine = new Machine(world);
  const shoal = shoalIn(machine.slimDownload('download'));
  machine.dshHome.path = machine.path('else where');
  machine.env = { DSH_HOME: '~/else where', PATH: world.path('tools') };
  machine.makeProfile('headless', [BASE, '@deepseek-ai/dsh-web-app', '@deepseek-ai/dsh-headless']);
  const report = await machine.ok(shoal, [
    'install',
    '--profile=acp',
    '--profile=mine',
    '--profile=headless',
  ]);
  assert.ok(report.includes(`export PATH=${dirname(machine.command)}:"$PATH"`), report);
  assert.deepEqual(fs.readdirSync(machine.profile('')), ['acp', 'headless', 'mine']);
  assert.deepEqual(machine.bundles('mine'), [BASE, 'dsh-shoal']);
  assert.deepEqual(machine.bundles('headless'), [BASE, '@deepseek-ai/dsh-headless', 'dsh-shoal']);
  assert.match(await machine.dump('acp'), /dsh-acp-app[^]*^- id: shoal$/m);
});

test('Shoal stays through dsh plugin add, whether pnpm or shoal install put it there first', async (world) => {
  const machine = new Machine(world, 'node', 'pnpm');
  const pack = (directory) => {
    execFileSync('tar', ['-czf', `${dirname(directory)}.tgz`, '-C', dirname(directory), 'package']);
    return `${dirname(directory)}.tgz`;
  };
  const add = (profile, what) =>
    machine.ok(world.dsh, ['plugin', '--profile', profile, 'add', '--offline', what]);
  const [one, two] = ['one', 'two'].map((name) => {
    put(world.path(name, 'package/package.json'), JSON.stringify({ name, version: '1.0.0' }));
    return pack(world.path(name, 'package'));
  });
  const earlier = machine.download('earlier', { ...machine.earlier, ...STUBS });
  const archive = pack(earlier);
  await Promise.all([add('sdk', archive), add('headless', earlier)]);
  assert.match(await machine.dump('sdk'), SHOAL_ROW);
  fs.rmSync(archive);
  assert.match(
    (await machine.doctor({ program: shoalIn(machine.slimDownload('download')) }))['profile sdk'],
    /^warning/,
  );

  const [download, linked] = [world.path('download/package'), tree(earlier)];
  await machine.ok(shoalIn(download), ['install']);
  assert.deepEqual(tree(earlier), linked);
  const whole = packaged(download);
  fs.rmSync(download, { recursive: true });
  await Promise.all(USUAL.map((profile) => add(profile, one)));
  for (const profile of USUAL) {
    assert.deepEqual(tree(machine.profile(profile, 'node_modules/dsh-shoal')), whole, profile);
    assert.ok(machine.bundles(profile).includes('dsh-shoal'));
  }

  await machine.ok(world.shoalCommand, ['uninstall']);
  await add('sdk', two);
  assert.deepEqual(Object.keys(readJson(machine.profile('sdk', 'package.json')).dependencies), [
    'one',
    'two',
  ]);
  assert.deepEqual(
    Object.keys(tree(machine.profile(''))).filter((path) => /shoal/.test(path)),
    [],
  );
});

test('bad arguments, missing files, an unreadable profile or dsh-bridge are refused, and nothing changes', async (world) => {
  const machine = new Machine(world);
  const download = machine.slimDownload('download');
  async function assertRefused(words, reason) {
    const before = tree(world.userHome);
    const { code, stdout, stderr } = await machine.run(shoalIn(download), words);
    assert.deepEqual([code > 0, stdout], [true, '']);
    assert.match(stderr, reason);
    assert.deepEqual(tree(world.userHome), before);
  }

  for (const name of ['', '..', '../x', 'a\\b', 'node_modules']) {
    await assertRefused(['install', '--profile=sdk', `--profile=${name}`], /a profile's name/);
  }
  await assertRefused(['install', 'web'], /unexpected argument/);
  await assertRefused(
    ['install', '--profile=sdk', '--profile=Desktop'],
    /open DeepSeek Harness Desktop once/,
  );
  await assertRefused(['install', '--profile=sdk-minimal'], /does not use @deepseek-ai\/dsh-base/);
  await assertRefused(['uninstall', '--profile=sdk'], /there is no profile sdk/);
  for (const part of Object.keys(packaged(download)).filter((name) =>
    /\.(js|json|yml|c?wasm)$|writer$/.test(name),
  )) {
    fs.renameSync(join(download, part), world.path('aside'));
    await assertRefused(['install'], new RegExp(`${part} is missing.*unpack Shoal's archive again`));
    fs.renameSync(world.path('aside'), join(download, part));
  }

  machine.makeProfile('web', [BASE, 'dsh-bridge']);
  await assertRefused(['install'], /dsh-bridge is installed.*dsh plugin --profile web remove dsh-bridge/);
  machine.makeProfile('web', [BASE]);
  put(machine.profile('web', 'node_modules'), 'in the way');
  await assertRefused(['install'], /node_modules.*\nNothing was changed/);
  fs.rmSync(machine.profile('web', 'node_modules'));

  await machine.ok(shoalIn(download), ['install', '--profile=sdk']);
  const utf16 = Buffer.from('\ufeff{}', 'utf16le');
  for (const text of ['', '{"dsh": ', '[]', '{"dsh":{"profile":{"bundles":[1]}}}', utf16]) {
    put(machine.profile('web', 'package.json'), text);
    for (const verb of ['install', 'uninstall'])
      await assertRefused([verb], /cannot read .*web\/package\.json/);
  }
});

test('installs that run at once take turns with each other and with dsh', async (world) => {
  const machine = new Machine(world);
  const download = machine.slimDownload('download');
  machine.makeProfile('sdk', [BASE]);
  const lock = machine.profile('sdk', 'package.json.lock');
  put(lock, `${process.pid}\n`);
  const waiting = [1, 2].map(() => {
    const child = world.spawn(shoalIn(download), ['install', '--profile=sdk'], { env: { PATH: '' } });
    const once = (emitter, event) => new Promise((resolve) => emitter.once(event, resolve));
    return { told: once(child.stderr, 'data'), code: once(child, 'exit') };
  });
  for (const { told } of waiting) assert.match(String(await told), /^Waiting for/);
  machine.makeProfile('sdk', [BASE, 'added-meanwhile']);
  fs.rmSync(lock);
  assert.deepEqual(await Promise.all(waiting.map(({ code }) => code)), [0, 0]);
  assert.deepEqual(machine.bundles('sdk'), [BASE, 'added-meanwhile', 'dsh-shoal']);
  assert.deepEqual(tree(machine.profile('sdk', 'node_modules/dsh-shoal')), packaged(download));
});

test('killed or failing at any step, an install, upgrade or uninstall leaves a profile that boots, and a second run finishes', async (world) => {
  const machine = new Machine(world);
  const [earlier, present] = [
    machine.slimDownload('earlier', machine.earlier),
    machine.slimDownload('present'),
  ];
  const wholeCopies = [earlier, present].map(packaged);
  const copy = machine.profile('headless', 'node_modules/dsh-shoal');
  // Links make a copy of the home cheap, and nothing writes into a file.
  const clone = (from, to) => execFileSync('sh', ['-c', 'rm -rf "$1" && cp -al "$0" "$1"', from, to]);

  /** dsh sees no more of a profile than this. One of each kind is kept, to be booted. */
  const kinds = new Map();
  function assertBootable() {
    const isListed =
      fs.existsSync(machine.profile('headless', 'package.json')) &&
      machine.bundles('headless').includes('dsh-shoal');
    const isVisible = fs.existsSync(join(copy, 'package.json'));
    const files = tree(copy);
    const version = wholeCopies.findIndex((whole) =>
      Object.keys(whole).every((name) => files[name] === whole[name]),
    );
    assert.ok(!isVisible || version >= 0, 'the package is a mixture of two versions');
    const kind = isListed
      ? `listed ${isVisible}`
      : `unlisted ${fs.existsSync(machine.profile('headless', 'package.json'))}`;
    if (kinds.has(kind)) return;
    kinds.set(kind, { path: world.path(kind), prepare() {}, hasShoal: isListed && isVisible });
    fs.mkdirSync(machine.dshHome.path, { recursive: true });
    clone(machine.dshHome.path, world.path(kind));
  }

  async function interruptEverywhere(words, faults) {
    const run = (...options) => machine.traced(options, shoalIn(present), words);
    clone(world.userHome, world.path('start'));
    const start = tree(world.userHome);
    assert.equal((await run('-e', 'trace=/^(rename|unlink|symlink|rmdir|write)')).code, 0);
    const finished = tree(world.userHome);
    const counts = {};
    const steps = fs
      .readFileSync(world.path('trace'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => {
        const [name] = line.split('(');
        return { name, line, number: (counts[name] = (counts[name] ?? 0) + 1) };
      });
    const changes = steps.filter(({ line }) => !/ = -1 |^write\([12],/.test(line));
    assert.ok(changes.length > 10);
    for (const { name, number, line } of changes) {
      for (const fault of faults) {
        clone(world.path('start'), world.userHome);
        const { code, stderr } = await run('-e', `inject=${name}:${fault}:when=${number}`);
        assert.ok(fault.startsWith('signal') ? code === null : code <= 1, `${fault} at ${line} gave ${code}`);
        if (/cannot write .*\.dsh-shoal\.new/.test(stderr)) assert.match(stderr, /Nothing was changed/);
        if (/Nothing was changed/.test(stderr)) assert.deepEqual(tree(world.userHome), start);
        assertBootable();
        // As if the second run came later: a lock that nobody signed is not waited for.
        for (const lock of [`${machine.package}.lock`, machine.profile('headless', 'package.json.lock')]) {
          if (fs.existsSync(lock)) fs.utimesSync(lock, 0, 0);
        }
        await machine.ok(shoalIn(present), words);
        assert.deepEqual(tree(world.userHome), finished, `after ${fault} at ${line}`);
      }
    }
  }

  const install = ['install', '--profile=headless'];
  const kill = 'signal=KILL';
  await interruptEverywhere(install, [kill]);
  await machine.ok(shoalIn(earlier), install);
  await interruptEverywhere(install, [kill, 'error=ENOSPC']);
  await interruptEverywhere(['uninstall'], [kill]);

  assert.equal(kinds.size, 4);
  for (const home of kinds.values()) {
    const host = await world.host({ home, profile: 'headless' });
    await host.session();
    assert.equal(await host.run((ctx) => ctx.get('shoal') !== undefined), home.hasShoal);
    await host.kill();
  }
});

test('each shell gets a script that completes the commands', async (world) => {
  for (const shell of ['bash', 'elvish', 'fish', 'powershell', 'zsh']) {
    assert.match((await world.shoal(['completions', shell])).stdout, /uninstall/);
  }
  const complete =
    'eval "$("$0" completions bash)"; COMP_WORDS=(shoal doc); COMP_CWORD=1; _shoal shoal doc shoal; echo $COMPREPLY';
  assert.equal((await world.run('bash', ['-c', complete, world.shoalCommand])).stdout, 'doctor\n');
});
