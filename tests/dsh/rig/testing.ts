import { after, test as nodeTest } from 'node:test';
import { World } from './world.ts';

after(() => Promise.all([...World.open].map((world) => world.close())));

const takeReports = () => [...World.open].map((world) => world.takeReport()).filter(Boolean);

/** A test that gets a world of its own, and node's test context. A failure shows the calls that led to it. */
export function test(title, body) {
  nodeTest(title, async (context) => {
    takeReports();
    const world = new World();
    try {
      await body(world, context);
    } catch (error) {
      for (const report of takeReports()) context.diagnostic(report);
      throw error;
    } finally {
      await world.close();
    }
  });
}

/** Sets something up on first use, in a world that lasts for the whole test file. Hosts are slow to start. */
export function shared(setUp) {
  let made;
  return () => (made ??= setUp(new World()));
}

/**
 * Two hosts for the whole test file. Each call of the result gives a new project with `files`, and in it
 * a new session on each host.
 */
export function sharedPeers(hostOptions) {
  const hosts = shared((world) => Promise.all([world.host(hostOptions), world.host(hostOptions)]));
  return async (files, projectOptions) => {
    const [first, second] = await hosts();
    const { world } = first;
    const project = world.project(files, projectOptions);
    const [a, b] = await Promise.all([
      first.session({ cwd: project.root, name: 'A' }),
      second.session({ cwd: project.root, name: 'B' }),
    ]);
    return { a, b, project, world };
  };
}
