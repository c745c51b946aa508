// The limits that take too long to reach in every run of the tests. The caps suit the release package.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, readdirSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { cappedPeer, cappedWriter, isAlive } from '../dsh/rig/caps.ts';
import { sourceText, succeeded, test } from '../dsh/rig/index.ts';
import { bodies } from '../dsh/rig/mail.ts';
import { Delegator } from '../dsh/rig/mcp.ts';

const MIB = 2 ** 20;
const TICKS_PER_SECOND = 100;

function cost(pid) {
  const [, peak] = /^VmHWM:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11);
  return `${Math.round(peak / 1024)} MiB, ${(Number(user) + Number(system)) / TICKS_PER_SECOND} s`;
}

/** A test with a capped writer and peer, which reports their peak memory and processor time. */
function cappedTest(title, { writerCap, peerCap, settings }, body) {
  test(title, async (world, context) => {
    const writer = await cappedWriter(world, writerCap, settings);
    const project = world.project();
    const peer = await cappedPeer(world, project, peerCap);
    await body({ world, project, peer });
    assert.ok(isAlive(writer));
    context.diagnostic(`writer: ${cost(writer.pid)}; peer: ${cost(peer.transport.pid)}`);
  });
}

const LARGE = { writerCap: { mebibytes: 512, seconds: 20 }, peerCap: { mebibytes: 1024, seconds: 20 } };
const SMALL = { writerCap: { mebibytes: 64, seconds: 120 }, peerCap: { mebibytes: 64, seconds: 120 } };

/** Its lines are joined in threes, to stay within the million that merge. */
const longLined = (bytes) => sourceText(bytes).replace(/\n(.*)\n(.*)\n/g, ' $1 $2\n');
const largest = () => `first\n${longLined(64 * MIB)}`.slice(0, 64 * MIB - 6) + '\nlast\n';

cappedTest(
  'a file of 64 MiB is edited, merged and restored, but cannot grow',
  LARGE,
  async ({ project, peer }) => {
    const edit = (from, to) => ['edit', { file_path: 'f', old_string: from, new_string: to }];
    const content = largest();
    project.write('f', content);
    succeeded(await peer.call('read', { file_path: 'f', limit: 1 }));
    await peer.refused('PAYLOAD_TOO_LARGE', ...edit('first\n', 'first!\n'));
    project.replace('f', '\nlast\n', '\nLAST\n');
    succeeded(await peer.call(...edit('first\n', 'FIRST\n')));
    project.replace('f', 'FIRST\n', 'first\n');
    succeeded(await peer.call('apply_file_change', { operation: 'restore', path: 'f' }));
    assert.ok(project.read('f') === `FIRST${content.slice(5, -5)}LAST\n`);
  },
);

cappedTest('a write of 64 MiB lands, and one of a byte more does not', LARGE, async ({ project, peer }) => {
  const content = largest();
  await peer.refused('PAYLOAD_TOO_LARGE', 'write', { file_path: 'f', content: `${content}!` });
  assert.deepEqual(readdirSync(project.root), ['.git']);
  succeeded(await peer.call('write', { file_path: 'f', content }));
  assert.ok(project.read('f') === content);
});

cappedTest('replace_all takes 1,000,000 matches and no more', LARGE, async ({ project, peer }) => {
  const input = { file_path: 'f', old_string: 'a', new_string: 'b', replace_all: true };
  project.write('f', `${'a;a;\n'.repeat(500_000)}a`);
  succeeded(await peer.call('read', { file_path: 'f', limit: 1 }));
  await peer.refused('PAYLOAD_TOO_LARGE', 'edit', input);
  project.write('f', 'a;a;\n'.repeat(500_000));
  succeeded(await peer.call('read', { file_path: 'f', limit: 1 }));
  succeeded(await peer.call('edit', input));
  assert.ok(project.read('f') === 'b;b;\n'.repeat(500_000));
});

for (const [title, count, bytes] of [
  ['a mailbox holds 10 MiB, and gives it all back in order', 160, 65_536],
  ['a mailbox holds 100,000 messages, and gives them all back in order', 100_000, 6],
]) {
  cappedTest(title, SMALL, async ({ world, project, peer }) => {
    const reader = await cappedPeer(world, project, SMALL.peerCap, 'Reader');
    const letter = (text) => ({ to: 'Reader', text });
    const accepted = [];
    let sent = 0;
    const sender = async () => {
      while (sent < count) {
        const body = String(sent++).padEnd(bytes, '.');
        const { text } = succeeded(await peer.call('session_send', letter(body)));
        accepted[/^Sent m(\d+)/.exec(text)[1]] = body;
      }
    };
    await Promise.all(Array.from({ length: 8 }, sender));
    await peer.refused('MAILBOX_FULL', 'session_send', letter('!'));
    let received = '';
    for (let parts; (parts = bodies((await reader.call('release_files')).text)).length > 0;) {
      received += parts.join('');
    }
    assert.ok(received.length === count * bytes && received === accepted.join(''));
  });
}

const HISTORY = { ...SMALL, settings: `history_limit_bytes = ${16 * MIB}` };

cappedTest('history stays near its size while ten times that is written', HISTORY, async (given) => {
  const { world, project, peer } = given;
  let content;
  for (let version = 0; version < 160; version++) {
    content = randomBytes(0.75 * MIB).toString('base64');
    succeeded(await peer.call('write', { file_path: 'f', content }));
  }
  const stored = statSync(join(world.stateDir, 'shoal.db')).size;
  assert.ok(stored < 32 * MIB, `${stored}`);
  project.write('f', '');
  succeeded(await peer.call('apply_file_change', { operation: 'restore', path: 'f', change: 160 }));
  assert.ok(project.read('f') === content);
});

test('a request over HTTP that takes 40 seconds gets 504', async (world) => {
  const { url, bearer } = await (await Delegator.add(world, world.project())).remote();
  const headers = { authorization: `Bearer ${bearer}`, 'content-type': 'application/json' };
  const began = performance.now();
  const unfinished = request(url, { method: 'POST', agent: false, headers }).on('error', () => {});
  unfinished.write('{');
  const [{ statusCode }] = await once(unfinished, 'response');
  unfinished.destroy();
  assert.deepEqual([statusCode, performance.now() - began > 39_000], [504, true]);
});
