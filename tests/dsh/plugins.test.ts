// `ctx.dshBridge` and `ctx.shoal`, as another plugin uses them; and mail that needs the person's leave.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { OTHER_MODEL, eventually, onNextCall, refused, shared, test } from './rig/index.ts';
import { bodies, inState, nextText, occurrences, rename, send } from './rig/mail.ts';

const web = shared((world) => world.host({ profile: 'web' }));
const bridge = (host, method, ...values) =>
  host.run((ctx, method, values) => ctx.get('dshBridge')[method](...values), method, values);

async function pair(files) {
  const host = await web();
  const project = host.world.project(files);
  const [a, b] = [await host.session({ cwd: project.root }), await host.session({ cwd: project.root })];
  return { host, world: host.world, project, a, b };
}

test('a transport delivers once for each id, to listeners and to the model', async () => {
  const { host, a, b } = await pair();
  await host.run((ctx) => {
    globalThis.heard = [];
    globalThis.unsubscribe = ctx.get('dshBridge').subscribe((record) => globalThis.heard.push(record));
  });
  const deliver = (to) =>
    bridge(host, 'deliverExternal', 'phone', to.id, 'Ship it', { id: 'x1', transport: 'weave' });
  const result = { messageId: 'x1', from: 'phone', to: b.id, delivered: true };
  assert.deepEqual(await Promise.all([deliver(b), deliver(b)]), [result, result]);
  const [{ createdAt, ...record }, ...more] = await bridge(host, 'receive', b.id, 10);
  assert.deepEqual(
    [record, more],
    [{ id: 'x1', from: 'phone', to: b.id, text: 'Ship it', delivered: true, transport: 'weave' }, []],
  );
  assert.equal(typeof createdAt, 'number');
  assert.match(await nextText(b), /from "phone" by way of "weave".*\n> Ship it$/);
  assert.deepEqual(await deliver(b), result);
  assert.equal(await nextText(b), '');
  await deliver(a);
  await send(a, b, 'by tool');
  await host.run(() => globalThis.unsubscribe());
  await bridge(host, 'send', { id: a.id }, b.id, 'unheard');
  const heard = await host.run(() => globalThis.heard.map(({ to, transport }) => [to, transport]));
  assert.deepEqual(heard, [
    [b.id, 'weave'],
    [a.id, 'weave'],
    [b.id, 'local'],
  ]);

  const all = (ctx, id) => ctx.get('dshBridge').receive(id, Infinity).length;
  assert.equal(await host.run(all, b.id), 3);

  await host.client.prompt(b.id, 'First from the person.');
  await host.client.prompt(b.id, 'Second from the person.');
  assert.deepEqual(
    (await bridge(host, 'read', { id: b.id }, 1)).map(({ text }) => text),
    ['unheard'],
  );
  assert.deepEqual(bodies(await nextText(b)), ['by tool']);
  const queued = await host.run(
    (ctx, id) =>
      ctx
        .get('agents')
        .get(id)
        .inbox.nextTurn.map(({ content }) => content[0].text),
    b.id,
  );
  assert.deepEqual(queued, ['First from the person.', 'Second from the person.']);

  await assert.rejects(bridge(host, 'send', { id: a.id }, b.id, ' '), /text must not be empty/);
  await assert.rejects(bridge(host, 'send', null, b.id, 'x'), /requires an owning agent/);
  const unowned = await host.run((ctx, to) => {
    const { signal } = new AbortController();
    return ctx
      .get('tools')
      .execute({ callId: 'c', name: 'session_send', arguments: { to, text: 'x' }, signal });
  }, b.id);
  assert.match(unowned.error.message, /session_send requires an owning agent/);
  await assert.rejects(bridge(host, 'send', { id: a.id }, b.id, 'x'.repeat(70_000)), /PAYLOAD_TOO_LARGE/);
  await assert.rejects(
    bridge(host, 'deliver', { from: 'f', to: 'nobody', text: 'x' }),
    /no session with id "nobody"/,
  );
  const cancelled = (ctx, to) =>
    ctx.get('dshBridge').deliver({ id: 'c', from: 'f', to, text: 'once', signal: AbortSignal.abort() });
  await assert.rejects(host.run(cancelled, b.id), /OPERATION_ABORTED/);
  await bridge(host, 'deliver', { id: 'c', from: 'f', to: b.id, text: 'once' });
  assert.deepEqual(bodies(await nextText(b)), ['once']);
});

