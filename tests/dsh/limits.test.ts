// Each limit that is cheap to reach, at it and just past it, under caps. tests/soak/limits.test.ts has the rest.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { openSync, statSync, truncateSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { cappedPeer, cappedShoal, cappedWriter, isAlive } from './rig/caps.ts';
import { numberedLines, succeeded, test } from './rig/index.ts';
import { bodies } from './rig/mail.ts';
import { Delegator, MODEL } from './rig/mcp.ts';

const CAP = { mebibytes: 128, seconds: 30 };

const x = (count) => 'x'.repeat(count);
const names = (count, prefix = 'f') => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

async function cappedWorld(world, files, settings) {
  const writer = await cappedWriter(world, CAP, settings);
  const project = world.project(files);
  return { writer, project, peer: await cappedPeer(world, project, CAP) };
}

test('each argument is taken at its limit and refused just past it, with nothing stored', async (world) => {
  const { writer, project, peer } = await cappedWorld(world, { 'long.txt': numberedLines(2001) });
  const send = (more) => ({ to: 'cli', text: 'Hello', ...more });
  const limits = [
    ['session_send', 65_536, (n) => send({ text: x(n) }), 'PAYLOAD_TOO_LARGE'],
    ['session_send', 65_536 / 4, (n) => send({ text: '🐟'.repeat(n) }), 'PAYLOAD_TOO_LARGE'],
    ['session_send', 20, (n) => send({ related_paths: names(n) }), 'PAYLOAD_TOO_LARGE'],
    ['session_send', 500, (n) => send({ related_paths: [x(n)] }), 'PAYLOAD_TOO_LARGE'],
    ['session_send', 512, (n) => send({ idempotency_key: x(n) }), 'INVALID_ARGUMENT'],
    ['session_announce', 2000, (n) => ({ summary: x(n) }), 'PAYLOAD_TOO_LARGE'],
    ['claim_files', 100, (n) => ({ paths: names(n) }), 'INVALID_ARGUMENT'],
    ['release_files', 100, (n) => ({ paths: names(n) }), 'INVALID_ARGUMENT'],
    ['claim_files', 2000, (n) => ({ paths: ['a'], purpose: x(n) }), 'PAYLOAD_TOO_LARGE'],
    ['read', 2000, (n) => ({ file_path: 'long.txt', limit: n }), 'INVALID_ARGUMENT'],
    ['write', 255, (n) => ({ file_path: x(n), content: '' }), 'INVALID_ARGUMENT'],
  ];
  const stored = async () => {
    const { watermark, claims, inbox } = await world.status(project);
    return { watermark, claims, inbox };
  };
  for (const [tool, limit, input, code] of limits) {
    const before = await stored();
    await peer.refused(code, tool, input(limit + 1));
    assert.deepEqual(await stored(), before);
    succeeded(await peer.call(tool, input(limit)));
  }
  await peer.refused('INVALID_ARGUMENT', 'session_wait', { seconds: 600.1 });

  succeeded(await peer.call('release_files'));
  for (const batch of names(10))
    succeeded(await peer.call('claim_files', { paths: names(100, `${batch}-`) }));
  await peer.refused('PAYLOAD_TOO_LARGE', 'claim_files', { paths: ['one more'] });
  assert.equal((await stored()).claims.length, 1000);
  assert.ok(isAlive(writer));
});

test('a request too large for a frame is refused, and costs no claim and no later call', async (world) => {
  const { writer, project, peer } = await cappedWorld(world);
  succeeded(await peer.call('claim_files', { paths: ['held'] }));
  // A control character takes six bytes in a header.
  const vast = '\x01'.repeat(700_000);
  await peer.refused('PAYLOAD_TOO_LARGE', 'session_send', { to: 'cli', text: vast });
  await peer.refused('PAYLOAD_TOO_LARGE', 'session_announce', { summary: vast });
  succeeded(await peer.call('write', { file_path: 'held', content: 'Still mine.\n' }));
  assert.equal((await world.status(project)).claims.length, 1);

  const endless = world.spawn('/bin/sh', cappedShoal(world, CAP, 'send', 'Peer', '-'), {
    cwd: project.root,
    stdio: [openSync('/dev/zero'), 'ignore', 'pipe'],
  });
  const [complaint, [code]] = await Promise.all([text(endless.stderr), once(endless, 'close')]);
  assert.match(`${code} ${complaint}`, /^1 .*PAYLOAD_TOO_LARGE/);
  assert.ok(isAlive(writer));
});

