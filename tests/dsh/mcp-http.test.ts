// `shoal mcp --http`, on a loopback port of the test's own.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { connect } from 'node:net';
import { dirname } from 'node:path';
import { text } from 'node:stream/consumers';
import { eventually, succeeded, test } from './rig/index.ts';
import { Delegator, approval, escalate, person } from './rig/mcp.ts';

const HEALTH = JSON.stringify({
  jsonrpc: '2.0',
  id: 1,
  method: 'tools/call',
  params: { name: 'dsh_health' },
});

/** Begins a request as a client would make it, but for `changes`. A header that is `null` is left out. */
function begin({ url, bearer }, { headers, ...changes } = {}) {
  const usual = {
    authorization: `Bearer ${bearer}`,
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
  };
  const sent = Object.entries({ ...usual, ...headers }).filter(([, value]) => value !== null);
  return request(url, { method: 'POST', agent: false, headers: Object.fromEntries(sent), ...changes }).on(
    'error',
    () => {},
  );
}

/** The body goes in chunks, with no length ahead of it. */
async function post(remote, { body = HEALTH, ...changes } = {}) {
  const outgoing = begin(remote, changes);
  outgoing.write(body);
  const [response] = await once(outgoing.end(), 'response');
  assert.equal(response.headers['cache-control'], 'no-store');
  return { status: response.statusCode, body: await text(response) };
}

test('over HTTP a client starts a long task, relays an approval and reads the result', async (world) => {
  const host = await world.host({ profile: 'web' });
  const client = await (await Delegator.add(world, world.project(), '--relay-approvals')).remote();
  assert.equal((await client.mcp.listTools()).tools.length, 10);
  await eventually(
    'the host is named',
    async () => (await client.ok('dsh_health')).desktopPid === host.process.pid,
  );

  const long = '任务'.repeat(25_000);
  const { task, session } = await client.running(host, { task: long });
  assert.ok(session.request.newText.includes(long));
  const result = escalate(session, 'echo approved');
  assert.equal((await client.wait(task)).status, 'waiting_approval');
  await client.ok('dsh_respond_interaction', approval(task, (await client.prompts(task))[0]));
  assert.match(succeeded(await result).text, /approved/);
  const answer = [
    { type: 'thinking', thinking: 'Private thoughts.', signature: '' },
    { type: 'text', text: 'Public words.' },
  ];
  session.request.stream(answer, 'max_tokens');
  const done = await client.wait(task);
  assert.deepEqual([done.status, done.text], ['blocked', 'Public words.']);

  const other = await Delegator.add(world, world.project());
  await client.refused('RUN_DENIED', 'dsh_get_task', { runId: (await other.start()).runId });
});

test('the listener refuses a request that is not quite right, and repeats none of it', async (world) => {
  const client = await Delegator.add(world, world.project());
  const remote = await client.remote('dsh.example.com');
  const { token } = JSON.parse(readFileSync(client.record.connectionFile, 'utf8'));
  const bearer = `Bearer ${remote.bearer}`;
  assert.equal(remote.url.hostname, '127.0.0.1');
  const cases = [
    [200, {}],
    [200, { headers: { host: 'dsh.example.com' } }],
    [403, { headers: { host: 'other.example.com', authorization: null } }],
    [403, { headers: { origin: '', authorization: null } }],
    [403, { headers: { origin: remote.url.origin } }],
    ...[null, 'Bearer wrong', [bearer, bearer], remote.bearer, `Bearer ${token}`].map((authorization) => [
      401,
      { headers: { authorization } },
    ]),
    [404, { path: '/' }],
    [404, { path: '/mcp?' }],
    [404, { path: '/mcp?marker=1' }],
    [405, { method: 'PUT' }],
    [415, { headers: { 'content-type': 'text/plain' } }],
    [400, { body: '{"marker' }],
    [400, { body: '"marker"' }],
    [200, { body: HEALTH.padEnd(512 << 10) }],
    [413, { body: HEALTH.padEnd((512 << 10) + 1) }],
  ];
  for (const [expected, changes] of cases) {
    const { status, body } = await post(remote, changes);
    assert.equal(status, expected, JSON.stringify(changes).slice(0, 200));
    assert.doesNotMatch(body, /marker/);
  }
  for (const input of [
    { runId: 'run', marker: 1 },
    { runId: 'run', seconds: 'marker' },
  ]) {
    assert.doesNotMatch(await remote.refused('INVALID_ARGUMENT', 'dsh_wait_task', input), /marker/);
  }

  // The server asks for a request's body only once it has given the request a slot.
  const unfinished = Array.from({ length: 16 }, () => begin(remote, { headers: { expect: '100-continue' } }));
  await Promise.all(unfinished.map((outgoing) => once(outgoing, 'continue')));
  assert.equal((await post(remote)).status, 429);
  unfinished[0].destroy();
  await eventually('the slot is free', async () => (await post(remote)).status === 200);
  for (const outgoing of unfinished) outgoing.destroy();

  // A connection is answered once and kept, so each of these is known to have been accepted.
  await remote.mcp.close();
  const open = [];
  const isServed = () =>
    new Promise((resolve) => {
      const socket = connect(remote.url.port, remote.url.hostname).on('error', () => {});
      socket.on('close', () => resolve(false)).once('data', () => resolve(open.push(socket)));
      socket.write('GET / HTTP/1.1\r\nHost: other\r\n\r\n');
    });
  await eventually('64 connections are open', async () => {
    while (open.length < 64 && (await isServed()));
    return open.length === 64;
  });
  assert.equal(await isServed(), false);
  for (const socket of open) socket.destroy();
});

test('remote access takes an explicit step, and ends when the connection file changes', async (world) => {
  const client = await Delegator.add(world, world.project());
  const { id, connectionFile, mcp } = client.record;
  const unprepared = await world.shoal([...mcp.args, '--http', '0']);
  assert.match(`${unprepared.code} ${unprepared.stderr}`, /^1 .*shoal client remote/);
  for (const host of ['https://dsh.example.com', 'Dsh.example.com', 'dsh.example.com:443', 'a..b', '']) {
    assert.match((await world.shoal(['client', 'remote', id, '--host', host])).stderr, /INVALID_ARGUMENT/);
  }
  assert.deepEqual(readdirSync(dirname(connectionFile)), [`${id}.json`]);

  const remote = await client.remote();
  assert.equal((await world.shoal(['client', 'remote', id, '--host', 'other.example.com'])).code, 1);
  assert.equal((await remote.ok('dsh_health')).client, id);

  const original = readFileSync(connectionFile, 'utf8');
  const other = await person(world, 'client', 'add', 'other');
  for (const content of [readFileSync(other.connectionFile), original.slice(0, -5)]) {
    writeFileSync(connectionFile, content);
    const { status, body } = await post(remote);
    assert.equal(status, 503);
    assert.doesNotMatch(body, /[0-9a-f]{64}|\.json/);
  }
  writeFileSync(connectionFile, original);
  assert.equal((await post(remote)).status, 200);
  await person(world, 'client', 'rotate', id);
  assert.equal((await post(remote)).status, 503);
  assert.ok(!existsSync(remote.remoteFile));
});
