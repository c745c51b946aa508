// Tasks that an MCP client hands to real dsh in the web profile.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, readdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { eventually, shared, succeeded, test } from './rig/index.ts';
import { Delegator, MODEL, SELECTION, approval, escalate, message, person, taker } from './rig/mcp.ts';

const webHost = shared((world) => taker(world, { profile: 'web' }));

async function setUp(...options) {
  const host = await webHost();
  const { world } = host;
  const project = world.project({ 'notes.txt': 'one\n' });
  return { host, world, project, client: await Delegator.add(world, project, ...options) };
}

async function personRefused(world, code, ...words) {
  const { code: exit, stderr } = await world.shoal(words);
  assert.ok(
    exit === 1 && stderr.startsWith(`shoal: ${code}: `),
    `expected ${code}, but got ${exit}: ${stderr}`,
  );
}

const inbox = (host, { sessionId }) =>
  host.run((ctx, id) => {
    const { nextStep, nextTurn } = ctx.get('agents').get(id).inbox;
    return [...nextStep, ...nextTurn].map((waiting) => waiting.source.kind);
  }, sessionId);

const isMade = (host, { sessionId }) => host.run((ctx, id) => Boolean(ctx.get('agents').get(id)), sessionId);

test('a client sees ten tools, its own identity and only what it was granted', async () => {
  const { host, world, project, client } = await setUp('--label', 'My editor');
  const { tools } = await client.mcp.listTools();
  const reads = { readOnlyHint: true, destructiveHint: false, openWorldHint: false };
  const destroys = { destructiveHint: true };
  assert.deepEqual(
    tools.map(({ name, annotations }) => [name, annotations]),
    [
      ['dsh_health', reads],
      ['dsh_catalog', reads],
      ['dsh_start_task', undefined],
      ['dsh_get_task', reads],
      ['dsh_wait_task', reads],
      ['dsh_list_sessions', reads],
      ['dsh_send_message', undefined],
      ['dsh_cancel_task', destroys],
      ['dsh_list_interactions', reads],
      ['dsh_respond_interaction', destroys],
    ],
  );
  const health = await client.ok('dsh_health');
  assert.deepEqual([health.client, health.desktopPid], [client.record.id, host.process.pid]);

  const catalog = await client.ok('dsh_catalog');
  assert.deepEqual(catalog.client, { id: client.record.id, label: 'My editor' });
  assert.deepEqual(
    catalog.workspaces.map(({ path }) => path),
    [project.root],
  );
  assert.deepEqual(
    catalog.presets.map(({ id }) => id),
    ['standard'],
  );
  assert.deepEqual(
    catalog.models.map(({ provider, model }) => ({ provider, model })),
    [SELECTION],
  );
  assert.ok(catalog.models[0].reasoningEfforts.includes(catalog.models[0].defaultReasoningEffort));

  const refuse = async (code, more) => client.refused(code, 'dsh_start_task', await client.request(more));
  await refuse('WORKSPACE_DENIED', { workspaceId: project.root });
  await refuse('PRESET_DENIED', { preset: 'minimal' });
  await refuse('MODEL_DENIED', { selection: { ...SELECTION, model: 'deepseek-pro' } });
  await refuse('REASONING_INVALID', { selection: { ...SELECTION, reasoningEffort: 'heroic' } });
  await refuse('INVALID_MESSAGE', { task: ' \n' });
  await refuse('INVALID_ARGUMENT', { task: 'x'.repeat(50_001) });
  assert.doesNotMatch(
    await refuse('INVALID_ARGUMENT', { principal: 'someone-else' }),
    /someone-else|principal/,
  );
  await client.refused('INVALID_ARGUMENT', 'dsh_wait_task', { runId: 'run', seconds: 26 });
  for (const name of [
    'takeover',
    'release',
    'stop',
    'adopt',
    'policy',
    'create_client',
    'snapshot',
    'approve',
  ]) {
    await client.refused('INVALID_ARGUMENT', `dsh_${name}`);
  }
  assert.deepEqual(await client.ok('dsh_list_sessions'), { sessions: [] });

  await personRefused(world, 'UNKNOWN_RESOURCE', 'client', 'edit', client.record.id, '--preset', 'nothing');
  await personRefused(world, 'UNKNOWN_RESOURCE', 'client', 'edit', client.record.id, '--model', 'no/thing');
});

