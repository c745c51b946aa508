// Delegation in the sdk profile, across two hosts, and across the death of a host or of the writer.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { eventually, onNextPublish, refused, succeeded, test } from './rig/index.ts';
import { Delegator, approval, escalate, message, person, taker } from './rig/mcp.ts';
import { trappable } from './rig/traps.ts';

/** A client with a directory of its own, so that its tasks wait for no other's. */
const alone = (world, ...options) => Delegator.add(world, world.project(), ...options);

const flush = (host, { sessionId }) =>
  host.run((ctx, id) => ctx.get('sessions').flush(ctx.get('agents').get(id).session), sessionId);

const timesSent = async (host, { sessionId }) =>
  (await host.adopt(sessionId).log()).filter(
    ({ type, data }) =>
      type === 'agent/inbox/spliced' && data.inserted.some((sent) => sent.source.kind === 'shoal-task'),
  ).length;

/**
 * Runs in the host. A message of `Lose it.` never reaches its inbox and one of `Hold it.` is never taken
 * out; for both, dsh then seems to hang. `globalThis.stalled` counts them.
 */
function stallDispatches(ctx) {
  globalThis.stalled = 0;
  const sessions = Object.getPrototypeOf(ctx.get('sessions'));
  const { flush } = sessions;
  const hung = new Set();
  sessions.flush = async function (session) {
    const flushed = await flush.call(this, session);
    if (!hung.delete(session.id)) return flushed;
    globalThis.stalled += 1;
    return new Promise(() => {});
  };
  ctx.on('agent/created', ({ agent }) => {
    const followup = agent.followup.bind(agent);
    agent.followup = (sent) => {
      const [{ text }] = sent.content;
      if (!/(Lose|Hold) it/.test(text)) return followup(sent);
      hung.add(agent.id);
      if (/Hold it/.test(text)) agent.send(sent, 'next-turn', false);
    };
  });
}

test('a host killed before, during or after dispatch runs no task twice and lends none another turn', async (world) => {
  const first = await taker(world, { profile: 'web' });
  const [early, lost, held, cut, extra] = await Promise.all([1, 2, 3, 4, 5].map(() => alone(world)));
  await first.run(stallDispatches);
  const { task: cutTask, session } = await cut.running(first);
  const queued = await cut.start({ task: 'Second in line.' });
  session.request.callTools([{ id: 'call_1', name: 'read', input: { file_path: 'absent' } }]);
  await session.nextRequest();
  await flush(first, cutTask);
  const earlyRequest = await early.request();
  const requests = [await lost.request({ task: 'Lose it.' }), await held.request({ task: 'Hold it.' })];
  const { task: extraTask } = await extra.running(first);
  const input = message(extraTask, { text: 'Lose it.', mode: 'queue' });
  const pending = Promise.all([
    lost.ok('dsh_start_task', requests[0]),
    held.ok('dsh_start_task', requests[1]),
    extra.ok('dsh_send_message', input),
  ]);
  await eventually('all three have stalled', async () => (await first.run(() => globalThis.stalled)) === 3);
  await first.kill();

  const [lostTask, heldTask, receipt] = await pending;
  assert.equal(receipt.status, 'unknown');
  for (const [client, task] of [
    [lost, lostTask],
    [held, heldTask],
    [cut, cutTask],
  ]) {
    assert.equal((await client.wait(task)).status, 'unknown');
  }
  assert.equal((await cut.get(queued)).status, 'queued');
  assert.equal((await early.ok('dsh_health')).desktopPid, null);
  await early.refused('HOST_UNAVAILABLE', 'dsh_start_task', earlyRequest);
  await world.shoal(['stop']);

  const second = await taker(world, { profile: 'web' });
  assert.match((await cut.reaches(cutTask, 'failed')).error, /stopped in the middle/);
  const next = await cut.sessionOf(second, queued);
  assert.match(next.request.newText, /Second in line/);
  await next.endTurn('Ran once.');
  assert.equal((await cut.wait(queued)).text, 'Ran once.');
  assert.deepEqual(await extra.ok('dsh_send_message', input), receipt);
  assert.equal((await lost.ok('dsh_start_task', requests[0])).runId, lostTask.runId);

  const behind = await lost.start();
  const lostSession = second.adopt(lostTask.sessionId);
  await lostSession.prompt();
  await lostSession.endTurn("The person's answer.");
  const heldSession = second.adopt(heldTask.sessionId);
  assert.match((await heldSession.prompt()).newText, /Hold it/);
  await heldSession.endTurn("The task's answer.");
  await heldSession.nextRequest();
  await heldSession.endTurn("The person's answer.");
  assert.equal((await held.reaches(heldTask, 'completed')).text, "The task's answer.");
  const stillLost = await lost.get(lostTask);
  assert.deepEqual([stillLost.status, stillLost.text], ['unknown', '']);

  await lostSession.prompt();
  const cancelling = lost.ok('dsh_cancel_task', { runId: lostTask.runId });
  const isAsked = async () => (await person(world, 'task', 'log')).at(-1).action === 'cancel-asked';
  await eventually('the cancel is on record', isAsked);
  assert.equal((await lost.get(behind)).status, 'queued');
  await lostSession.endTurn();
  await cancelling;
  await lost.reaches(lostTask, 'cancelled');
  await lost.sessionOf(second, behind);
  const sent = await Promise.all(
    [lostTask, heldTask, cutTask, queued, extraTask].map((task) => timesSent(second, task)),
  );
  assert.deepEqual(sent, [0, 1, 1, 1, 1]);

  await second.kill();
  assert.equal((await cut.get(queued)).text, 'Ran once.');
  await person(world, 'task', 'stop', behind.sessionId);
  assert.equal((await lost.wait(behind)).status, 'unknown');
  await person(world, 'task', 'stop', behind.sessionId, '--force');
  assert.equal((await lost.get(behind)).status, 'cancelled');
});

