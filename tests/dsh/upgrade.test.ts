// A newer Shoal meets an older one's writer, and what older ones stored.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { LISTINGS, emptyWorld } from '../fixtures/stored-state.ts';
import { numberedLines, succeeded, test } from './rig/index.ts';
import { assertOnce, nextText, send } from './rig/mail.ts';
import { Delegator, Peer } from './rig/mcp.ts';

const FIXTURES = fileURLToPath(new URL('../fixtures/', import.meta.url));
const OLDER = { SHOAL_FAILPOINT_VERSION: '0.0.9' };

test('an older writer hands over to a command or a running host, and a newer one stays', async (world) => {
  const project = world.project({ 'list.txt': numberedLines(20) });
  const writer = async () => (await world.status(project)).writer;
  await world.writer(OLDER);
  const { version, epoch } = await writer();
  assert.deepEqual([`shoal ${version}\n`, epoch], [(await world.shoal(['--version'])).stdout, 2]);

  const open = async () => (await world.host({ cwd: project.root })).session();
  const [a, b] = await Promise.all([open(), open()]);
  await Promise.all([a.read('list.txt'), b.read('list.txt')]);
  await send(a, b, 'Sent before the upgrade.');
  await world.shoal(['stop']);
  await world.writer(OLDER);
  succeeded(await a.edit('list.txt', 'line 2;', 'from a;'));
  assert.match(
    readFileSync(world.path('state/writer.log'), 'utf8'),
    /(taking over from version 0\.0\.9[^]*){2}/,
  );

  await world.writer({ SHOAL_FAILPOINT_VERSION: '99.0.0' });
  const newer = await writer();
  succeeded(await b.edit('list.txt', 'line 15;', 'from b;'));
  await nextText(b);
  await assertOnce(b, 'Sent before the upgrade.');
  assert.match(project.read('list.txt'), /from a;[^]*from b;/);
  assert.deepEqual([newer.version, await writer()], ['99.0.0', newer]);
});

/** Later releases may show more. */
function assertHolds(found, stored, where) {
  if (typeof stored !== 'object' || stored === null) return assert.equal(found, stored, where);
  if (Array.isArray(stored)) assert.equal(found.length, stored.length, where);
  for (const key of Object.keys(stored)) assertHolds(found[key], stored[key], `${where} ${key}`);
}

async function assertOpensWhole(world) {
  const project = world.project({}, { git: false, at: 'project' });
  const shoal = async (...words) => {
    const { code, stdout, stderr } = await world.shoal(words, { cwd: project.root });
    assert.equal(code, 0, stderr);
    return stdout;
  };
  const { listings, author, patch, delegated } = JSON.parse(readFileSync(world.path('seen.json'), 'utf8'));
  for (const [at, words] of LISTINGS.entries()) {
    assertHolds(JSON.parse(await shoal(...words)), listings[at], words[0]);
  }
  assert.equal(await shoal('diff', '--session', author), patch);

  const client = await new Delegator(world).overStdio(delegated.connection);
  assertHolds(await client.get(delegated.task), delegated.task, 'the task');

  await shoal('send', 'Away', 'First waiting.', '--key=once');
  const mail = await (await Peer.join(world, project, 'Away')).ok('session_list');
  assert.deepEqual(mail.match(/\w+ waiting\./g), ['First waiting.', 'Second waiting.']);

  project.git('checkout', '--quiet', 'list.txt');
  await shoal('restore', 'list.txt');
  assert.match(project.read('list.txt'), /second;[^]*fifteenth;/);
  await shoal('recover', 'held.txt', '--intended');
  assert.equal(project.read('held.txt'), 'intended\n');
}

test('the state directory of each release opens whole', async () => {
  const archives = readdirSync(FIXTURES).filter((name) => name.endsWith('.tgz'));
  assert.ok(archives.includes('state-0.1.0.tgz'));
  for (const archive of archives) {
    const world = emptyWorld();
    execFileSync('tar', ['-xzpf', FIXTURES + archive, '--no-same-owner'], { cwd: world.root });
    await assertOpensWhole(world).finally(() => world.close());
  }
});