test('a token alone says who calls, and dies at once when it is rotated or removed', async (world) => {
  const blank = await person(world, 'client', 'add', 'blank');
  const { mcp: _, connectionFile, ...policy } = blank;
  const nothing = { workspaces: [], presets: [], models: [], parentInteractions: false };
  assert.deepEqual(policy, { id: 'blank', label: 'blank', ...nothing });
  assert.equal(statSync(connectionFile).mode & 0o777, 0o600);
  await personRefused(world, 'CLIENT_EXISTS', 'client', 'add', 'blank');
  await personRefused(world, 'INVALID_ARGUMENT', 'client', 'add', '../Blank');
  await personRefused(world, 'CLIENT_DENIED', 'client', 'edit', 'nobody');

  const [gone, kept] = [world.project(), world.project()];
  const client = await Delegator.add(world, gone);
  const { id } = client.record;
  rmSync(gone.root, { recursive: true });
  await personRefused(world, 'UNKNOWN_RESOURCE', 'client', 'edit', 'blank', '--workspace', gone.root);
  await personRefused(world, 'INVALID_ARGUMENT', 'client', 'edit', id, '--preset', 'a', '--preset', 'a');
  const edited = await person(
    world,
    'client',
    'edit',
    id,
    '--workspace',
    gone.root,
    '--workspace',
    kept.root,
  );
  assert.deepEqual([edited.workspaces, edited.models], [[gone.root, kept.root], [MODEL]]);
  assert.deepEqual((await person(world, 'client', 'list'))[0], blank);

  const file = JSON.parse(readFileSync(client.record.connectionFile, 'utf8'));
  assert.match(file.token, /^[0-9a-f]{64}$/);
  for (const name of readdirSync(world.stateDir).filter((name) => name.startsWith('shoal.db'))) {
    assert.ok(!readFileSync(join(world.stateDir, name)).includes(file.token));
  }
  const printed = [
    await person(world, 'client', 'list'),
    await person(world, 'task', 'log'),
    await client.ok('dsh_health'),
  ];
  assert.doesNotMatch(JSON.stringify(printed), /[0-9a-f]{64}/);
  const connect = (content) => {
    kept.write('connection.json', JSON.stringify(content));
    return new Delegator(world).overStdio(['mcp', '--connection', join(kept.root, 'connection.json')]);
  };
  assert.equal((await (await connect({ ...file, client: 'blank' })).ok('dsh_health')).client, id);
  await (await connect({ ...file, token: id })).refused('UNAUTHORIZED', 'dsh_health');

  const rotated = await new Delegator(world).as(await person(world, 'client', 'rotate', id));
  await client.refused('UNAUTHORIZED', 'dsh_health');
  assert.equal((await rotated.ok('dsh_health')).desktopPid, null);
  await person(world, 'client', 'remove', id);
  await rotated.refused('UNAUTHORIZED', 'dsh_health');
  assert.ok(!existsSync(client.record.connectionFile));
  assert.equal((await person(world, 'task', 'log')).at(-1).action, 'client-removed');
});

test('a change is pushed to whoever follows the list, also after the writer was stopped', async (world) => {
  const follower = world.spawn(world.shoalCommand, ['task', 'list', '--follow', '--json'], {});
  world.closers.push(() => world.killGroup(follower));
  const lines = createInterface({ input: follower.stdout })[Symbol.asyncIterator]();
  const nextIds = async () => JSON.parse((await lines.next()).value).map(({ id }) => id);
  assert.deepEqual(await nextIds(), []);
  await person(world, 'client', 'add', 'one');
  assert.deepEqual(await nextIds(), ['one']);
  await world.shoal(['stop']);
  await person(world, 'client', 'add', 'two');
  assert.deepEqual(await nextIds(), ['one', 'two']);
});

