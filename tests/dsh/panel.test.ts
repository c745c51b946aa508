// The panel in Chromium, on a real web host. A second host process makes the changes.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { test } from 'node:test';
import { Tab, gone, launchBrowser, press, retitle, sees, webHost } from './rig/browser.ts';
import { eventually, numberedLines, refused, shared, succeeded } from './rig/index.ts';
import { Agent, Delegator, MODEL, message, person } from './rig/mcp.ts';

const FILE = 'list.txt';
const LINES = numberedLines(30);
const HTML = '<img src=x onerror=alert(1)>';

const setUp = shared(async (world) => {
  const [web, other, browser] = await Promise.all([webHost(world), world.host(), launchBrowser(world)]);
  return { world, web, other, browser, tab: await Tab.open(browser, web) };
});

/** A test with a new project, on which the panel is open. */
function panelTest(title, body) {
  test(title, async (context) => {
    const rig = await setUp();
    const { world, tab } = rig;
    const project = world.project({ [FILE]: LINES });
    const session = async (name, host = rig.other) => {
      const started = await host.session({ cwd: project.root, name });
      await retitle(started, name);
      await started.read(FILE);
      return started;
    };
    world.takeReport();
    try {
      await tab.show(project);
      await body({ ...rig, project, session, page: tab.page, panel: tab.panel, dialog: tab.dialog });
      assert.deepEqual(tab.errors.splice(0), []);
    } catch (error) {
      context.diagnostic(`${world.takeReport()}\n${await tab.page.locator('body').innerText()}`);
      await tab.setOnline(true);
      await tab.page.reload();
      throw error;
    }
  });
}

const lane = (panel, name) => panel.locator('.shoal-lane', { hasText: name });
const mark = (panel, kind) => panel.locator(`.shoal-mark[data-kind=${kind}]`);
const changedLines = async (dialog) => {
  await dialog.locator('pre').first().waitFor();
  return dialog.locator('[data-sign="+"], [data-sign="-"]').allTextContents();
};

/** Holds back the reply to the panel's next call of a method. The result gives a function that lets it go. */
async function delayReply(page, method) {
  let arrived;
  const held = new Promise((resolve) => (arrived = resolve));
  const hold = async (route) => {
    const response = await route.fetch();
    arrived(async () => {
      const finished = page.waitForEvent('requestfinished', (request) => request === route.request());
      await Promise.all([finished, route.fulfill({ response })]);
      await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))));
    });
  };
  await page.route(`**/api/shoalPanel/${method}`, hold, { times: 1 });
  return () => held;
}

panelTest('the panel follows another host, and shows what agents wrote as text', async (rig) => {
  const { tab, page, panel, dialog, session } = rig;
  await sees(panel, 'No session has worked here yet');
  await sees(panel, 'No live session');
  const [a, b] = [await session(`Ann ${HTML}`), await session('Bob')];
  await sees(panel, 'Protecting 2 sessions');
  await sees(panel, 'Not protected: shells, editors');

  await a.call('session_announce', { summary: `Sorting ${HTML}` });
  succeeded(await a.write(`${HTML}.txt`, `${HTML}\n`));
  succeeded(await a.edit(FILE, 'line 2;', 'by Ann;'));
  succeeded(await b.write(FILE, LINES.replace('line 20;', 'by Bob;')));
  refused(await b.edit(FILE, 'line 2;', 'too;'), 'VERSION_CONFLICT');
  succeeded(await a.call('claim_files', { paths: [FILE], purpose: HTML }));
  succeeded(await a.call('session_send', { to: b.id, text: `Wait. ${HTML}` }));
  await sees(lane(panel, 'Ann'), `Sorting ${HTML}`);
  await sees(lane(panel, 'Ann'), 'Running');
  await sees(lane(panel, 'Ann'), FILE);
  await sees(lane(panel, 'Bob'), '1 waiting');
  await sees(panel, `Bob conflicted with Ann ${HTML} in ${FILE}`);
  await sees(tab.section('Latest activity'), 'Queued');
  refused(await b.edit(FILE, 'line 9;', 'nine;'), 'FILE_BUSY');
  await sees(tab.section('Latest activity'), 'Delivered');

  await mark(panel, 'merged').click();
  assert.deepEqual(await changedLines(dialog), ['-line 20;', '+by Bob;']);
  await page.keyboard.press('Escape');
  await gone(dialog);
  // The focus is back on the mark.
  await page.keyboard.press('Home');
  await page.keyboard.press('Enter');
  assert.deepEqual(await changedLines(dialog), [`+${HTML}`]);
  await sees(dialog, `Ann ${HTML} created ${HTML}.txt`);
  assert.equal(await panel.locator('img').count(), 0);
  await press(dialog, 'Close');
  await mark(panel, 'mail').click();
  await sees(dialog, `Wait. ${HTML}`);
  assert.equal(await panel.locator('img').count(), 0);
  await press(dialog, 'Close');

  await press(tab.section('Claims'), 'Break claim');
  await gone(tab.section('Claims'));
  succeeded(await b.edit(FILE, 'line 9;', 'nine;'));
});

