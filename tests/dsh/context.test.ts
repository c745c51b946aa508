// A whole write may rest only on reads that are still in the model's context.
import assert from 'node:assert/strict';
import { PROGRAMS_ONLY, numberedLines, refused, shared, succeeded, test } from './rig/index.ts';

const FILE = 'list.txt';
// Read whole, it is over the pruner's threshold; each half is under it.
const LINES = numberedLines(700);
const UNSEEN = /READ_REQUIRED|has not been read/;

const toolHost = shared((world) => world.host());
const programHost = shared((world) => world.host({ patch: [PROGRAMS_ONLY] }));

async function scene(sharedHost) {
  const host = await sharedHost();
  const project = host.world.project({ [FILE]: LINES });
  return { host, project, a: await host.session({ cwd: project.root, name: 'A' }) };
}

test("another session's read is no base, even a parent's", async () => {
  const { host, project, a } = await scene(toolHost);
  await a.read(FILE);
  for (const other of [await host.session({ cwd: project.root }), await a.subagent()]) {
    refused(await other.write(FILE, 'short\n'), UNSEEN);
  }
  assert.equal(project.read(FILE), LINES);
});

test('a pruned read is no base for a write, but still allows an edit', async () => {
  const { project, a } = await scene(toolHost);
  await a.read(FILE);
  await a.prune();
  assert.doesNotMatch(JSON.stringify(a.request.messages), /line 400;/);

  refused(await a.write(FILE, 'short\n'), 'READ_REQUIRED');
  assert.equal(project.read(FILE), LINES);
  succeeded(await a.edit(FILE, 'line 1;', 'one;'));
});

test('older reads that outlive the pruner are a base', async () => {
  const { project, a } = await scene(toolHost);
  await a.read(FILE, { limit: 350 });
  await a.read(FILE, { offset: 351 });
  await a.read(FILE);
  await a.prune();
  assert.ok((await a.log()).some((event) => event.type === 'compaction/prune'));

  succeeded(await a.write(FILE, 'short\n'));
  assert.equal(project.read(FILE), 'short\n');
});

test('a compacted read is no base until the file is read again', async () => {
  const { project, a } = await scene(toolHost);
  await a.read(FILE);
  await a.compact();
  assert.doesNotMatch(JSON.stringify(a.request.messages), /line 400;/);

  refused(await a.write(FILE, 'short\n'), 'READ_REQUIRED');
  assert.equal(project.read(FILE), LINES);
  await a.read(FILE);
  succeeded(await a.write(FILE, 'short\n'));
});

test("a program's read is a base within its own call only", async () => {
  const { project, a } = await scene(programHost);
  const reading = `await tools.read({ file_path: '${FILE}' });`;
  const writing = `await tools.write({ file_path: '${FILE}', content: 'short\\n' });`;

  succeeded(await a.program(reading));
  refused(await a.program(writing), UNSEEN);
  assert.equal(project.read(FILE), LINES);

  succeeded(await a.program(reading + writing));
  assert.equal(project.read(FILE), 'short\n');
});

test('a program gets the whole file before and after its edit', async () => {
  const { a } = await scene(programHost);
  const { text } = await a.program(`
    await tools.read({ file_path: '${FILE}', limit: 1 });
    const { before, after } = await tools.edit({ file_path: '${FILE}', old_string: 'line 1;', new_string: '1' });
    return before.length + ' then ' + after.length;`);
  assert.match(text, new RegExp(`${LINES.length} then ${LINES.length - 6}`));
});
