// How long the panel takes to open on a small project and on a large one, and how much DOM it makes.
import { Tab, launchBrowser, sees, webHost } from '../dsh/rig/browser.ts';
import { succeeded } from '../dsh/rig/assertions.ts';
import { progress, table } from '../dsh/rig/terminal.ts';
import { World } from '../dsh/rig/world.ts';
import { describeMachine, interleave, median } from './measure.ts';

const SIZES = [
  { sessions: 5, events: 100 },
  { sessions: 50, events: 100_000 },
];
const PATHS_PER_CLAIM_MAX = 100;

/** Real sessions make the events: a claim and a release of each path, then one file apiece. */
async function populate(world, { sessions, events }) {
  const [host, project] = [await webHost(world), world.project()];
  const pathCount = Math.min(PATHS_PER_CLAIM_MAX, events / sessions / 2);
  const paths = Array.from({ length: pathCount }, (_, index) => `file-${index}`);
  const round = [
    { name: 'claim_files', input: { paths } },
    { name: 'release_files', input: {} },
  ];
  const calls = Array.from({ length: events / sessions / 2 / pathCount }, () => round).flat();
  const started = [];
  progress(`${sessions} sessions`, 0, sessions);
  while (started.length < sessions) {
    const session = await host.session({ cwd: project.root });
    for (const result of await session.step(calls)) succeeded(result);
    progress(`${sessions} sessions`, started.push(session), sessions);
  }
  for (const session of started) {
    succeeded(await session.write(`${session.id}.txt`, 'text\n'));
    await session.endTurn();
  }
  return { host, project };
}

/** From choosing the workspace, of which the tab holds nothing, to the frame that shows its timeline. */
async function open({ page, panel }, project) {
  await panel.locator('select').selectOption({ label: 'notes' });
  await sees(panel, 'No session has worked here yet');
  return page.evaluate(async (path) => {
    const select = document.querySelector('.shoal-page select');
    const start = performance.now();
    select.value = path;
    select.dispatchEvent(new Event('change', { bubbles: true }));
    while (!document.querySelector('.shoal-mark')) await new Promise(requestAnimationFrame);
    await new Promise((painted) => setTimeout(painted));
    return performance.now() - start;
  }, project.root);
}

const worlds = SIZES.map(() => new World());
try {
  console.log(describeMachine(worlds[0].root));
  const browser = await launchBrowser(worlds[0]);
  const arms = [];
  for (const [index, size] of SIZES.entries()) {
    const { host, project } = await populate(worlds[index], size);
    const tab = await Tab.open(browser, host);
    await tab.show(project);
    arms.push({ tab, project });
  }
  const opening = arms.map(
    ({ tab, project }) =>
      () =>
        open(tab, project),
  );
  const times = (await interleave(opening, { rounds: 15, warmUp: 2 })).map(median);
  const rows = arms.map(async ({ tab, project }, index) => {
    const newest = await worlds[index].shoal(['log', '--limit=1', '--json'], { cwd: project.root });
    return [
      await tab.panel.locator('.shoal-lane').count(),
      JSON.parse(newest.stdout)[0].id,
      times[index].toFixed(0),
      `${(times[index] / times[0]).toFixed(2)}x`,
      await tab.panel.locator('*').count(),
    ];
  });
  console.log(
    table([['sessions', 'events', 'median ms to open', 'ratio', 'elements'], ...(await Promise.all(rows))]),
  );
} finally {
  await Promise.all(worlds.map((world) => world.close()));
}