test('a task runs once in a native session, outlives its client, and keeps its own result', async () => {
  const { host, world, project, client } = await setUp('--label', 'Editor');
  const defaultModel = () => host.run((ctx) => ctx.get('agentDefaultModel').currentSelection());
  const before = await defaultModel();
  const { reasoningEfforts, defaultReasoningEffort } = (await client.ok('dsh_catalog')).models[0];
  const selection = {
    ...SELECTION,
    reasoningEffort: reasoningEfforts.find((effort) => effort !== defaultReasoningEffort),
  };
  const request = await client.request({ title: 'Notes', selection });
  const repeats = await Promise.all([1, 2, 3].map(() => client.ok('dsh_start_task', request)));
  const [task] = repeats;
  assert.equal(new Set(repeats.map(({ runId }) => runId)).size, 1);
  await client.refused('IDEMPOTENCY_CONFLICT', 'dsh_start_task', { ...request, task: 'Something else.' });
  assert.equal((await client.ok('dsh_wait_task', { runId: task.runId, seconds: 0.01 })).text, '');
  await client.mcp.close();

  const session = await client.sessionOf(host, task);
  assert.match(session.request.newText, /From "Editor", an outside agent.*\nTidy up\./);
  assert.deepEqual(
    (await world.status(project)).tasks.map((open) => open.session_id),
    [task.sessionId],
  );
  await session.read('notes.txt');
  succeeded(await session.edit('notes.txt', 'one', 'two'));
  await session.endTurn('I changed the notes.');

  const again = await new Delegator(world).as(client.record);
  const done = await again.wait(task);
  assert.deepEqual([done.status, done.text, done.truncated], ['completed', 'I changed the notes.', false]);
  assert.deepEqual([done.title, done.workspace, done.model], ['Notes', project.root, selection]);
  const log = await session.log();
  const last = (type) => log.findLast((event) => event.type === type).data;
  const inputs = log.filter(({ type, data }) => type === 'user/message' && data.source.kind === 'shoal-task');
  assert.deepEqual(
    inputs.map(({ data }) => data.source),
    [{ kind: 'shoal-task', client: client.record.id, requestId: request.requestId }],
  );
  assert.deepEqual([last('sandbox/mode').mode, last('approval/policy').policy], ['workspace-write', 'ask']);
  assert.equal(last('session/title').title, '[Editor] Notes');
  assert.equal(last('request/header').header.config.reasoningEffort, selection.reasoningEffort);
  assert.deepEqual(await defaultModel(), before);

  await session.prompt('Now it is me, the person.');
  await again.refused('SESSION_BUSY', 'dsh_start_task', await again.request({ sessionId: task.sessionId }));
  await session.endTurn('An answer for the person.');
  assert.deepEqual(await again.ok('dsh_start_task', request), done);
});

test('a session continues with another model, but not elsewhere, when busy or with wider rights', async () => {
  const { host, world, client } = await setUp();
  const other = (await person(world, 'client', 'catalog')).models.find(
    ({ model }) => model !== SELECTION.model,
  );
  const selection = { provider: other.provider, model: other.model };
  const models = ['--model', MODEL, '--model', `${other.provider}/${other.model}`];
  await person(
    world,
    'client',
    'edit',
    client.record.id,
    ...models,
    '--preset',
    'standard',
    '--preset',
    'minimal',
  );
  const { task, session } = await client.running(host);
  const { sessionId } = task;
  await client.refused('SESSION_BUSY', 'dsh_start_task', await client.request({ sessionId }));
  await session.endTurn('First.');
  await client.wait(task);

  const locked = await client.request({ sessionId, preset: 'minimal' });
  await client.refused('SESSION_CONFIGURATION_LOCKED', 'dsh_start_task', locked);
  const second = await client.start({ sessionId, selection });
  await session.nextRequest();
  await session.endTurn('Second.');
  assert.equal((await client.wait(second)).text, 'Second.');
  const header = (await session.log()).findLast(({ type }) => type === 'request/header');
  assert.equal(header.data.header.config.model, other.model);

  await session.setMode('danger-full-access');
  const unsafe = await client.wait(await client.start({ sessionId, task: 'Never sent.' }));
  assert.match(`${unsafe.status} ${unsafe.error}`, /^failed UNSAFE_SESSION_PERMISSIONS: /);
  assert.doesNotMatch(JSON.stringify(await session.log()), /Never sent/);
});

