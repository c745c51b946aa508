import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';

/** Only a hang reaches this: it turns a silent wait into a failure that says what was awaited. */
export const PATIENCE_MS = 120_000;

export function succeeded(result) {
  assert.ok(!result.isError, `expected success, but the model was told:\n${result.text}`);
  return result;
}

/** `reason` is one of Shoal's error codes, or a pattern for the text. */
export function refused(result, reason) {
  assert.ok(result.isError, `expected ${reason}, but the call succeeded:\n${result.text}`);
  assert.match(result.text, typeof reason === 'string' ? new RegExp(`^Error: ${reason}: `) : reason);
  return result;
}

/** Waits for a state that announces itself with no event, and gives the first truthy value of `check`. */
export async function eventually(what, check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const value = await check();
    if (value) return value;
    assert.ok(Date.now() < deadline, `gave up waiting until ${what}`);
    await setTimeout(20);
  }
}