test('a lookup or send that is cancelled on its way ends at once, and a retry finds the one message', async () => {
  const { host, b } = await pair();
  const cancelAndHold = (_, go) => {
    globalThis.sendHeld = go;
    setImmediate(() => globalThis.caller.abort());
  };
  const attempt = (ctx, method, to) => {
    const { signal } = (globalThis.caller = new AbortController());
    const service = ctx.get('dshBridge');
    return method === 'mail.send'
      ? service.deliver({ id: 'c', from: 'f', to, text: 'once', signal })
      : service.resolveTarget(to, 'id', signal);
  };
  for (const method of ['peers.lookup', 'mail.send']) {
    await onNextCall(host, method, cancelAndHold);
    await assert.rejects(host.run(attempt, method, b.id), /OPERATION_ABORTED/);
    await host.run(() => void globalThis.sendHeld());
    await host.run(attempt, method, b.id);
  }
  assert.deepEqual(bodies(await nextText(b)), ['once']);
  assert.equal(await nextText(b), '');
});

test('a fork is listed before it has run, and gets mail of its own', async () => {
  const { host, a, b } = await pair();
  await send(a, b, 'Before the fork');
  await nextText(b);
  await b.endTurn();
  const { sessionId } = await host.run(
    (ctx, sessionId) => ctx.get('sessionController').fork({ sessionId }),
    b.id,
  );
  const fork = host.adopt(sessionId);
  assert.ok((await bridge(host, 'list')).includes(fork.id));
  await eventually('peers see it', async () => (await a.call('session_list')).text.includes(fork.id));
  await send(a, fork, 'After the fork');
  assert.deepEqual(bodies((await fork.nextRequest()).newText), ['After the fork']);
});

test('an archived session is not live and gets no mail', async () => {
  const { host, world, project, a, b } = await pair();
  const state = async ({ id }) => Object.values(await bridge(host, 'status', id)).slice(1);
  await b.endTurn();
  await inState(world, project, b, 'idle');
  assert.deepEqual(
    [await state(a), await state(b), await state({ id: 'nobody' })],
    [
      ['running', true],
      ['idle', true],
      ['missing', false],
    ],
  );
  await host.run((ctx, id) => ctx.get('workspaceRegistry').archiveSession(id), b.id);
  assert.deepEqual(await state(b), ['archived', false]);
  assert.ok(!(await bridge(host, 'list')).includes(b.id));
  await assert.rejects(
    bridge(host, 'deliverExternal', 'phone', b.id, 'x'),
    /archived and cannot receive messages/,
  );
  refused(await a.call('session_send', { to: b.id, text: 'x' }), /archived and cannot receive messages/);
  await host.run((ctx, id) => ctx.get('workspaceRegistry').unarchiveSession(id), b.id);
  assert.deepEqual(await state(b), ['idle', true]);
});

test('a plugin follows a project from a snapshot, and sends as the person', async () => {
  const { host, project, a, b } = await pair();
  const shoal = (method, ...values) =>
    host.run((ctx, method, values) => ctx.get('shoal')[method](...values), method, values);
  const [person, filter] = [{ directory: project.root }, { topics: ['mail', 'file'] }];
  const snapshot = await shoal('snapshot', person, { filter });
  assert.deepEqual(
    snapshot.sessions.map(({ id }) => id),
    [a.id, b.id].sort(),
  );
  assert.deepEqual((await shoal('events', person, snapshot.cursor, { filter, waitMs: 10 })).events, []);
  const cancelled = (ctx, ...values) =>
    ctx.get('shoal').events(values[0], values[1], { filter: values[2], signal: AbortSignal.timeout(10) });
  await assert.rejects(host.run(cancelled, person, snapshot.cursor, filter), /OPERATION_ABORTED/);

  const waiting = shoal('events', person, snapshot.cursor, { filter });
  await a.call('claim_files', { paths: ['new.txt'] });
  await a.write('new.txt', 'new\n');
  const { events, cursor } = await waiting;
  assert.deepEqual(
    events.map(({ kind }) => kind.changed.path),
    [project.path('new.txt')],
  );
  const call = (await a.log()).findLast(({ type }) => type === 'tool/call');
  assert.deepEqual(
    (await shoal('mutations', a.id, call.seq)).map(({ state }) => state),
    ['committed'],
  );

  const [next, [sent]] = await Promise.all([
    shoal('events', person, cursor, { filter }),
    shoal('send', project.root, { to: b.id, text: 'From the panel' }),
  ]);
  assert.equal(next.events[0].kind.mailed.message, sent.message);
  assert.deepEqual(bodies(await nextText(b)), ['From the panel']);
  assert.equal((await shoal('message', person, sent.message)).text, 'From the panel');
  await assert.rejects(shoal('message', { sessionId: a.id }, sent.message), /SESSION_NOT_FOUND/);
});

