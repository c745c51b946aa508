// Whatever writes through the host's file service is coordinated, under the identity that the host gave it.
import assert from 'node:assert/strict';
import { numberedLines, pauseFileService, refused, sharedPeers, succeeded, test } from './rig/index.ts';

const FILE = 'list.txt';
const LINES = numberedLines(30);
const changed = (lines) => numberedLines(30, lines);

const peers = sharedPeers({ plugins: ['@deepseek-ai/dsh-tool-str-replace-editor'] });

/** `author` edits from a view that B has made stale; then B trips over that edit, and is told whose it is. */
async function isCoordinated(author, b, project) {
  await Promise.all([author.read(FILE), b.read(FILE)]);
  succeeded(await b.edit(FILE, 'line 25;', 'from B;'));
  succeeded(await author.edit(FILE, 'line 5;', 'mine;'));
  const { text } = refused(await b.edit(FILE, 'line 5;', 'late;'), 'VERSION_CONFLICT');
  assert.ok(text.includes(author.id), text);
  assert.equal(project.read(FILE), changed({ 5: 'mine;', 25: 'from B;' }));
}

test("a subagent's edit is coordinated", async () => {
  const { a, b, project } = await peers({ [FILE]: LINES });
  await isCoordinated(await a.subagent(), b, project);
});

test("a workflow agent's edit is coordinated", async () => {
  const { a, b, project } = await peers({ [FILE]: LINES });
  const meta = { name: 'one-agent', description: 'Runs one agent.' };
  const workflow = a.call('workflow', { meta, script: "return await agent('Edit the list.')" });
  const worker = a.host.adopt(await a.host.stranger());
  await worker.nextRequest();
  await isCoordinated(worker, b, project);
  await worker.endTurn();
  succeeded(await workflow);
});

test('an edit with full access is coordinated', async () => {
  const { a, b, project } = await peers({ [FILE]: LINES });
  await a.setMode('danger-full-access');
  await isCoordinated(a, b, project);
});

test('str_replace_editor keeps a change that lands between its read and its write', async () => {
  const { a, b, project } = await peers({ [FILE]: LINES });
  const path = project.path(FILE);
  await b.read(FILE);
  succeeded(await a.call('str_replace_editor', { command: 'view', path }));

  const pause = await pauseFileService(a.host, 'before', 'writeText', path);
  const replacing = a.call('str_replace_editor', {
    command: 'str_replace',
    path,
    old_str: 'line 5;',
    new_str: 'mine;',
  });
  await pause.reached();
  succeeded(await b.edit(FILE, 'line 25;', 'from B;'));
  await pause.release();

  succeeded(await replacing);
  assert.equal(project.read(FILE), changed({ 5: 'mine;', 25: 'from B;' }));
});

test("another plugin's write goes through the writer", async () => {
  const { a, b, project } = await peers({ [FILE]: LINES });
  const pluginWrites = (path, content) =>
    a.host.run(
      async (ctx, path, content, workspaceRoot) => {
        const fs = ctx.get('fs');
        const policy = { mode: 'danger-full-access', workspaceRoot };
        await fs.writeText(await fs.resolve(path), content, undefined, undefined, policy);
      },
      path,
      content,
      project.root,
    );

  await b.read(FILE);
  await pluginWrites(project.path(FILE), changed({ 5: 'plugin;' }));
  succeeded(await b.write(FILE, changed({ 25: 'from B;' })));
  assert.equal(project.read(FILE), changed({ 5: 'plugin;', 25: 'from B;' }));

  // Stock would write this; only the writer refuses it.
  await assert.rejects(pluginWrites(project.path('.git/HEAD'), 'broken\n'), /PATH_NOT_ALLOWED/);
});

test('arguments cannot choose who the caller is', async () => {
  const { a, b } = await peers({ [FILE]: LINES });
  const posingAsB = { session: b.id, session_id: b.id, sessionId: b.id, owner: b.id, project_id: 'another' };
  await b.read(FILE);

  // B's read is not A's to use, and A's change is not put down to B.
  assert.ok((await a.call('write', { file_path: FILE, content: 'short\n', ...posingAsB })).isError);
  await a.read(FILE);
  succeeded(await a.edit(FILE, 'line 5;', 'mine;', posingAsB));
  const { text } = refused(await b.edit(FILE, 'line 5;', 'late;'), 'VERSION_CONFLICT');
  assert.ok(text.includes(a.id) && !text.includes(b.id), text);
});