test('tasks in one real directory queue in order, and each client reaches only its own', async () => {
  const { host, world, project, client } = await setUp();
  const alias = `${project.root}-alias`;
  symlinkSync(project.root, alias);
  const other = await Delegator.add(world, { root: alias });
  const { task: first, session } = await client.running(host);
  const [cancelled, ungranted, second, third] = [
    await client.start(),
    await client.start(),
    await other.start(),
    await other.start(),
  ];
  assert.deepEqual(
    [cancelled, ungranted, second, third].map(({ status }) => status),
    Array(4).fill('queued'),
  );

  const elsewhere = await Delegator.add(world, world.project());
  await (await elsewhere.running(host)).session.endTurn();
  const ordinary = await host.session({ cwd: project.root });
  await ordinary.endTurn();
  for (const name of ['dsh_get_task', 'dsh_wait_task', 'dsh_cancel_task']) {
    await other.refused('RUN_DENIED', name, { runId: first.runId });
  }
  for (const sessionId of [first.sessionId, ordinary.id, 'no-such-session']) {
    await other.refused('SESSION_DENIED', 'dsh_send_message', message({ sessionId }));
    await other.refused('SESSION_DENIED', 'dsh_start_task', await other.request({ sessionId }));
  }
  const listed = (await other.ok('dsh_list_sessions')).sessions;
  assert.deepEqual(
    listed.map(({ lastRunId }) => lastRunId),
    [third.runId, second.runId],
  );

  await client.refused('NO_ACTIVE_TASK', 'dsh_send_message', message(cancelled));
  const ended = await client.ok('dsh_cancel_task', { runId: cancelled.runId });
  assert.deepEqual([ended.status, ended.text], ['cancelled', '']);
  await person(world, 'client', 'edit', client.record.id, '--model');
  assert.equal((await client.get(ungranted)).status, 'cancelled');
  await client.refused('RESOURCE_DENIED', 'dsh_send_message', message(first));
  await session.endTurn();
  assert.equal((await client.wait(first)).status, 'completed');

  const next = await other.sessionOf(host, second);
  assert.equal((await other.get(third)).status, 'queued');
  await next.endTurn();
  await (await other.sessionOf(host, third)).endTurn();
  assert.deepEqual([await isMade(host, cancelled), await isMade(host, ungranted)], [false, false]);
});

test('extra input steers the next step or queues the next turn, once', async () => {
  const { host, client } = await setUp();
  const { task, session } = await client.running(host);
  const steer = message(task, { text: 'Steered.' });
  const receipt = await client.ok('dsh_send_message', steer);
  assert.equal(receipt.status, 'accepted');
  assert.deepEqual(await client.ok('dsh_send_message', steer), receipt);
  await client.refused('IDEMPOTENCY_CONFLICT', 'dsh_send_message', { ...steer, text: 'Changed.' });
  await client.refused('INVALID_MESSAGE', 'dsh_send_message', message(task, { mode: 'shout' }));
  await client.ok('dsh_send_message', message(task, { text: 'Queued.', mode: 'queue' }));

  await session.read('notes.txt');
  assert.deepEqual(session.request.newText.match(/Steered|Queued/g), ['Steered']);
  await session.endTurn('One.');
  assert.match((await session.nextRequest()).newText, /Queued/);
  assert.equal((await client.get(task)).status, 'running');
  await session.endTurn('Two.');
  assert.equal((await client.wait(task)).text, 'One.\n\nTwo.');
  await client.refused('NO_ACTIVE_TASK', 'dsh_send_message', message(task));
});

test('a task ends only when its subagents have, and a cancel stops them and keeps the files', async () => {
  const { host, project, client } = await setUp();
  const { task, session } = await client.running(host);
  const child = await session.subagent();
  const behind = await client.start();
  await session.endTurn('Waiting for help.');
  await eventually('the text is reported', async () => (await client.get(task)).text);
  assert.deepEqual(
    [(await client.get(task)).status, (await client.get(behind)).status],
    ['running', 'queued'],
  );
  await child.endTurn('Helped.');
  await session.nextRequest();
  await session.endTurn('All done.');
  assert.equal((await client.wait(task)).text, 'Waiting for help.\n\nAll done.');

  const next = await client.sessionOf(host, behind);
  succeeded(await next.write('kept.txt', 'kept\n'));
  const helper = await next.subagent();
  await client.ok('dsh_cancel_task', { runId: behind.runId });
  await client.reaches(behind, 'cancelled');
  assert.equal(await host.run((ctx, id) => ctx.get('agents').get(id)?.status ?? 'idle', helper.id), 'idle');
  assert.equal(project.read('kept.txt'), 'kept\n');
});

