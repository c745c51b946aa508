// Outside agents that join a checkout through `shoal mcp --peer`.
import assert from 'node:assert/strict';
import { existsSync, renameSync, symlinkSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { eventually, numberedLines, refused, shared, succeeded, test } from './rig/index.ts';
import { send } from './rig/mail.ts';
import { Delegator, Peer, taker } from './rig/mcp.ts';

const edit = (path, oldText, newText) => ({ file_path: path, old_string: oldText, new_string: newText });

const sessionNamed = async (world, project, title) =>
  (await world.status(project)).sessions.find((session) => session.title === title);

const webHost = shared((world) => taker(world, { profile: 'web' }));

async function besideDsh(files) {
  const host = await webHost();
  const { world } = host;
  const project = world.project(files);
  const [dsh, peer] = await Promise.all([
    host.session({ cwd: project.root }),
    Peer.join(world, project, 'Codex'),
  ]);
  return { host, world, project, dsh, peer };
}

test('a peer and a dsh session merge edits, conflict and claim in one file', async () => {
  const { world, project, dsh, peer } = await besideDsh({ 'a.txt': 'one\ntwo\nthree\nfour\nfive\nsix\n' });
  const own = dsh.request.tools.map(({ name }) => name);
  const offered = (await peer.mcp.listTools()).tools.map(({ name }) => name);
  assert.deepEqual([offered.length, offered.filter((name) => !own.includes(name))], [11, []]);
  assert.match(succeeded(await dsh.call('session_list')).text, /Codex/);
  assert.ok((await peer.ok('session_list')).includes(dsh.id));

  assert.ok((await peer.call('edit', edit('a.txt', 'one', 'ONE'))).isError);
  await Promise.all([dsh.read('a.txt'), peer.read('a.txt')]);
  succeeded(await dsh.edit('a.txt', 'one', 'ONE'));
  const merged = await peer.ok('write', {
    file_path: 'a.txt',
    content: 'one\ntwo\nthree\nfour\nfive\nSIX\n',
  });
  assert.ok(merged.includes(dsh.id), merged);
  assert.match(succeeded(await dsh.edit('a.txt', 'three', 'THREE')).text, /Codex/);
  await peer.refused('VERSION_CONFLICT', 'edit', edit('a.txt', 'three', '3'));
  await peer.ok('edit', edit('a.txt', 'THREE', 'THREE!'));
  assert.equal(project.read('a.txt'), 'ONE\ntwo\nTHREE!\nfour\nfive\nSIX\n');

  const { id } = await sessionNamed(world, project, 'Codex');
  assert.match((await world.shoal(['diff', '--session', id], { cwd: project.root })).stdout, /^\+SIX$/m);
  await peer.ok('claim_files', { paths: ['a.txt'] });
  refused(await dsh.edit('a.txt', 'two', 'TWO'), 'FILE_BUSY');
  process.kill(peer.transport.pid, 'SIGKILL');
  await eventually(
    'the peer is offline',
    async () => (await sessionNamed(world, project, 'Codex')).state === 'offline',
  );
  succeeded(await dsh.edit('a.txt', 'two', 'TWO'));
});

test('a peer and a dsh session mail each other once', async () => {
  const { dsh, peer } = await besideDsh({ 'a.txt': 'one\n' });
  const waiting = peer.ok('session_wait', { seconds: 600 });
  succeeded(await dsh.call('session_send', { to: 'Codex', text: 'Ping.' }));
  const woken = await waiting;
  assert.match(woken, /Ping\./);
  assert.doesNotMatch(woken, /Nothing came/);

  succeeded(await dsh.call('session_send', { to: 'Codex', text: 'Again.' }));
  const results = await Promise.all([1, 2, 3].map(() => peer.read('a.txt')));
  assert.deepEqual(results.join().match(/Ping|Again/g), ['Again']);

  await peer.ok('session_send', { to: dsh.id, text: 'Pong.' });
  await dsh.read('a.txt');
  await dsh.read('a.txt');
  assert.equal(JSON.stringify(dsh.request.messages).match(/Pong\./g).length, 1);
});

test('mail gives a peer no sight of a conversation, and no way to start a task or interrupt', async () => {
  const { dsh, peer, host } = await besideDsh();
  await dsh.endTurn('A private answer.');
  await dsh.prompt('A private question.');
  const { id: privateId } = await send(dsh, 'cli', 'A private letter.');
  await dsh.call('session_send', { to: 'Codex', text: 'Hello.' });
  const seen = [
    await peer.ok('session_send', { to: dsh.id, text: 'Stop at once.' }),
    await peer.ok('session_list'),
    await peer.ok('session_messages'),
    await peer.refused('SESSION_NOT_FOUND', 'session_messages', { message_id: privateId }),
  ].join();
  assert.ok(seen.includes('Hello.') && !seen.includes('private'), seen);
  for (const tool of ['dsh_start_task', 'dsh_get_task', 'dsh_cancel_task', 'dsh_send_message']) {
    assert.match(await peer.refused('INVALID_ARGUMENT', tool, { sessionId: dsh.id }), /no tool/);
  }
  // The request that was open when the mail came is still the one that is answered.
  succeeded(await dsh.call('session_list'));
  assert.equal(host.endedTurns.filter(({ id }) => id === dsh.id).length, 1);
});

test('a peer that cancels its wait keeps its claims, and gets its next mail', async () => {
  const { world, project, dsh, peer } = await besideDsh();
  await peer.ok('claim_files', { paths: ['a.txt'] });
  const caller = new AbortController();
  const wait = peer.mcp.callTool({ name: 'session_wait', arguments: {} }, { signal: caller.signal });
  await peer.ok('session_list');
  caller.abort();
  await assert.rejects(wait);
  assert.equal((await world.status(project)).claims.length, 1);
  await dsh.call('session_send', { to: 'Codex', text: 'Later.' });
  assert.match(await peer.ok('session_wait'), /Later\./);
  refused(await dsh.write('a.txt', 'one\n'), 'FILE_BUSY');
});

test("a model's mail does not wake a delegated session between its tasks", async () => {
  const { host, world, project, peer } = await besideDsh();
  const client = await Delegator.add(world, project);
  const { task, session } = await client.running(host);
  await session.endTurn();
  await client.wait(task);
  assert.match(await peer.ok('session_send', { to: session.id, text: 'Are you there?' }), /delegated/);
  await client.start({ sessionId: session.id, task: 'The next task.' });
  const { newText } = await session.nextRequest();
  assert.ok(newText.includes('The next task.') && newText.includes('Are you there?'), newText);
});

test('a peer reads in windows, and reaches nothing outside its checkout', async (world) => {
  const outside = world.project({ 'other.txt': 'elsewhere\n' });
  const project = world.project({ 'long.txt': numberedLines(2500), 'data.bin': '\0\x01' });
  symlinkSync(outside.root, join(project.root, 'linked'));
  symlinkSync(join(outside.root, 'new.txt'), join(project.root, 'dangling'));
  symlinkSync('long.txt', join(project.root, 'inside'));
  world.stateDir = join(project.root, 'state');
  const peer = await Peer.join(world, project, 'Codex');

  assert.match(await peer.read('inside', { offset: 2499, limit: 1 }), /^2499: .*\n\n.*offset=2500/);
  await peer.refused('READ_REQUIRED', 'write', { file_path: 'long.txt', content: 'short\n' });
  assert.doesNotMatch(await peer.read('long.txt'), /^2001: /m);
  assert.match((await peer.call('read', { file_path: 'data.bin' })).text, /binary/);
  assert.match((await peer.call('read', { file_path: 'absent' })).text, /not found/);
  await peer.ok('write', { file_path: 'new/file.txt', content: 'new\n' });

  const other = join(outside.root, 'other.txt');
  for (const path of [other, 'linked/other.txt', 'dangling', `absent/../../${other}`, 'state/epoch']) {
    await peer.refused('PATH_NOT_ALLOWED', 'read', { file_path: path });
    await peer.refused('PATH_NOT_ALLOWED', 'write', { file_path: path, content: 'x' });
    await peer.refused('PATH_NOT_ALLOWED', 'claim_files', { paths: [path] });
    await peer.refused('PATH_NOT_ALLOWED', 'apply_file_change', {
      operation: 'rename',
      path: 'long.txt',
      target_path: path,
    });
  }
  assert.deepEqual(
    [outside.read('other.txt'), existsSync(join(outside.root, 'new.txt'))],
    ['elsewhere\n', false],
  );
});

test("a peer's write that may be older than its reread does not replace another's change unasked", async (world) => {
  const lines = numberedLines(20);
  const project = world.project({ 'a.txt': lines, 'b.txt': 'one\n' });
  const peer = await Peer.join(world, project, 'Codex');
  await peer.read('a.txt');
  project.replace('a.txt', 'line 5;', 'from the person;');

  // One step of the agent: the content was written before any of these results came.
  await peer.read('a.txt');
  await peer.read('b.txt');
  await peer.ok('edit', edit('b.txt', 'one', 'two'));
  const stale = { file_path: 'a.txt', content: lines.replace('line 5;', 'from the peer;') };
  await peer.refused('VERSION_CONFLICT', 'write', stale);
  assert.match(project.read('a.txt'), /from the person/);
  await peer.ok('write', stale);
  assert.equal(project.read('a.txt'), stale.content);

  project.replace('a.txt', 'line 10;', 'from the person;');
  await peer.read('a.txt');
  const informed = project.read('a.txt').replace('line 15;', 'more;');
  await peer.ok('write', { file_path: 'a.txt', content: informed });
  assert.equal(project.read('a.txt'), informed);
});

test('a peer changes one word in a file, however the file was saved', async (world) => {
  const files = {
    windows: '\ufeffcafé\r\nword\r\n',
    mixed: 'one\r\nword\nthree\r\nfour',
    'only CR': 'one\rword\rthree\r',
    'Notes (2) 笔记': 'cafe\u0301\u00a0 \n \nword\n\n\n',
  };
  const project = world.project(files);
  const peer = await Peer.join(world, project, 'Codex');
  for (const [name, saved] of Object.entries(files)) {
    const [numbered] = (await peer.read(name)).split('\n\n');
    const shown = numbered.replace(/(?<=^|\n)\d+: /g, '') + (saved.endsWith('\n') ? '\n' : '');
    await peer.ok('write', { file_path: name, content: shown.replace('word', 'written') });
    await peer.ok('edit', edit(name, 'written', 'edited'));
    assert.equal(project.read(name), saved.replace('word', 'edited'));
  }
});

test('a peer does not take the home directory, or one above it, for a checkout', async (world) => {
  for (const cwd of [world.userHome, dirname(world.userHome)]) {
    const { code, stderr } = await world.shoal(['mcp', '--peer'], { cwd });
    assert.match(`${code} ${stderr}`, /^1 .*PATH_NOT_ALLOWED: .*home directory/);
  }
});

test('peers work together with no dsh, and one that returns under its name gets its mail', async (world) => {
  const project = world.project({ 'a.txt': 'one\ntwo\nthree\n' });
  const [first, twin] = [await Peer.join(world, project, 'Codex'), await Peer.join(world, project, 'Codex')];
  const { id } = await sessionNamed(world, project, 'Codex');
  assert.notEqual((await sessionNamed(world, project, 'Codex (2)')).id, id);
  await Promise.all([first.read('a.txt'), twin.read('a.txt')]);
  await Promise.all([
    first.ok('edit', edit('a.txt', 'one', '1')),
    twin.ok('edit', edit('a.txt', 'three', '3')),
  ]);
  assert.equal(project.read('a.txt'), '1\ntwo\n3\n');

  await twin.ok('session_send', { to: id, text: 'Early.' });
  assert.match(await first.ok('session_list'), /Early\./);
  await first.mcp.close();
  await twin.ok('session_send', { to: id, text: 'While you were out.' });
  await world.shoal(['stop']);

  const back = await Peer.join(world, project, 'Codex');
  assert.deepEqual((await back.read('a.txt')).match(/Early|While you were out/g), ['While you were out']);
  await eventually(
    'the twin finds the new writer',
    async () => (await sessionNamed(world, project, 'Codex (2)')).state === 'running',
  );
});

test('a peer joins although its connection breaks at any one step of joining', async (world) => {
  const project = world.project({ 'a.txt': 'one\n' });
  await world.status(project);
  const [socket, moved] = ['writer.sock', 'moved.sock'].map((name) => join(world.stateDir, name));
  renameSync(socket, moved);
  let requestsLeft;
  const relay = createServer((client) => {
    const writer = connect(moved);
    for (const end of [client, writer]) {
      end.on('error', () => {}).on('close', () => [client, writer].forEach((each) => each.destroy()));
    }
    writer.pipe(client);
    client.on('data', (bytes) => (--requestsLeft === 0 ? client.destroy() : writer.write(bytes)));
  }).listen(socket);
  world.closers.push(() => relay.unref());

  for (let step = 1; !(requestsLeft > 0); step++) {
    requestsLeft = step;
    const peer = await Peer.join(world, project, `Peer ${step}`);
    await peer.mcp.close();
  }
});

test("the person's repairs do not push an offline session and its mail out of the status", async (world) => {
  const project = world.project({ 'a.txt': 'one\n' });
  const peer = await Peer.join(world, project, 'Codex');
  await peer.ok('write', { file_path: 'new.txt', content: 'new\n' });
  await peer.mcp.close();
  await world.shoal(['send', 'Codex', 'While you were out.'], { cwd: project.root });
  for (let repair = 0; repair < 11; repair++) await world.shoal(['restore', '.'], { cwd: project.root });
  assert.equal((await sessionNamed(world, project, 'Codex'))?.waiting_mail, 1);
});
