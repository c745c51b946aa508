// What the file benchmark has a session do.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { succeeded } from '../dsh/rig/assertions.ts';
import { timed } from './clocks.ts';
import { STAND_IN_CONTENT, standIn } from './stand-in.ts';

const SMALL_BYTES_MAX = 50_000;

/** A line after so many changes. */
const marked = ({ text }, count) => (count === 0 ? text : `/* ${count} */ ${text}`);

/** One session, and the file that it works on. */
class Arm {
  edits = 0;
  othersEdits = 0;
  #files = 0;

  constructor(session, project, source) {
    Object.assign(this, { session, project, source });
    this.isSmall = source.text.length <= SMALL_BYTES_MAX;
    this.nextFile();
  }

  nextFile() {
    this.file = `${this.session.host.name}-${this.#files++}.txt`;
    this.edits = 0;
  }

  /** A file that neither Shoal nor the session has met. */
  placeFile() {
    this.project.write(this.file, this.source.text);
  }

  /** A model reads a small file whole, and a large one around the place that it means to change. */
  read(session = this.session, place = this.source.mine) {
    return session.read(this.file, this.isSmall ? {} : { offset: place.number - 50, limit: 100 });
  }

  edit() {
    const { mine } = this.source;
    return this.session.edit(this.file, marked(mine, this.edits), marked(mine, ++this.edits));
  }

  /** Readies the content of the next `write`. */
  async draft() {
    const { mine, text } = this.source;
    const line = marked(mine, ++this.edits);
    this.content = this.isSmall ? text.replace(mine.text, () => line) : STAND_IN_CONTENT;
    if (!this.isSmall) await standIn(this.session.host, this.project.path('source'), mine.text, line);
  }

  write() {
    return this.session.write(this.file, this.content);
  }

  #othersChange() {
    const { theirs } = this.source;
    return [marked(theirs, this.othersEdits), marked(theirs, ++this.othersEdits)];
  }

  changeOutside() {
    this.project.replace(this.file, ...this.#othersChange());
  }

  async changeAsPeer(peerHost) {
    if (!this.peer) {
      this.peer = await peerHost.session({ cwd: this.project.root });
      succeeded(await this.read(this.peer, this.source.theirs));
    }
    succeeded(await this.peer.edit(this.file, ...this.#othersChange()));
  }

  /** A figure counts only if every change is in the file. */
  check() {
    const { mine, theirs, text } = this.source;
    const expected = text
      .replace(mine.text, () => marked(mine, this.edits))
      .replace(theirs.text, () => marked(theirs, this.othersEdits));
    assert.ok(this.project.read(this.file) === expected, `${this.file} is not as its changes left it`);
  }
}

const placeAndRead = (arm) => (arm.placeFile(), arm.read());
const draftAndWrite = async (arm) => (await arm.draft(), arm.write());

// `begin` runs once and `prepare` before each `act`. Only `act` is timed.
const edit = { begin: placeAndRead, prepare: (arm) => arm.read(), act: (arm) => arm.edit() };
const write = { begin: draftAndWrite, prepare: (arm) => arm.draft(), act: (arm) => arm.write() };

const merging = (subject, meanwhile) => ({
  ...subject,
  async prepare(arm, peerHost) {
    await subject.prepare(arm);
    await meanwhile(arm, peerHost);
  },
  async act(arm) {
    const result = await subject.act(arm);
    assert.match(result.text, /also changed by/);
    return result;
  },
  kind: 'merge',
  // Stock would refuse.
  baseline: edit,
});
const byPeer = (arm, peerHost) => arm.changeAsPeer(peerHost);

export const CASES = {
  edit: { ...edit, kind: 'change' },
  'first edit': { ...edit, kind: 'change', prepare: (arm) => (arm.nextFile(), placeAndRead(arm)) },
  write: { ...write, kind: 'change' },
  'new file': { ...write, kind: 'change', prepare: (arm) => (arm.nextFile(), arm.draft()) },
  "edit after a peer's": merging(edit, byPeer),
  'edit after an outside change': merging(edit, (arm) => arm.changeOutside()),
  "write after a peer's edit": merging(write, byPeer),
  'first read': {
    kind: 'read',
    begin: placeAndRead,
    prepare: (arm) => (arm.nextFile(), arm.placeFile()),
    act: (arm) => arm.read(),
  },
  'read again': { kind: 'read', begin: placeAndRead, act: (arm) => arm.read() },
};

/** Gives what `interleave` takes, and a check for afterwards. */
export async function openArm({ host, peerHost, project, source }, { begin, prepare, act }) {
  const arm = new Arm(await host.session({ cwd: project.root }), project, source);
  succeeded(await begin(arm));
  // No model answers at once, so neither side is timed while the work of its last step drains.
  const thinkingMs = 5 + source.text.length / 100_000;
  return {
    async sample() {
      await prepare?.(arm, peerHost);
      await sleep(thinkingMs);
      return timed(host, async () => succeeded(await act(arm)));
    },
    check: () => arm.check(),
  };
}