test('the person takes over, releases, stops and hands over sessions', async () => {
  const { host, world, project, client } = await setUp();
  const { task, session } = await client.running(host);
  const queued = await client.start();
  await client.ok('dsh_send_message', message(task, { mode: 'queue' }));
  await host.client.prompt(session.id, 'From the person.');
  const waiting = client.wait(task);
  for (const { sessionId } of [task, queued]) await person(world, 'task', 'takeover', sessionId);
  const taken = await waiting;
  assert.deepEqual([taken.control, taken.status], ['user', 'running']);
  assert.equal((await client.get(queued)).status, 'cancelled');
  await eventually("the client's input is withdrawn", async () => `${await inbox(host, task)}` === 'user');
  await client.refused('USER_CONTROL', 'dsh_send_message', message(task));
  await client.refused('USER_CONTROL', 'dsh_cancel_task', { runId: task.runId });
  await client.refused('USER_CONTROL', 'dsh_start_task', await client.request({ sessionId: task.sessionId }));

  await person(world, 'task', 'release', task.sessionId);
  await session.endTurn('For the client.');
  assert.doesNotMatch((await session.nextRequest()).newText, /One more thing/);
  await session.endTurn('For the person.');
  const done = await client.wait(task);
  assert.deepEqual([done.control, done.status, done.text], ['agent', 'completed', 'For the client.']);

  const own = await host.session({ cwd: project.root, mode: 'read-only' });
  await own.endTurn();
  const stranger = await Delegator.add(world, world.project());
  await personRefused(world, 'SESSION_NOT_FOUND', 'task', 'stop', own.id);
  await personRefused(world, 'RESOURCE_DENIED', 'task', 'adopt', own.id, stranger.record.id);
  await person(world, 'task', 'adopt', own.id, client.record.id);
  await personRefused(world, 'ALREADY_OWNED', 'task', 'adopt', own.id, stranger.record.id);
  const adopted = await client.start({ sessionId: own.id });
  await own.nextRequest();
  assert.equal((await own.log()).findLast(({ type }) => type === 'sandbox/mode').data.mode, 'read-only');
  const behind = await client.start();
  for (const { sessionId } of [behind, adopted]) await person(world, 'task', 'stop', sessionId);
  assert.equal((await client.reaches(adopted, 'cancelled')).control, 'agent');
  assert.equal((await client.get(behind)).status, 'cancelled');

  await person(world, 'client', 'remove', client.record.id);
  const group = (await person(world, 'task', 'list')).find(({ id }) => id === client.record.id);
  assert.deepEqual([group.former, group.sessions.length], [true, 4]);
});

test('an approval is relayed only when that is on, once, and under an id that dies with any change', async () => {
  const { host, world, project, client } = await setUp();
  const edit = (...options) => person(world, 'client', 'edit', client.record.id, ...options);
  const outside = `${project.root}-approved`;
  const { task, session } = await client.running(host);
  const ordinary = await host.session({ cwd: project.root });
  void escalate(ordinary, 'echo unrelated');
  const result = escalate(session, `echo once >> ${outside}`);
  const waiting = await client.wait(task);
  assert.deepEqual([waiting.status, waiting.pendingApprovals[0].toolName], ['waiting_approval', 'bash']);
  await client.refused('PARENT_INTERACTIONS_DISABLED', 'dsh_list_interactions', { runId: task.runId });
  await client.refused(
    'PARENT_INTERACTIONS_DISABLED',
    'dsh_respond_interaction',
    approval(task, { requestId: 'any' }),
  );
  await client.ok('dsh_send_message', message(task, { text: 'I approve.' }));

  await edit('--relay-approvals');
  const changes = [
    () => edit('--relay-approvals=false').then(() => edit('--relay-approvals')),
    () =>
      person(world, 'task', 'takeover', session.id).then(() => person(world, 'task', 'release', session.id)),
    async (prompt) => {
      await edit('--preset');
      await client.refused('RESOURCE_DENIED', 'dsh_respond_interaction', approval(task, prompt));
      await edit('--preset', 'standard');
    },
  ];
  for (const change of changes) {
    const [old] = await client.prompts(task);
    await change(old);
    await client.refused('INTERACTION_EXPIRED', 'dsh_respond_interaction', approval(task, old));
  }

  const [prompt, ...others] = await client.prompts(task);
  assert.deepEqual([prompt.kind, prompt.sessionId, others], ['approval', session.id, []]);
  assert.match(JSON.stringify(prompt.toolCall), /echo once/);
  assert.ok(!JSON.stringify(await session.log()).includes(prompt.requestId));
  const reply = approval(task, prompt);
  await client.refused('INVALID_ARGUMENT', 'dsh_respond_interaction', { ...reply, userReply: ' ' });
  await client.refused(
    'INTERACTION_INVALID_RESPONSE',
    'dsh_respond_interaction',
    approval(task, prompt, 'always'),
  );
  assert.ok(!existsSync(outside));
  const replies = await Promise.all([1, 2].map(() => client.call('dsh_respond_interaction', reply)));
  const outcomes = replies.map(({ value, text }) => value?.status ?? text.split(':')[0]);
  assert.deepEqual(outcomes.toSorted(), ['INTERACTION_ALREADY_SUBMITTED', 'submitted']);
  succeeded(await result);
  assert.equal(readFileSync(outside, 'utf8'), 'once\n');
  assert.match((await person(world, 'task', 'log')).at(-1).detail, /allowed-once.*Yes, go ahead\./);
  assert.ok(!(await ordinary.log()).some(({ type }) => type === 'approval/decided'));

  void escalate(session, `echo twice >> ${outside}`);
  const last = await eventually('it asks again', async () => (await client.prompts(task))[0]);
  await person(world, 'task', 'stop', session.id);
  await client.refused('INTERACTION_RUN_INACTIVE', 'dsh_respond_interaction', approval(task, last));
  await client.reaches(task, 'cancelled');
  assert.equal(readFileSync(outside, 'utf8'), 'once\n');
});