test('a reply whose host dies is on record and not resent, and the next host holds up no queue', async (world) => {
  const first = await taker(world, { profile: 'web' });
  const client = await alone(world, '--relay-approvals');
  const idle = await client.running(first);
  await idle.session.endTurn();
  await client.wait(idle.task);
  const { task, session } = await client.running(first);
  const queued = await client.start({ sessionId: idle.task.sessionId });
  await first.run((ctx, id) => {
    const content = [{ type: 'text', text: 'Left unread.' }];
    ctx
      .get('agents')
      .get(id)
      .send({ id: 'typed', role: 'user', content, source: { kind: 'user' } }, 'next-turn', false);
  }, queued.sessionId);
  void escalate(session, 'echo approved');
  await client.reaches(task, 'waiting_approval');
  await Promise.all([flush(first, task), flush(first, queued)]);

  const reply = approval(task, (await client.prompts(task))[0]);
  process.kill(first.process.pid, 'SIGSTOP');
  const replying = client.refused('INTERACTION_SUBMISSION_FAILED', 'dsh_respond_interaction', reply);
  const isRecorded = async () => (await person(world, 'task', 'log')).at(-1).action === 'prompt-answered';
  await eventually('the reply is on record, though no host has read it', isRecorded);
  await first.kill();
  await replying;

  const second = await taker(world, { profile: 'web' });
  await client.refused('INTERACTION_ALREADY_SUBMITTED', 'dsh_respond_interaction', reply);
  assert.match((await client.reaches(queued, 'failed')).error, /^SESSION_BUSY: .*pending input/);
  assert.doesNotMatch(JSON.stringify(await second.adopt(task.sessionId).log()), /allowed-once/);
});

test('no prompt is approved when its channel breaks or Shoal unloads', async (world) => {
  const host = await taker(world, { profile: 'sdk' });
  const client = await alone(world, '--relay-approvals');
  const { task, session } = await client.running(host);
  const outside = world.path('approved');
  await host.run((ctx) => {
    const stop = ctx.on('approval/request', () =>
      new Promise((_, fail) => (globalThis.breakChannel = fail)).finally(stop),
    );
    ctx.on('session/event', (_, { type, data }) => {
      if (type === 'approval/decided') (globalThis.outcomes ??= []).push(data.outcome);
    });
  });
  async function ask() {
    const result = escalate(session, `touch ${outside}`);
    const prompt = await eventually('it is relayed', async () => (await client.prompts(task))[0]);
    return { result, reply: approval(task, prompt) };
  }

  const broken = await ask();
  await host.run(() => globalThis.breakChannel(new Error('The channel broke.')));
  refused(await broken.result, /no approval channel/);
  await client.refused('INTERACTION_EXPIRED', 'dsh_respond_interaction', broken.reply);

  const { reply } = await ask();
  await host.run((ctx) =>
    [...ctx.loader.entries()].find(({ options }) => options.id === 'shoal').fiber.dispose(),
  );
  await eventually('the host has left', async () => (await client.ok('dsh_health')).desktopPid === null);
  await client.refused('INTERACTION_RUN_INACTIVE', 'dsh_respond_interaction', reply);
  await eventually('dsh has closed both prompts', () => host.run(() => globalThis.outcomes.length === 2));
  assert.deepEqual(await host.run(() => globalThis.outcomes), ['unavailable', 'cancelled']);
  assert.ok(!existsSync(outside));
});