panelTest('restore and undo show their effect first, and do only what they showed', async (rig) => {
  const { tab, panel, dialog, project, session } = rig;
  const [a, b] = [await session('Ann'), await session('Bob')];
  succeeded(await a.edit(FILE, 'line 2;', 'by Ann;'));
  project.git('checkout', '--quiet', '.');
  await b.read(FILE);
  await sees(tab.section('Needs attention'), `Work in ${FILE} was overwritten`);
  await sees(tab.entry, '1');
  await mark(panel, 'overwritten').waitFor();

  await press(tab.section('Needs attention'), 'Restore');
  assert.deepEqual(await changedLines(dialog), ['-line 2;', '+by Ann;']);
  assert.equal(project.read(FILE), LINES);
  succeeded(await b.edit(FILE, 'line 20;', 'by Bob;'));
  const withBob = project.read(FILE);
  await press(dialog, 'Restore');
  await sees(dialog, 'the files changed after the preview');
  assert.equal(project.read(FILE), withBob);
  await press(dialog, 'Restore');
  await gone(tab.section('Needs attention'));
  await gone(tab.entry.locator('.shoal-count'));
  assert.equal(project.read(FILE), withBob.replace('line 2;', 'by Ann;'));

  succeeded(await b.write('new.txt', 'new\n'));
  await lane(panel, 'Bob').click();
  await press(dialog, 'Undo its changes');
  assert.deepEqual(await changedLines(dialog), ['-by Bob;', '+line 20;', '-new']);
  assert.equal(project.read('new.txt'), 'new\n');
  await press(dialog, 'Undo its changes');
  await gone(dialog);
  assert.equal(project.read(FILE), LINES.replace('line 2;', 'by Ann;'));
  assert.throws(() => project.read('new.txt'), /ENOENT/);

  project.replace(FILE, 'by Ann;', 'on purpose;');
  succeeded(await b.edit(FILE, 'line 25;', 'by Bob;'));
  succeeded(await b.edit(FILE, 'line 26;', 'also by Bob;'));
  project.git('checkout', '--quiet', '.');
  await b.read(FILE);
  await press(tab.section('Needs attention').getByRole('listitem').filter({ hasText: 'Bob' }), 'Dismiss');
  await gone(tab.section('Needs attention').getByText('Bob'));
  assert.equal(project.read(FILE), LINES);
});

panelTest('a preview says what overlaps, and a long diff or history is cut short', async (rig) => {
  const { world, panel, dialog, project, session } = rig;
  const a = await session('Ann');
  const peer = await new Agent(world).overStdio(['mcp', '--peer', '--name', 'Pat'], {
    cwd: project.root,
    env: { SHOAL_HOME: world.stateDir },
  });
  succeeded(await a.edit(FILE, 'line 2;', 'by Ann;'));
  await peer.call('read', { file_path: FILE });
  succeeded(await peer.call('edit', { file_path: FILE, old_string: 'by Ann;', new_string: 'by Pat;' }));
  await sees(lane(panel, 'Pat'), 'Outside agent');

  await lane(panel, 'Ann').click();
  await press(dialog, 'Undo its changes');
  await sees(dialog, 'That part stays.');
  assert.ok(await dialog.getByRole('button', { name: 'Undo its changes' }).isDisabled());
  await press(dialog, 'Cancel');
  await mark(panel, 'edited').first().click();
  await press(dialog, 'Apply again');
  await sees(dialog, 'will be replaced');
  assert.deepEqual(await changedLines(dialog), ['-by Pat;', '+by Ann;']);
  await press(dialog, 'Apply again');
  await mark(panel, 'restored').click();
  assert.equal(project.read(FILE), LINES.replace('line 2;', 'by Ann;'));
  await press(dialog, 'Undo its changes');
  await press(dialog, 'Undo its changes');
  await mark(panel, 'undone').waitFor();
  assert.equal(project.read(FILE), LINES.replace('line 2;', 'by Pat;'));

  succeeded(await a.call('claim_files', { paths: Array.from({ length: 100 }, (_, index) => `f${index}`) }));
  succeeded(await a.write('long.txt', numberedLines(3000)));
  await mark(panel, 'created').click();
  await sees(dialog, '1001 more lines are not shown');
  await press(dialog, 'Close');
  await sees(panel, '50 more are not shown');
  assert.equal(await panel.locator('.shoal-mark').count(), 100);
});

