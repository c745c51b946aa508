import assert from 'node:assert/strict';
import { sourceText } from './text.ts';

const FILE = 'shared.js';
const TRIES_MAX = 20;

const ownLine = (index, rounds) =>
  `export const roundsOf${index} = [${rounds.map((round) => `${round},`).join('')}];`;

/**
 * One session on each host edits its own line of one file; the lines are adjacent. In every round all read,
 * wait for each other, then add the round's number, rereading and retrying when refused, as a model would.
 */
export async function contend({
  world,
  hosts,
  bytes,
  rounds,
  onRound = () => {},
  around = (lines) => sourceText(bytes, lines),
}) {
  const content = (done) => around(hosts.map((_, index) => `${ownLine(index, done)}\n`).join(''));
  const project = world.project({ [FILE]: content([]) });
  const firstLine = content([]).split('\n').indexOf(ownLine(0, [])) + 1;
  const sessions = await Promise.all(hosts.map((host) => host.session({ cwd: project.root })));
  const roundsIn = (text, index) =>
    new RegExp(`roundsOf${index} = \\[(.*)\\];`).exec(text)[1].match(/\d+/g) ?? [];

  const look = async (index) => {
    const { text } = await sessions[index].read(FILE, { offset: firstLine + index, limit: 1 });
    return roundsIn(text, index);
  };
  const add = async (index, round, seen, tries = 1) => {
    const result = await sessions[index].edit(FILE, ownLine(index, seen), ownLine(index, [...seen, round]));
    if (!result.isError) return;
    assert.ok(tries < TRIES_MAX, `an edit was refused ${tries} times: ${result.text}`);
    await add(index, round, await look(index), tries + 1);
  };

  for (let round = 1; round <= rounds; round++) {
    const seen = await Promise.all(sessions.map((_, index) => look(index)));
    await Promise.all(sessions.map((_, index) => add(index, round, seen[index])));
    onRound(round);
  }

  const final = project.read(FILE);
  const acknowledged = rounds * sessions.length;
  const kept = sessions.reduce((sum, _, index) => sum + new Set(roundsIn(final, index)).size, 0);
  return {
    acknowledged,
    lost: acknowledged - kept,
    // An edit needs one read and one edit.
    extraSteps: sessions.reduce((sum, session) => sum + session.steps, 0) - 2 * acknowledged,
    exact: final === content(Array.from({ length: rounds }, (_, index) => index + 1)),
  };
}