test('in the sdk profile a task runs, relays an approval, and stays in one of two hosts', async (world) => {
  const first = await taker(world, { profile: 'sdk', ...trappable(world) });
  const client = await alone(world, '--relay-approvals');
  const { task, session } = await client.running(first);
  const second = await world.host({ profile: 'sdk' });

  // Whichever host finds the new writer first, the task goes on where it is.
  const { writer } = await person(world, 'status');
  process.kill(writer.pid, 'SIGKILL');
  await eventually(
    'a new writer runs',
    async () => (await person(world, 'status')).writer.pid !== writer.pid,
  );
  const result = escalate(session, 'echo approved');
  await client.reaches(task, 'waiting_approval');
  const [prompt] = await client.prompts(task);
  await client.ok('dsh_respond_interaction', approval(task, prompt));
  assert.match(succeeded(await result).text, /approved/);
  await first.run(() => globalThis.trapComponent());
  await session.endTurn('First.');
  assert.equal((await client.reaches(task, 'completed')).text, 'First.');
  assert.ok(await first.run(() => globalThis.traps));

  await person(world, 'client', 'edit', client.record.id, '--relay-approvals=false');
  const again = await client.start({ sessionId: task.sessionId });
  await session.nextRequest();
  assert.ok((await escalate(session, 'echo approved')).isError);
  assert.equal(second.model.waiting.size, 0);

  // The turn ends while no writer can be told, and its host dies.
  const paused = (await person(world, 'status')).writer.pid;
  process.kill(paused, 'SIGSTOP');
  await session.endTurn('Second.');
  await flush(first, task);
  await first.kill();
  process.kill(paused, 'SIGKILL');
  assert.equal((await client.reaches(again, 'completed')).text, 'Second.');
  assert.equal(await timesSent(second, task), 2);

  const last = await client.running(second);
  assert.deepEqual(await second.shutdown(), { code: 0, signal: null });
  assert.ok(['unknown', 'failed'].includes((await client.wait(last.task)).status));
});

test('a host that has a weakened preset, lacks an interface or is closing is sent nothing', async (world) => {
  const host = await taker(world, { profile: 'web' });
  const client = await alone(world);
  const defaultModel = () => host.run((ctx) => ctx.get('agentDefaultModel').currentSelection());
  const before = await defaultModel();
  const failsUnsent = async (cause) => {
    const task = await client.wait(await client.start());
    assert.match(`${task.status} ${task.error}`, cause);
    assert.equal(await timesSent(host, task), 0);
  };
  const setApproval = (policy) =>
    host.run((ctx, approval) => {
      const service = ctx.get('permissionPresets');
      service.presets = { ...service.presets, 'workspace-write': { sandbox: 'workspace-write', approval } };
    }, policy);

  await setApproval('never');
  await failsUnsent(/^failed HOST_INCOMPATIBLE: .*weakened/);
  await setApproval('ask');

  // Without this method the host can never say that a session is at rest.
  const swapWaiting = () =>
    host.run((ctx) => {
      const subagents = Object.getPrototypeOf(ctx.get('subagents'));
      [subagents.waitForChildren, globalThis.setAside] = [globalThis.setAside, subagents.waitForChildren];
    });
  const { task: stuck } = await client.running(host);
  await swapWaiting();
  await person(world, 'task', 'stop', stuck.sessionId);
  await client.reaches(stuck, 'unknown');
  await person(world, 'task', 'stop', stuck.sessionId, '--force');
  assert.equal((await client.get(stuck)).status, 'cancelled');
  await failsUnsent(/^failed HOST_INCOMPATIBLE: .*waitForChildren/);
  await swapWaiting();

  await host.run((ctx) => void (ctx.get('sessionController').agents.selectForNextRequest = undefined));
  await failsUnsent(/^failed HOST_INCOMPATIBLE: .*model/);
  assert.deepEqual(await defaultModel(), before);

  await host.run(async (ctx) => {
    const presets = ctx.get('agentPresets');
    const listed = await presets.list();
    presets.list = async () => listed.map((preset) => ({ ...preset, broken: 'It does not load.' }));
  });
  assert.deepEqual((await client.ok('dsh_catalog')).presets, []);
  await client.refused('INVALID_PRESET', 'dsh_start_task', await client.request());

  const records = async () => [
    await person(world, 'client', 'list'),
    await person(world, 'task', 'log'),
    await client.ok('dsh_list_sessions'),
    await client.get(stuck),
  ];
  const kept = await records();
  // A write that is held keeps the host closing. dsh's timer, which would cut that short, is never set.
  await onNextPublish(host, (_, send) => {
    process.once('SIGUSR2', send);
    const { setTimeout } = globalThis;
    globalThis.setTimeout = () => {};
    process.emit('SIGTERM');
    globalThis.setTimeout = setTimeout;
  });
  await host.run(async (ctx, workspaceRoot) => {
    const fs = ctx.get('fs');
    const target = await fs.resolve(`${workspaceRoot}/held.txt`);
    void fs.writeText(target, 'held', undefined, undefined, { mode: 'workspace-write', workspaceRoot });
  }, client.record.workspaces[0]);
  await eventually('it is closing', async () => (await client.call('dsh_catalog')).isError);
  await client.refused('BROKER_CLOSED', 'dsh_catalog');
  await client.refused('BROKER_CLOSED', 'dsh_start_task', await client.request());
  host.process.kill('SIGUSR2');
  assert.deepEqual(await host.exited(), { code: 0, signal: null });

  await world.shoal(['stop']);
  const next = await taker(world, { profile: 'web' });
  assert.deepEqual(await records(), kept);
  await client.running(next, { sessionId: stuck.sessionId });
});
