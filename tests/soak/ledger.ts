// What each call was told, and whether the files and the mail agree with it.

/**
 * A call appends a token of its own to a stream: a place in a file, or an agent's mail. Its outcome is
 * `acknowledged`, `refused`, or `unknown` if no answer said which.
 */
export class Ledger {
  calls = new Map();
  #clock = 0;

  begin(stream, token) {
    const call = { stream, token, outcome: 'unknown', began: ++this.#clock, ended: Infinity };
    this.calls.set(token, call);
    return call;
  }

  end(call, outcome) {
    Object.assign(call, { outcome, ended: ++this.#clock });
  }

  /** `found` maps each stream to its tokens, in order. Gives a line for each broken promise. */
  faults(found) {
    const faults = [];
    const seen = new Set();
    for (const [stream, tokens] of found) {
      let latest;
      for (const token of tokens) {
        const call = this.calls.get(token);
        if (call?.stream !== stream) {
          faults.push(`stray: ${token} in ${stream}`);
          continue;
        }
        if (seen.has(token)) faults.push(`doubled: ${token} in ${stream}`);
        else if (call.outcome === 'refused') faults.push(`refused, yet there: ${token} in ${stream}`);
        else if (call.ended < latest?.began) faults.push(`reordered: ${token} after ${latest.token}`);
        seen.add(token);
        if (!latest || call.began > latest.began) latest = call;
      }
    }
    for (const { stream, token, outcome } of this.calls.values()) {
      if (outcome === 'acknowledged' && !seen.has(token)) faults.push(`lost: ${token} in ${stream}`);
    }
    return faults;
  }
}
