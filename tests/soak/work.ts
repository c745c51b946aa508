// What an agent does in one round. Every call that changes something carries a token for the ledger.
import { createHash } from 'node:crypto';

/** The place in each file that all agents add to. Each also has one of its own. */
const COMMON = 'all';

const marker = (place) => `<end of ${place}>`;

/** Numbers from 0 to 1 that depend only on `seed`. */
export function randomness(seed) {
  let drawn = 0;
  return () => createHash('sha256').update(`${seed} ${drawn++}`).digest().readUInt32LE() / 2 ** 32;
}

export const pick = (random, items) => items[Math.floor(random() * items.length)];

export const emptyFile = (names) => [...names, COMMON].map((place) => `${marker(place)}\n`).join('');

/** The tokens of each place in a file, as `[stream, tokens]`. What follows the last place belongs to none. */
export function streamsIn(file, text) {
  const parts = text.split(/^<end of (\w+)>\n/m);
  const tokens = (part) => part.split('\n').filter(Boolean);
  return parts.flatMap((part, at) => (at % 2 ? [] : [[`${file}:${parts[at + 1]}`, tokens(part)]]));
}

export class Worker {
  /** How many calls were refused, by code. */
  refusals = {};
  /** How long its last change took. */
  callMs = 0;
  /** Called as each change begins. */
  onChange;
  #calls = 0;
  #open;
  #read = new Set();

  constructor(member, ledger, random) {
    this.member = member;
    this.ledger = ledger;
    this.random = random;
  }

  /** Does `work`, and if a kill cuts it short, starts the agent's process again. */
  async survive(work) {
    try {
      if (!this.member.killed) await work();
    } catch (error) {
      if (!this.member.killed) throw error;
    }
    if (!this.member.killed) return;
    await this.member.start();
    this.#read.clear();
    if (!this.#open) return;
    this.#open.cutShort = true;
    const told = this.member.toldOf(this.#open.token) ?? '';
    if (/was applied\. Do not|was sent, as/.test(told)) this.ledger.end(this.#open, 'acknowledged');
    else if (/and never will be/.test(told)) this.ledger.end(this.#open, 'refused');
    this.#open = undefined;
  }

  async round(file, members) {
    const [kind, place] = [this.random(), this.random() < 0.25 ? COMMON : this.member.name];
    if (kind < 0.45)
      await this.send(
        pick(
          this.random,
          members.filter((other) => other !== this.member),
        ),
      );
    else if (kind < 0.89) await this.edit(file, place);
    else if (kind < 0.99) await this.#write(file, place);
    else {
      await this.member.call('claim_files', { paths: [file] });
      await this.edit(file, place);
      await this.member.call('release_files', {});
    }
    await this.member.rest();
  }

  // A waking send would have another host resume a killed session before its own next host does.
  send({ id, name }) {
    return this.#change(`mail:${name}`, 'session_send', (text) => ({ to: id, text, wake: false }));
  }

  async edit(file, place = this.member.name) {
    if (!this.#read.has(file)) await this.#readWhole(file);
    return this.#change(`${file}:${place}`, 'edit', (token) => ({
      file_path: file,
      old_string: marker(place),
      new_string: `${token}\n${marker(place)}`,
    }));
  }

  async #write(file, place) {
    const text = await this.#readWhole(file);
    await this.#change(`${file}:${place}`, 'write', (token) => ({
      file_path: file,
      content: text.replace(marker(place), `${token}\n$&`),
    }));
  }

  async #readWhole(file) {
    const { text } = await this.member.call('read', { file_path: file });
    this.#read.add(file);
    const numbered = /^1: .*\n(?:\d+: .*\n)*/m.exec(text);
    if (!numbered) throw new Error(`${this.member.name} could not read ${file}: ${text}`);
    return numbered[0].replace(/^\d+: /gm, '');
  }

  async #change(stream, tool, input) {
    const token = `${this.member.name}_${tool}_${++this.#calls}`;
    const call = (this.#open = this.ledger.begin(stream, token));
    const began = performance.now();
    this.onChange?.();
    const { isError, text } = await this.member.call(tool, input(token), token);
    this.callMs = performance.now() - began;
    this.#open = undefined;
    const code = isError && (/^(?:Error: )?([A-Z_]+): /.exec(text)?.[1] ?? text.split('\n')[0]);
    if (code) this.refusals[code] = (this.refusals[code] ?? 0) + 1;
    if (code !== 'OUTCOME_UNKNOWN') this.ledger.end(call, isError ? 'refused' : 'acknowledged');
    return call;
  }
}
