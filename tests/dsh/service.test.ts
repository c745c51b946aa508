// `shoal service`. Real parsers read the definitions; a script that records its arguments stands for systemctl.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from './rig/index.ts';
import { Machine, put, tree } from './rig/machine.ts';

const ODD = `a b%h$HOME\${X}'"\\<&>;é配置`;

test('each service definition keeps odd paths as they are', async (world) => {
  const machine = new Machine(world);
  const [data, state] = [world.path(`data ${ODD}`), world.path(`state ${ODD}`)];
  const writer = join(data, 'shoal/dsh-shoal/bin/shoal-writer');
  machine.env = { XDG_DATA_HOME: data, SHOAL_HOME: state, USERDOMAIN: 'R&D', USERNAME: 'Zoë' };
  async function show(manager, name) {
    put(world.path(name), await machine.ok(world.shoalCommand, ['service', 'show', manager]));
    return world.path(name);
  }
  async function python(code, file) {
    const program = `import json, plistlib, sys, xml.etree.ElementTree as xml; f = open(sys.argv[1], 'rb'); print(json.dumps(${code}))`;
    return JSON.parse((await world.run('python3', ['-c', program, file])).stdout);
  }

  const agent = await python('plistlib.load(f)', await show('launchd', 'agent.plist'));
  assert.deepEqual(
    [agent.ProgramArguments, agent.EnvironmentVariables, agent.KeepAlive],
    [[writer, 'serve'], { SHOAL_HOME: state }, { SuccessfulExit: false }],
  );

  const task = await python(
    "{e.tag.split('}')[1]: e.text for e in xml.parse(f).iter()}",
    await show('windows', 'task.xml'),
  );
  assert.equal(task.UserId, 'R&D\\Zoë');
  const [, passed] = /^service run "([^%]*)"$/.exec(task.Arguments);
  put(writer, `#!/bin/sh\nprintf '%s %s' "$1" "$SHOAL_HOME" > ${world.path('ran')}`, 0o755);
  await machine.ok(world.shoalCommand, ['service', 'run', passed], { env: { SHOAL_HOME: undefined } });
  assert.equal(fs.readFileSync(world.path('ran'), 'utf8'), `serve ${state}`);

  const verify = async (env) =>
    world.run('systemd-analyze', ['--user', 'verify', await show('systemd', 'shoal.service')], {
      env: { XDG_RUNTIME_DIR: world.path('tools'), ...env },
    });
  assert.deepEqual(await verify(), { code: 0, stdout: '', stderr: '' });
  const { stdout: parsed } = await verify({ SYSTEMD_LOG_LEVEL: 'debug' });
  assert.ok(parsed.includes(`Environment: SHOAL_HOME=${state}\n`), parsed);
  // systemd prints the words quoted for a shell, and turns $$ into $ only as it runs them.
  const [, commandLine] = /Command Line: (.*)/.exec(parsed);
  const words = await world.run('bash', ['-c', `printf '%s\\n' ${commandLine}`]);
  assert.equal(words.stdout, `/bin/sh\n-c\nexec "$$0" serve\n${writer.split('$').join('$$')}\n`);

  const broken = await machine.run(world.shoalCommand, ['service', 'install'], {
    env: { SHOAL_HOME: '/a\nb' },
  });
  assert.match(broken.stderr, /a service cannot use "\/a\\nb"/);
});

test('the service is started, restarted by an upgrade and removed by uninstall, and is not left without a manager', async (world) => {
  const machine = new Machine(world);
  const unit = machine.path('.config/systemd/user/shoal.service');
  const asked = async (...words) => {
    put(world.path('asked'), '');
    await machine.ok(world.shoalCommand, words);
    return fs.readFileSync(world.path('asked'), 'utf8').replaceAll(/--user | shoal\.service/g, '');
  };

  fs.mkdirSync(world.stateDir, { mode: 0o755 });
  assert.match(
    (await machine.run(world.shoalCommand, ['service', 'install'])).stderr,
    /writer cannot start: .*must be private/,
  );
  fs.chmodSync(world.stateDir, 0o700);

  machine.script('systemctl', 'echo Failed to connect to bus >&2; exit 1');
  const { code, stderr } = await machine.run(world.shoalCommand, ['service', 'install']);
  assert.deepEqual([code, tree(machine.path('.config'))], [1, {}]);
  assert.match(stderr, /Failed to connect to bus\nShoal needs no service/);

  machine.script('systemctl', `echo "$*" >> ${world.path('asked')}`);
  assert.equal(await asked('install', '--profile=sdk'), '');
  assert.equal(await asked('service', 'install'), 'enable\nreset-failed\nrestart\n');
  assert.equal((await machine.doctor()).service, `ok: ${unit}`);
  const definition = fs.readFileSync(unit, 'utf8');
  machine.env = { SHOAL_HOME: world.path('another') };
  assert.match(await asked('install', '--profile=sdk'), /restart\n$/);
  assert.equal(fs.readFileSync(unit, 'utf8'), definition);

  machine.env = {};
  assert.equal(await asked('uninstall'), 'disable --now\n');
  assert.equal(fs.existsSync(unit), false);
  assert.equal(await asked('service', 'remove'), '');
});
