// The memory and descriptors of a process that is left alive.
import { readFileSync, readdirSync } from 'node:fs';

/** Memory is what the process has written to, in MiB: pages of its program come and go with the cache. */
export function usage(pid) {
  const [, kibibytes] = /^RssAnon:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  return { memory: kibibytes / 1024, descriptors: readdirSync(`/proc/${pid}/fd`).length };
}

/** A sample may fall while some connections are down, after a kill. */
const SLACK_DESCRIPTORS = 8;

export class Gauge {
  samples = [];

  constructor(name, slackMiB) {
    this.name = name;
    this.slackMiB = slackMiB;
  }

  /**
   * The least in the second quarter of the samples, and in the last. The first quarter fills caches. Work in
   * progress only adds, so it is the least that a leak raises.
   */
  floors(quantity) {
    const quarter = Math.ceil(this.samples.length / 4);
    const least = (samples) => Math.min(...samples.map((sample) => sample[quantity]));
    return [least(this.samples.slice(quarter, 2 * quarter)), least(this.samples.slice(-quarter))];
  }

  faults() {
    if (this.samples.length < 4) return [`too few samples: ${this.name}`];
    const slacks = { memory: this.slackMiB, descriptors: SLACK_DESCRIPTORS };
    return Object.entries(slacks).flatMap(([quantity, slack]) => {
      const [early, late] = this.floors(quantity);
      return late > early + slack ? [`grew: ${quantity} of ${this.name}, from ${early} to ${late}`] : [];
    });
  }
}