test('a reply is refused after a stop or a cancel, while dsh still shows the prompt', async () => {
  const { host, world, client } = await setUp('--relay-approvals');
  const stops = [
    ({ sessionId }) => person(world, 'task', 'stop', sessionId),
    ({ runId }) => client.ok('dsh_cancel_task', { runId }),
  ];
  for (const stop of stops) {
    const { task, session } = await client.running(host);
    const decisions = async () =>
      (await session.log()).filter(({ type }) => type === 'approval/decided').map(({ data }) => data.outcome);
    void escalate(session, 'echo approved');
    await client.reaches(task, 'waiting_approval');
    const [prompt] = await client.prompts(task);
    await host.run((ctx, id) => {
      const agent = ctx.get('agents').get(id);
      const cancel = agent.cancel.bind(agent);
      globalThis.stopNow = undefined;
      agent.cancel = (...values) => (globalThis.stopNow = () => (agent.cancel = cancel)(...values));
    }, session.id);

    const stopping = stop(task);
    await eventually('dsh is told to stop', () => host.run(() => Boolean(globalThis.stopNow)));
    await client.refused('INTERACTION_RUN_INACTIVE', 'dsh_respond_interaction', approval(task, prompt));
    assert.deepEqual(await decisions(), []);
    await host.run(() => void globalThis.stopNow());
    await stopping;
    await client.reaches(task, 'cancelled');
    assert.deepEqual(await decisions(), ['cancelled']);
  }
});

test('a question is relayed with its options, and the first answer stands', async () => {
  const { host, client } = await setUp('--relay-approvals');
  const { task, session } = await client.running(host);
  const questions = [
    { id: 'colour', question: 'Which colour?', options: [{ label: 'red' }, { label: 'blue' }] },
  ];
  const reply = ({ requestId }, label) => ({
    runId: task.runId,
    requestId,
    userReply: label,
    response: { kind: 'question', answers: [{ id: 'colour', selected: [label] }] },
  });
  const asked = session.call('ask_user_question', { questions });
  assert.equal((await client.wait(task)).status, 'waiting_input');
  const [prompt] = await client.prompts(task);
  assert.deepEqual(prompt.questions, questions);
  await client.refused('INTERACTION_KIND_MISMATCH', 'dsh_respond_interaction', approval(task, prompt));
  await client.refused('INTERACTION_INVALID_RESPONSE', 'dsh_respond_interaction', reply(prompt, 'green'));
  await client.ok('dsh_respond_interaction', reply(prompt, 'blue'));
  assert.match(succeeded(await asked).text, /blue/);

  // Stands in for the browser, behind Shoal's listener and ahead of dsh's own.
  await host.run((ctx) => {
    const stop = ctx.on('user-questions/request', () =>
      new Promise((answer) => (globalThis.answerInHost = answer)).finally(stop),
    );
    // oxlint-disable-next-line no-underscore-dangle
    const listeners = ctx.events._hooks['user-questions/request'];
    listeners.splice(listeners.findLastIndex(({ prepend }) => prepend) + 1, 0, listeners.pop());
  });
  const askedAgain = session.call('ask_user_question', { questions });
  const late = await eventually('it asks again', async () => (await client.prompts(task))[0]);
  await host.run(() => globalThis.answerInHost({ answers: [{ id: 'colour', selected: ['red'] }] }));
  assert.match(succeeded(await askedAgain).text, /red/);
  await client.refused('INTERACTION_EXPIRED', 'dsh_respond_interaction', reply(late, 'blue'));
  await session.endTurn();
  await client.reaches(task, 'completed');
  await client.refused('INTERACTION_RUN_INACTIVE', 'dsh_respond_interaction', reply(late, 'blue'));
});
