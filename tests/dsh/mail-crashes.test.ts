// The receiver, the sender or the writer dies at each point of a delivery; and stored sessions are resumed.
import assert from 'node:assert/strict';
import { chmodSync, cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import {
  OTHER_MODEL,
  armWriter,
  eventually,
  numberedLines,
  onNextCall,
  refused,
  succeeded,
  test,
} from './rig/index.ts';
import { assertOnce, bodies, inState, nextText, occurrences, send } from './rig/mail.ts';

const dieBefore = () => process.kill(process.pid, 'SIGKILL');
const dieAtReply = (socket, send) => {
  socket.prependOnceListener('data', () => process.kill(process.pid, 'SIGKILL'));
  send();
};
const dieAtAppend = (ctx) =>
  void ctx.on(
    'session/event',
    (_, { data }) => data.source?.kind === 'shoal-mail' && process.kill(process.pid, 'SIGKILL'),
  );

function commandLine(world, project) {
  return async (...words) => {
    const { code, stdout, stderr } = await world.shoal(words, { cwd: project.root });
    assert.equal(code, 0, stderr);
    return stdout;
  };
}

const allDelivered = (world, project) =>
  eventually('all is delivered', async () =>
    (await world.status(project)).mail.every(({ delivery }) => delivery === 'delivered'),
  );

test('a receiver killed at any point of a delivery gets the message once, and outlives Shoal', async (world) => {
  const project = world.project();
  const shoal = commandLine(world, project);
  const deaths = {
    'before the fetch': (host) => onNextCall(host, 'mail.fetch', dieBefore),
    'after the offer': (host) => onNextCall(host, 'mail.fetch', dieAtReply),
    'after the append': (host) => host.run(dieAtAppend),
    'after the flush': (host) => onNextCall(host, 'mail.confirm', dieBefore),
    'after the receipt': (host) => onNextCall(host, 'mail.confirm', dieAtReply),
    'while reading': (host) => onNextCall(host, 'mail.list', dieAtReply),
  };
  const step = (session, point) =>
    point === 'while reading' ? session.call('session_messages') : nextText(session);
  const start = () => world.host({ cwd: project.root });
  let b = await (await start()).session();
  for (const [point, arm] of Object.entries(deaths)) {
    await arm(b.host);
    await shoal('send', b.id, `Killed ${point}.`);
    const [next] = await Promise.all([start(), step(b, point).catch(() => {}), b.host.exited()]);
    assert.equal((await inState(world, project, b, 'offline')).cut_off, true);
    b = await next.resume(b);
    await nextText(b);
    await assertOnce(b, `Killed ${point}.`);
  }
  await allDelivered(world, project);

  await b.endTurn();
  await b.host.shutdown();
  world.home.uninstall('sdk');
  b = await (await start()).resume(b);
  for (const point of Object.keys(deaths)) await assertOnce(b, `Killed ${point}.`);
});

test('a long message goes on where it stopped, after a kill and with another model', async (world) => {
  const project = world.project();
  const [first, second] = await Promise.all(
    [{}, { selection: OTHER_MODEL }].map((more) => world.host({ cwd: project.root, ...more })),
  );
  const [a, before] = [await second.session(), await first.session()];
  const long = numberedLines(2_500).replaceAll(';', ' 文');
  const { id } = await send(a, before, long);
  await send(a, before, 'behind it');
  const state = async () => (await a.call('session_messages', { message_id: id })).text;
  assert.equal(bodies(await nextText(before)).length, 1);
  await onNextCall(first, 'mail.fetch', dieAtReply);
  await assert.rejects(nextText(before), /exited/);
  await inState(world, project, before, 'offline');

  const b = await second.resume(before);
  assert.equal(b.request.model, OTHER_MODEL.model);
  assert.doesNotMatch(await state(), /, delivered/);
  while (!bodies(b.request.newText).includes('behind it')) assert.ok(await nextText(b));
  const parts = b.request.messages.flatMap(({ content }) => content).flatMap(({ text = '' }) => bodies(text));
  assert.equal(parts.join(''), `${long}behind it`);
  await allDelivered(world, project);
});

test('acknowledged mail stays open when a kill cuts into a compaction that races a delivery', async (world) => {
  const project = world.project();
  const shoal = commandLine(world, project);
  const start = () => world.host({ cwd: project.root });
  let b = await (await start()).session();
  await shoal('send', b.id, 'Check the lexer.');
  const [, id] = /Shoal mail (\S+),/.exec(await nextText(b));
  succeeded(await b.call('session_messages', { message_id: id, action: 'acknowledge' }));

  for (const summarized of [false, true]) {
    const { host } = b;
    await b.endTurn();
    await host.run(async (ctx, id) => {
      const [agent, compaction] = [ctx.get('agents').get(id), ctx.get('compaction')];
      const engine = Object.getPrototypeOf(compaction);
      const { summarize } = engine;
      await agent.whenIdle();
      await new Promise((reached, fail) => {
        engine.summarize = function (...values) {
          reached();
          return new Promise((go) => (globalThis.goOn = go)).then(() => summarize.apply(this, values));
        };
        compaction.compactNow(agent, new AbortController().signal).catch(fail);
      });
    }, b.id);
    const racing = `Sent ${summarized ? 'before' : 'without'} a summary.`;
    await shoal('send', b.id, racing);
    const isRung = (ctx, id) => ctx.get('agents').get(id).inbox.nextStep.length > 0;
    await eventually('the mail waits for the compaction', () => host.run(isRung, b.id));
    await host.run((ctx, id) => ctx.get('sessions').flush(ctx.get('agents').get(id).session), b.id);
    if (summarized) {
      await onNextCall(host, 'mail.fetch', dieAtReply);
      await host.run(() => void setImmediate(globalThis.goOn));
    }
    const [next] = await Promise.all([start(), summarized ? host.exited() : host.kill()]);

    b = await next.resume(b);
    await nextText(b);
    await assertOnce(b, racing);
    const counts = ['A summary of the work', `- ${id} from`, '> Check the lexer.'].map((text) =>
      occurrences(b.request.messages, text),
    );
    assert.deepEqual(counts, summarized ? [1, 1, 0] : [0, 0, 1]);
    const { text } = await b.call('session_messages', { message_id: id });
    assert.match(text, /delivered, acknowledged/);
    assert.deepEqual(bodies(text), ['Check the lexer.']);
  }
});

test('a writer killed at any point of a delivery neither loses nor doubles the message', async (world) => {
  const project = world.project();
  const host = await world.host({ cwd: project.root });
  const [a, b] = [await host.session(), await host.session()];
  for (const step of [
    'mail.accepting',
    'mail.accepted',
    'mail.notified',
    'mail.offered',
    'mail.confirming',
    'mail.confirmed',
  ]) {
    const { death } = await armWriter(world, step, 'kill');
    await send(a, b, `Killed at ${step}.`);
    await nextText(b);
    assert.deepEqual(await death, [null, 'SIGKILL'], step);
    await nextText(b);
    await assertOnce(b, `Killed at ${step}.`);
    await allDelivered(world, project);
  }

  const { writer } = await world.status(project);
  chmodSync(world.stateDir, 0o777);
  try {
    process.kill(writer.pid, 'SIGKILL');
    const ask = async (ctx, id) =>
      (
        await ctx
          .get('commands')
          .execute(ctx.get('agents').get(id), '/shoal', [], new AbortController().signal)
      ).result.text;
    await eventually('/shoal says so', async () =>
      /the connection is lost.*chmod/.test(await host.run(ask, a.id)),
    );
    refused(await a.call('session_send', { to: b.id, text: 'No writer.' }), 'COORDINATOR_UNAVAILABLE');
  } finally {
    chmodSync(world.stateDir, 0o700);
  }
});

test('a sender killed in its send is told whether the message went, and recovery sends nothing', async (world) => {
  const project = world.project();
  const start = () => world.host({ cwd: project.root });
  let a = await (await start()).session();
  const cases = [
    [dieBefore, { text: 'one' }, /was not sent, and never will be/],
    [dieAtReply, { text: 'two', idempotency_key: 'k' }, /was sent, as m\d+-\w+\. Do not repeat it/],
    [
      dieBefore,
      { text: 'three', idempotency_key: 'k' },
      /was not sent: its idempotency_key belongs to another/,
    ],
  ];
  for (const [die, input, told] of cases) {
    await onNextCall(a.host, 'mail.send', die);
    const [next] = await Promise.all([
      start(),
      assert.rejects(a.call('session_send', { to: 'cli', ...input }), /exited/),
    ]);
    a = await next.resume(a);
    const results = a.request.messages
      .flatMap(({ content }) => content)
      .filter(({ type }) => type === 'tool_result');
    assert.match(JSON.stringify(results.at(-1)), told);
  }
  assert.deepEqual(
    (await world.status(project)).mail.map(({ text }) => text),
    ['two'],
  );
});

test('two sessions share a file through a claim, mail and a restart, and an older log gets its mail back', async (world) => {
  const [file, lines] = ['list.txt', numberedLines(20)];
  const project = world.project({ [file]: lines });
  const start = () => world.host({ cwd: project.root });
  const [first, second] = await Promise.all([start(), start()]);
  const a = await first.session();
  let b = await second.session();
  assert.ok(b.request.newText.includes(a.id) && (await a.call('session_list')).text.includes(b.id));
  await Promise.all([a.read(file), b.read(file)]);
  const [logs, backup] = [join(world.home.path, 'sessions'), world.path('backup')];
  cpSync(logs, backup, { recursive: true });
  succeeded(await a.call('claim_files', { paths: [file] }));
  const { id } = await send(a, b, 'I hold the list.');
  refused(await b.edit(file, 'line 15;', 'from B;'), 'FILE_BUSY');
  await b.call('session_messages', { message_id: id, action: 'acknowledge' });
  await b.endTurn();
  await second.run(async (ctx, id) => {
    const agent = ctx.get('agents').get(id);
    await agent.whenIdle();
    await ctx.get('compaction').compactNow(agent, new AbortController().signal);
    await ctx.get('sessions').flush(agent.session);
  }, b.id);

  const [third] = await Promise.all([start(), second.kill()]);
  b = await third.resume(b);
  assert.equal(occurrences(b.request.messages, `- ${id} from`), 1);
  assert.deepEqual(bodies((await b.call('session_messages')).text), ['I hold the list.']);
  assert.equal(b.request.newText, '');
  await b.read(file);
  succeeded(await a.edit(file, 'line 5;', 'from A;'));
  succeeded(await a.call('release_files'));
  succeeded(await b.edit(file, 'line 15;', 'from B;'));
  assert.equal(project.read(file), lines.replace('line 5;', 'from A;').replace('line 15;', 'from B;'));

  const [fourth] = await Promise.all([start(), first.kill(), third.kill()]);
  rmSync(logs, { recursive: true });
  cpSync(backup, logs, { recursive: true });
  b = await fourth.resume(b);
  await assertOnce(b, 'I hold the list.');
});

test('a stored session is resumed once for its mail, with its model, and let go again', async (world) => {
  const project = world.project();
  const shoal = commandLine(world, project);
  const first = await world.host({ cwd: project.root, selection: OTHER_MODEL });
  const { id } = await first.session().then(async (session) => (await session.endTurn(), session));
  await first.shutdown();
  assert.match(await shoal('send', id, 'zero'), /stays asleep: it could not be resumed/);

  const host = await world.host({ cwd: project.root });
  const a = await host.session();
  await host.run((ctx) => {
    globalThis.resumed = [];
    globalThis.heard = [];
    ctx.get('dshBridge').subscribe(({ text }) => globalThis.heard.push(text));
    ctx.on('agent/created', ({ agent }) => void globalThis.resumed.push(agent.options.model));
  });
  assert.match(await shoal('send', id, 'quiet', '--no-wake'), /queued.*no waking was asked for/);
  await send(a, id, 'from here', { wake: false });
  await eventually('the listener is called', () => host.run(() => globalThis.heard.includes('from here')));
  assert.deepEqual([await host.run(() => globalThis.resumed), host.model.waiting.has(id)], [[], false]);
  const b = host.adopt(id);
  const [sent] = await Promise.all([send(a, b, 'one'), shoal('send', id, 'two'), shoal('send', id, 'three')]);
  assert.match(sent.text, /It was woken|It is running/);
  await b.nextRequest();
  await nextText(b);
  for (const text of ['zero', 'quiet', 'from here', 'one', 'two', 'three']) await assertOnce(b, `> ${text}`);
  assert.deepEqual(await host.run(() => globalThis.resumed), [OTHER_MODEL.model]);
  await b.endTurn();
  await inState(world, project, b, 'offline');
  assert.deepEqual(await host.run(() => globalThis.heard.sort()), ['from here', 'one', 'three', 'two']);

  rmSync(join(world.home.path, 'sessions'), { recursive: true });
  assert.match(await shoal('send', id, 'four'), /stays asleep: it could not be resumed: "/);
  assert.equal((await inState(world, project, b, 'offline')).waiting_mail, 1);
});

test('a writer that is slow to answer still wakes an idle session, and one whose turn gave up on it', async (world) => {
  const project = world.project();
  const shoal = commandLine(world, project);
  const host = await world.host({ cwd: project.root });
  const [idle, ending] = [await host.session(), await host.session()];
  const hold = (_, send) => void (globalThis.held ??= []).push(send);
  await idle.endTurn();
  await inState(world, project, idle, 'idle');

  await onNextCall(host, 'peers.rouse', hold);
  await shoal('send', idle.id, 'Late');
  await eventually('its call is held', () => host.run(() => globalThis.held?.length === 1));
  await onNextCall(host, 'peers.rouse', hold);
  await shoal('send', ending.id, 'Late');
  await ending.endTurn();
  await inState(world, project, ending, 'idle');

  await host.run(() => globalThis.held.forEach((send) => send()));
  for (const session of [idle, ending])
    assert.deepEqual(bodies((await session.nextRequest()).newText), ['Late']);
});

/** A session that is stored, and a host that can resume it and counts how often it does. */
async function storedSession(world) {
  const project = world.project();
  const first = await world.host({ cwd: project.root });
  const stored = await first.session();
  await stored.endTurn();
  const [host] = await Promise.all([world.host({ cwd: project.root }), first.shutdown()]);
  // Its offer to resume sessions goes out before its own first session is attached.
  await (await host.session()).endTurn();
  await host.run((ctx, id) => {
    globalThis.resumptions = 0;
    ctx.on('agent/created', ({ agent }) => void (globalThis.resumptions += Number(agent.id === id)));
  }, stored.id);
  const b = host.adopt(stored.id);
  const wake = async (text) => {
    await commandLine(world, project)('send', b.id, text);
    assert.deepEqual(bodies((await b.nextRequest()).newText), [text]);
  };
  return { project, host, b, wake };
}

test('a stored session is woken although the writer dies before it can ask for that', async (world) => {
  const { b, wake } = await storedSession(world);
  const { death } = await armWriter(world, 'mail.accepted', 'kill');
  await wake('Across a crash');
  assert.deepEqual(await death, [null, 'SIGKILL']);
  await b.endTurn();
});

test('mail that comes as a resumed session is let go resumes it again', async (world) => {
  const { project, host, b, wake } = await storedSession(world);
  await host.run((ctx) => {
    const agents = Object.getPrototypeOf(ctx.get('agents'));
    const { resume } = agents;
    agents.resume = async function (options) {
      agents.resume = resume;
      const { agent, dispose } = await resume.call(this, options);
      return { agent, dispose: () => new Promise((go) => (globalThis.goOn = go)).then(dispose) };
    };
  });
  await wake('First');
  const holds = {
    'While dsh closes it': () => {},
    'Before the writer hears': () =>
      onNextCall(host, 'session.detach', (_, send) => (globalThis.goOn = send)),
  };
  for (const [text, hold] of Object.entries(holds)) {
    await hold();
    await b.endTurn();
    await eventually('it is being let go', () => host.run(() => 'goOn' in globalThis));
    assert.match(await commandLine(world, project)('send', b.id, text), /It was woken/);
    await host.run(() => void (globalThis.goOn(), delete globalThis.goOn));
    assert.deepEqual(bodies((await b.nextRequest()).newText), [text]);
  }
  assert.equal(await host.run(() => globalThis.resumptions), 3);
});

test('a resumed session that its person takes up stays open after its subagent ends', async (world) => {
  const { project, host, b, wake } = await storedSession(world);
  await wake('First');
  const child = await b.subagent();
  await b.endTurn();
  await inState(world, project, b, 'idle');
  await host.run((ctx, id) => {
    const content = [{ type: 'text', text: 'Stay.' }];
    ctx
      .get('agents')
      .get(id)
      .followup({ id: 'stay', role: 'user', content, source: { kind: 'user' } });
  }, b.id);
  await b.nextRequest();
  await b.endTurn();
  await child.endTurn();
  await b.nextRequest();
  await b.endTurn();
  await inState(world, project, b, 'idle');
  await wake('Second');
  assert.equal(await host.run(() => globalThis.resumptions), 1);
});

test('a wait does not spin while the writer refuses its receipts', async (world) => {
  const project = world.project();
  const host = await world.host({ cwd: project.root });
  const b = await host.session();
  await host.run(() => {
    const { prototype } = process.getBuiltinModule('node:net').Socket;
    const { write } = prototype;
    globalThis.refusals = 0;
    prototype.write = function (chunk, ...rest) {
      const at = typeof chunk === 'string' ? -1 : Buffer.from(chunk).indexOf('"mail.confirm"');
      if (at < 0) return write.call(this, chunk, ...rest);
      // The writer refuses a method that it does not know.
      globalThis.refusals++;
      return write.call(this, Buffer.from(chunk).fill('x', at + 1, at + 2), ...rest);
    };
  });
  await commandLine(world, project)('send', b.id, 'Hello');
  await nextText(b);
  assert.match((await b.call('session_wait', { seconds: 1 })).text, /Nothing came/);
  const refusals = await host.run(() => globalThis.refusals);
  assert.ok(refusals >= 1 && refusals <= 3, `${refusals} refusals`);
  await assertOnce(b, '> Hello');
});