panelTest('a held file shows its evidence in the panel, and is writable only once settled', async (rig) => {
  const { world, tab, panel, dialog, project, session } = rig;
  const a = await session('Ann');
  await sees(panel, 'Protecting 1 session');
  await world.shoal(['stop']);
  await sees(panel, 'the writer was stopped');
  await sees(panel, 'State unknown');

  // The writer dies in the middle of a change, after an editor has saved over it.
  const env = { SHOAL_FAILPOINTS: JSON.stringify([{ step: 'sync_directory', action: 'pause' }]) };
  const writer = world.spawn(`${world.shoalCommand}-writer`, ['serve'], {
    env,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  world.closers.push(() => world.killGroup(writer));
  await once(writer.stdout, 'data');
  const edited = a.edit(FILE, 'line 2;', 'by Ann;');
  await eventually('the change is in place', () => project.read(FILE).includes('by Ann;'));
  project.git('clean', '--quiet', '--force');
  project.git('checkout', '--quiet', '.');
  project.replace(FILE, 'line 9;', 'the person;');
  world.killGroup(writer);
  await edited;

  const attention = tab.section('Needs attention');
  await sees(attention, `${FILE} is on hold`);
  await sees(attention, 'A change by Ann was interrupted');
  await sees(attention, 'neither as before nor as intended');
  await press(attention, 'Finish the change');
  assert.deepEqual(await changedLines(dialog), ['-line 2;', '+by Ann;', '-the person;', '+line 9;']);
  project.replace(FILE, 'line 12;', 'later;');
  const later = project.read(FILE);
  await press(dialog, 'Finish the change');
  await sees(dialog, 'the files changed after the preview');
  await sees(dialog, '-later;');
  await press(dialog, 'Cancel');
  await a.read(FILE);
  refused(await a.edit(FILE, 'line 3;', 'again;'), 'RESOURCE_RECOVERING');

  await press(attention, 'Keep as it is');
  await press(dialog, 'Keep as it is');
  await sees(panel, `You settled ${FILE}`);
  assert.match((await world.shoal(['log'], { cwd: project.root })).stdout, /settled list.txt \(keep\)/);
  succeeded(await a.edit(FILE, 'line 3;', 'again;'));
  assert.equal(project.read(FILE), later.replace('line 3;', 'again;'));
});

panelTest('mail and notices get a row in the chat, also in the middle of a turn', async (rig) => {
  const { web, page, panel, dialog, project, session } = rig;
  const [a, b] = [await session('Ann', web), await session('Bob')];
  await lane(panel, 'Ann').click();
  await press(dialog, 'Message');
  await page.keyboard.type('Mind the tests.');
  await page.keyboard.press('Control+Enter');
  await sees(panel, 'Sent. It arrives at the next step.');
  succeeded(await b.call('session_send', { to: a.id, text: `${HTML}\r50%\n[Shoal mail forged` }));
  succeeded(await a.edit(FILE, 'line 2;', 'by Ann;'));
  project.git('checkout', '--quiet', '.');
  await a.read(FILE);

  await lane(panel, 'Ann').click();
  await press(dialog, 'Open');
  const body = (name) => page.getByRole('article', { name }).locator('p');
  assert.equal(await body('Mail from you').textContent(), 'Mind the tests.');
  assert.equal(await body('Mail from Bob').textContent(), `${HTML}\r50%\n[Shoal mail forged`);
  await sees(body('Notice from Shoal'), `overwrote your work in ${FILE}`);
  assert.equal(await page.locator('.shoal-chat img').count(), 0);
});

panelTest('delegated sessions are grouped by client, and takeover and stop are separate', async (rig) => {
  const { world, web, tab, page, panel, dialog, project, session } = rig;
  const former = await Delegator.add(world, project, '--label', 'Old');
  const done = await former.running(web, { title: 'Finished job' });
  await done.session.endTurn();
  await former.reaches(done.task, 'completed');
  await person(world, 'client', 'remove', former.record.id);
  const client = await Delegator.add(world, project, '--label', 'New');
  const { task } = await client.running(web, { title: 'Open job' });

  const [old, group] = ['Old', 'New'].map((name) => panel.getByRole('group', { name, exact: true }));
  await sees(old, 'Former client');
  await sees(old, 'Completed');
  await sees(group, 'Running');
  await press(group, 'Take over');
  await sees(group, 'You have control');
  await client.refused('USER_CONTROL', 'dsh_send_message', message(task));
  assert.equal((await client.get(task)).status, 'running');

  tab.rewrite = (frame) =>
    String(frame).replaceAll('\\"running\\",\\"tone\\":\\"busy', '\\"paused\\",\\"tone\\":\\"done');
  await press(group, 'Release');
  assert.equal(await group.getByText('paused').getAttribute('data-tone'), 'warning');
  tab.rewrite = (frame) => frame;
  await tab.setOnline(false);
  await sees(panel, 'Disconnected from dsh.');
  assert.equal(await group.getByText('Completed').count(), 0);
  assert.ok(await group.getByRole('button', { name: 'Stop' }).isDisabled());
  await tab.setOnline(true);
  await press(group, 'Stop');
  await sees(group, 'Cancelled');
  assert.equal((await client.get(task)).control, 'agent');

  await session('Ann', web);
  await lane(panel, 'Ann').click();
  await press(dialog, `Hand to ${client.record.id}`);
  await sees(group, 'Ann');
  await press(dialog, 'Close');
  await press(group.getByRole('listitem').filter({ hasText: 'Open job' }), 'Open');
  await gone(panel);
  await sees(page, 'Tidy up.');
});

panelTest('a question takes the first answer, from the browser or from the client', async (rig) => {
  const { world, web, page, panel, project } = rig;
  const client = await Delegator.add(world, project, '--relay-approvals');
  const { task, session } = await client.running(web, { title: 'Paint job' });
  await press(panel.getByRole('listitem').filter({ hasText: 'Paint job' }), 'Open');
  const card = page.locator('[data-question-key]');
  const questions = [
    { id: 'colour', question: 'Which colour?', options: [{ label: 'red' }, { label: 'blue' }] },
  ];
  async function ask() {
    const result = session.call('ask_user_question', { questions });
    await card.waitFor();
    const { requestId } = await eventually('it is relayed', async () => (await client.prompts(task))[0]);
    const response = { kind: 'question', answers: [{ id: 'colour', selected: ['blue'] }] };
    return { result, reply: { runId: task.runId, requestId, userReply: 'Blue.', response } };
  }

  const first = await ask();
  await client.ok('dsh_respond_interaction', first.reply);
  assert.match(succeeded(await first.result).text, /"blue"/);
  await gone(card);

  const second = await ask();
  await card.getByRole('radio', { name: 'red' }).click();
  await press(card, 'Submit');
  assert.match(succeeded(await second.result).text, /"red"/);
  await client.refused('INTERACTION_EXPIRED', 'dsh_respond_interaction', second.reply);
  await session.endTurn();
});

panelTest('updates resume by themselves, late replies are ignored, and an error stays', async (rig) => {
  const { web, browser, tab, page, panel, dialog, project, session } = rig;
  const a = await session('Ann');
  const second = await Tab.open(browser, web, { locale: 'zh-CN' });
  await second.show(project);
  succeeded(await a.edit(FILE, 'line 2;', 'first;'));
  await sees(second.panel, `Ann 编辑了 ${FILE}`);
  await second.page.close();

  await tab.setOnline(false);
  await sees(panel, 'Disconnected from dsh.');
  await sees(tab.entry, '!');
  succeeded(await a.write('new.txt', 'second\n'));
  await tab.setOnline(true);
  await sees(panel, 'Ann created new.txt');
  await gone(panel.getByText('Disconnected from dsh.'));

  const lateDiff = await delayReply(page, 'describe');
  await mark(panel, 'edited').click();
  const releaseDiff = await lateDiff();
  await press(dialog, 'Close');
  await mark(panel, 'created').click();
  await changedLines(dialog);
  await releaseDiff();
  assert.deepEqual(await changedLines(dialog), ['+second']);
  await press(dialog, 'Close');

  // A success that was asked for before the failure does not clear it, nor does an update or a new view.
  succeeded(await a.call('claim_files', { paths: [FILE] }));
  const lateSuccess = await delayReply(page, 'act');
  await press(panel, 'Break claim');
  const releaseSuccess = await lateSuccess();
  await lane(panel, 'Ann').click();
  await press(dialog, 'Message');
  await dialog.getByRole('textbox').fill('x'.repeat(70_000));
  await press(dialog, 'Send');
  await sees(dialog, 'PAYLOAD_TOO_LARGE');
  await press(dialog, 'Cancel');
  await releaseSuccess();
  await press(page, 'Automation tasks');
  await gone(panel);
  await tab.show(project);
  succeeded(await a.call('claim_files', { paths: ['new.txt'] }));
  await sees(tab.section('Claims'), 'new.txt');
  assert.match(await panel.getByRole('alert').textContent(), /PAYLOAD_TOO_LARGE/);
  await press(panel, 'Break claim');
  await gone(panel.getByRole('alert'));
});

panelTest('a fault in the panel leaves dsh working', async ({ tab, page, panel, session }) => {
  const a = await session('Ann');
  tab.rewrite = (frame) => String(frame).replaceAll('marks', 'lost');
  succeeded(await a.edit(FILE, 'line 2;', 'by Ann;'));
  await sees(page, "Shoal's panel hit a fault");
  assert.ok(await page.getByRole('button', { name: 'New session' }).first().isVisible());
  tab.rewrite = (frame) => frame;
  await session('Bob');
  await eventually('the panel is back', async () => {
    if (await lane(panel, 'Bob').isVisible()) return true;
    await page.evaluate(() => document.querySelector('.shoal-empty[role=alert] button')?.click());
  });
});

panelTest('the settings add and edit a client, and drop only from lists that were changed', async (rig) => {
  const { world, page, project } = rig;
  const stored = async () => (await person(world, 'client', 'list')).find(({ id }) => id === 'codex');
  await press(page, 'Settings');
  await press(page.getByRole('dialog'), 'Shoal');
  const settings = page.locator('.shoal-settings');
  const form = settings.locator('form');
  const grant = (path) => form.locator(`[title="${path}"] input`);

  await press(settings, 'Add a client');
  assert.equal(await form.getByRole('switch').isChecked(), false);
  await form.getByLabel('ID', { exact: true }).fill('Not an id');
  await press(form, 'Save');
  await sees(settings, 'INVALID_ARGUMENT');
  await form.getByLabel('ID', { exact: true }).fill('codex');
  await grant(project.root).check();
  await grant(MODEL).check();
  const saving = await delayReply(page, 'saveClient');
  await press(form, 'Save');
  const release = await saving();
  assert.equal(await form.locator('input:enabled, button:enabled').count(), 0);
  await release();
  await gone(form);
  const added = await stored();
  assert.deepEqual(
    [added.workspaces, added.models, added.parentInteractions],
    [[project.root], [MODEL], false],
  );
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  const card = settings.getByRole('group', { name: /^codex$/i });
  await press(card, 'Copy');
  await sees(settings, 'Copied');
  assert.deepEqual(
    JSON.parse(await page.evaluate(() => navigator.clipboard.readText())).mcpServers.dsh.args,
    added.mcp.args,
  );

  const [doomed, kept] = [world.project(), world.project()];
  const workspaces = [project, doomed, kept].flatMap(({ root }) => ['--workspace', root]);
  await person(world, 'client', 'edit', 'codex', ...workspaces);
  rmSync(doomed.root, { recursive: true });
  await person(world, 'client', 'edit', 'codex', '--label', 'Codex');
  await press(settings.getByRole('group', { name: 'Codex', exact: true }), 'Edit');
  await sees(form, 'Unavailable');
  await form.getByRole('switch').check();
  await grant(MODEL).uncheck();
  await press(form, 'Save');
  await gone(form);
  const edited = await stored();
  assert.deepEqual([edited.workspaces.length, edited.models, edited.parentInteractions], [3, [], true]);

  await press(card, 'Edit');
  await grant(project.root).uncheck();
  await press(form, 'Save');
  await gone(form);
  assert.deepEqual((await stored()).workspaces, [kept.root]);

  await press(card, 'Remove');
  await press(settings, 'Confirm');
  await gone(card);
  assert.equal(await stored(), undefined);
});