test('the largest message that can be allowed arrives whole, and a full mailbox keeps what it has', async (world) => {
  const settings = 'message_limit_bytes = 524288\nmailbox_limit_bytes = 524289';
  const { writer, project, peer } = await cappedWorld(world, {}, settings);
  const reader = await cappedPeer(world, project, CAP, 'Reader');
  const send = (body) => ['session_send', { to: 'Reader', text: body }];
  const largest = 'é"'.repeat(524_288 / 4).padEnd(524_288 - 524_288 / 4, 'x');
  await peer.refused('PAYLOAD_TOO_LARGE', ...send(`${largest}x`));
  succeeded(await peer.call(...send(largest)));
  await peer.refused('MAILBOX_FULL', ...send('!!'));
  succeeded(await peer.call(...send('!')));
  await peer.refused('MAILBOX_FULL', ...send('?'));

  let received = '';
  while (!received.endsWith('!')) {
    const parts = bodies((await reader.call('session_list')).text);
    assert.ok(parts.length > 0);
    received += parts.join('');
  }
  assert.ok(received === `${largest}!`);
  // A result waits for the receipt of the one before it.
  await reader.call('session_list');
  succeeded(await peer.call(...send('?')));
  assert.ok(isAlive(writer));
});

test('a file past 64 MiB is refused without being read', async (world) => {
  const { writer, project, peer } = await cappedWorld(world, { 'a.txt': 'one\n' });
  succeeded(await peer.call('read', { file_path: 'a.txt' }));
  for (const bytes of [2 ** 26 + 1, 2 ** 36]) {
    truncateSync(project.path('a.txt'), bytes);
    const calls = {
      read: { file_path: 'a.txt' },
      edit: { file_path: 'a.txt', old_string: 'one', new_string: 'two' },
      write: { file_path: 'a.txt', content: 'two\n' },
      apply_file_change: { operation: 'delete', path: 'a.txt' },
    };
    for (const [tool, input] of Object.entries(calls)) {
      assert.match(await peer.refused('PAYLOAD_TOO_LARGE', tool, input), /64 MiB/);
    }
    assert.equal(statSync(project.path('a.txt')).size, bytes);
  }
  assert.ok(isAlive(writer));
});

test('the texts and ids of delegation are counted in characters, up to their limits', async (world) => {
  const client = await Delegator.add(world, world.project());
  const [provider, model] = MODEL.split('/');
  const start = { requestId: 'r', task: 'Do', workspaceId: 'w', preset: 'p', selection: { provider, model } };
  const reply = { runId: 'r', requestId: 'r', response: { kind: 'approval', decision: 'rejected' } };
  const limits = [
    ['dsh_start_task', start, 'task', 50_000],
    ['dsh_start_task', start, 'title', 120],
    ['dsh_start_task', start, 'requestId', 200],
    ['dsh_send_message', { requestId: 'r', sessionId: 's' }, 'text', 50_000],
    ['dsh_respond_interaction', reply, 'userReply', 10_000],
  ];
  for (const [tool, input, field, limit] of limits) {
    const filled = (count) => ({ ...input, [field]: '🐟'.repeat(count) });
    assert.match(await client.refused('INVALID_ARGUMENT', tool, filled(limit + 1)), new RegExp(field));
    // With no host, a call whose arguments pass gets only as far as the writer.
    assert.match((await client.call(tool, filled(limit))).text, /^(HOST_UNAVAILABLE|[A-Z]+_DENIED|PARENT_)/);
  }
});