test('a web host finds a stored session from before Shoal by its title, and resumes it with its preset', async (world) => {
  const project = world.project();
  const stock = await world.host({
    profile: 'web',
    cwd: project.root,
    patch: [
      { id: 'shoal', disabled: true },
      { id: 'fs-sandbox', disabled: false },
      { id: 'agent-loop', inject: [] },
    ],
  });
  const old = await stock.session({ preset: 'minimal' });
  // dsh's public way to choose a model would also make it the default.
  await stock.run(
    (ctx, id, selection) =>
      void ctx.get('sessionController').agents.selectForNextRequest(ctx.get('agents').get(id), selection),
    old.id,
    OTHER_MODEL,
  );
  await old.endTurn();
  const { tools } = await old.prompt();
  await rename(old, 'Réseau');
  await old.endTurn();
  await stock.shutdown();

  const host = await world.host({ profile: 'web' });
  assert.equal(await bridge(host, 'resolveTarget', 'reseau'), old.id);
  assert.equal((await bridge(host, 'status', old.id)).state, 'offline');
  await host.run((ctx) => {
    const agents = Object.getPrototypeOf(ctx.get('agents'));
    const { resume } = agents;
    agents.resume = function (options) {
      return new Promise((go) => (globalThis.goOn = go)).then(() => resume.call(this, options));
    };
  });
  const delivering = bridge(host, 'deliverExternal', 'phone', old.id, 'Good morning');
  await eventually('it is being resumed', () => host.run(() => 'goOn' in globalThis));
  assert.deepEqual(await bridge(host, 'status', old.id), { sessionId: old.id, state: 'waking', live: false });
  await host.run(() => globalThis.goOn());
  await delivering;
  const request = await host.adopt(old.id).nextRequest();
  assert.deepEqual(bodies(request.newText), ['Good morning']);
  assert.equal(request.model, OTHER_MODEL.model);
  const stockNames = (all) =>
    all.map(({ name }) => name).filter((name) => !/^session_|_files$|^apply_file_change$/.test(name));
  assert.deepEqual(stockNames(request.tools), stockNames(tools));
  assert.notDeepEqual(stockNames((await host.session()).request.tools), stockNames(tools));
});

test('under explicit_only a send needs a grant, or the approval of that one message', async (world) => {
  mkdirSync(world.stateDir, { mode: 0o700 });
  writeFileSync(join(world.stateDir, 'config.toml'), 'communication_policy = "explicit_only"');
  const project = world.project();
  const shoal = async (...words) => (await world.shoal(words, { cwd: project.root })).stdout;
  const host = await world.host({ cwd: project.root });
  const [a, b] = [await host.session(), await host.session()];
  const answer = (outcome) =>
    host.run((ctx, outcome) => {
      const stop = ctx.on('approval/request', () => (stop(), outcome), { prepend: true });
    }, outcome);
  const attempt = (from, to) => from.call('session_send', { to: to.id, text: 'Not allowed' });

  refused(await attempt(b, a), 'PERMISSION_REQUIRED');
  await answer('rejected');
  refused(await attempt(b, a), 'PERMISSION_REQUIRED');
  await answer('allowed-once');
  await send(b, a, 'Please reply; the person agrees.');
  refused(await attempt(b, a), 'PERMISSION_REQUIRED');
  refused(await attempt(a, b), 'PERMISSION_REQUIRED');
  assert.deepEqual(bodies(a.request.newText), ['Please reply; the person agrees.']);

  const [, grant] = /^Grant (\d+) is active/.exec(await shoal('grant', a.id, b.id, '--for', '1h'));
  const { id } = await send(a, b, 'Too late');
  assert.match(await shoal('revoke', grant), /is revoked/);
  await nextText(b);
  assert.equal(occurrences(b.request.messages, 'Too late'), 0);
  assert.match(
    (await a.call('session_messages', { message_id: id })).text,
    /rejected \(grant \d+ was revoked\)/,
  );
  assert.match(await shoal('grant'), /one message from .*, which has been sent/);
});
