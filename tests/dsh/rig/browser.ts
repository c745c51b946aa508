// Headless Chromium on real `dsh web`.
import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { PATIENCE_MS } from './assertions.ts';

const { chromium } = createRequire(new URL('../../../host-glue/dsh/', import.meta.url))('playwright-core');

const STAY_OFFLINE = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-gpu',
  '--disable-quic',
  '--disable-sync',
  '--no-first-run',
];

// The packaged dsh cannot draw its UI as shipped: one of its imports lies elsewhere in the executable.
const FIND_DIRECTORY_PICKER = `(globalThis.pickerHook ??= process.getBuiltinModule('node:module').registerHooks({
  resolve: (name, from, next) => next(name,
    name === '@deepseek-ai/dsh-host-directory-picker' && from.parentURL?.includes('/dsh-api-workspace-controller/')
      ? { ...from, parentURL: from.parentURL.replace(/dsh-web-app\\/.*/, 'dsh-host-directory-picker-browse/lib/index.js') }
      : from) }), false)`;

const WITH_UI = [
  { id: 'workspace-controller', disabled: { __jsExpr: FIND_DIRECTORY_PICKER } },
  { id: 'ui-settings-general', config: { welcomeNoticeVersion: '2026-09-28.1' } },
  { id: 'ui-settings-account', disabled: true },
  { id: 'ui-plugin-manager', disabled: true },
];

const addWorkspace = (host, path) =>
  host.run(async (ctx, path) => void (await ctx.get('workspaceRegistry').create(path)), path);

/** It has a workspace already, since a tab leaves whatever it shows when the first is added. */
export async function webHost(world) {
  const host = await world.host({ profile: 'web', patch: WITH_UI });
  await addWorkspace(host, world.project({}, { at: 'notes' }).root);
  return host;
}

export async function launchBrowser(world) {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: STAY_OFFLINE });
  world.closers.push(() => browser.close());
  return browser;
}

/** One tab on a web host. The test stands between it and the host's socket, as a network would. */
export class Tab {
  /** Uncaught errors of the page. */
  errors = [];
  /** Changes each frame that the host pushes. */
  rewrite = (frame) => frame;
  #online = true;
  #sockets = [];

  static async open(browser, host, options) {
    const tab = new Tab();
    const page = await browser.newPage({
      locale: 'en-US',
      viewport: { width: 1440, height: 900 },
      ...options,
    });
    Object.assign(tab, {
      page,
      host,
      panel: page.locator('.shoal-page'),
      dialog: page.locator('.shoal-dialog'),
    });
    page.setDefaultTimeout(PATIENCE_MS);
    page.on('pageerror', (error) => tab.errors.push(error));
    await page.routeWebSocket(/./, (socket) => {
      if (!tab.#online) return socket.close();
      tab.#sockets.push(socket);
      socket.connectToServer().onMessage((frame) => socket.send(tab.rewrite(frame)));
    });
    await page.goto(/dsh web: (\S+)/.exec(host.output)[1]);
    // dsh opens a blank session, which would take a panel to its workspace.
    await page.locator('[contenteditable=true]').waitFor();
    return tab;
  }

  get entry() {
    return this.page.getByRole('button', { name: 'Shoal', exact: true }).first();
  }

  /** Makes the project one of the host's workspaces, and opens the panel on it. */
  async show(project) {
    await addWorkspace(this.host, project.root);
    await this.entry.click();
    await this.panel.locator('select').selectOption(project.root);
  }

  section(name) {
    return this.panel.getByRole('region', { name, exact: true });
  }

  async setOnline(online) {
    this.#online = online;
    if (!online) await Promise.all(this.#sockets.splice(0).map((socket) => socket.close()));
  }
}

export const press = (within, name) => within.getByRole('button', { name, exact: true }).click();
export const sees = (within, text) => within.getByText(text).first().waitFor();
export const gone = (locator) => locator.waitFor({ state: 'detached' });

export async function retitle(session, title) {
  const rename = async (ctx, id, text) =>
    void (await ctx.get('sessionTitle').rename(ctx.get('agents').get(id).session, text));
  await session.host.run(rename, session.id, title);
}
