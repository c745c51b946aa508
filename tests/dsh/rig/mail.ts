// Mail, as tests send it and look for it.
import assert from 'node:assert/strict';
import { eventually, succeeded } from './assertions.ts';

export const occurrences = (value, text) => JSON.stringify(value).split(text).length - 1;

/** Gives the result, with the message's `id`. */
export async function send(from, to, text, more = {}) {
  const result = succeeded(await from.call('session_send', { to: to.id ?? to, text, ...more }));
  return { ...result, id: /^Sent (\S+)/.exec(result.text)[1] };
}

/** Takes one step that does nothing, and gives the new text of the request that follows. */
export async function nextText(session) {
  // dsh adds a reminder of its own after identical calls.
  await session.call('session_announce', { summary: ' '.repeat(session.steps) });
  return session.request.newText;
}

/** Answers with text alone, and gives the request that mail then causes. */
export function answerAndGoOn(session) {
  session.request.say('Done.');
  return session.nextRequest();
}

/** The bodies in some text, unquoted. */
export function bodies(text) {
  const framed = text.matchAll(/^\[Shoal mail [^\n]*\]((?:\n> [^\n]*)+)/gm);
  return [...framed].map(([, quoted]) => quoted.slice(3).replaceAll('\n> ', '\n'));
}

export async function rename(session, title) {
  const set = (ctx, id, title) =>
    void ctx.get('sessionTitle').rename(ctx.get('agents').get(id).session, title);
  await session.host.run(set, session.id, title);
}

/** Waits until the writer has heard of a session's state, and gives all that the status says of it. */
export function inState(world, project, { id }, state) {
  return eventually(`${id} is ${state}`, async () =>
    (await world.status(project)).sessions.find((session) => session.id === id && session.state === state),
  );
}

/** Asserts that the text is once in the session's log and once in its model's context. */
export async function assertOnce(session, text) {
  const logged = (await session.log()).filter(({ type }) => type === 'user/message');
  assert.deepEqual([occurrences(logged, text), occurrences(session.request.messages, text)], [1, 1], text);
}
