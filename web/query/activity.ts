/* What threads and CPUs did, in equal bins of time. */

import { largest, type Profile } from "../data/profile";
import type { Range } from "./costs";

export const ACTIVITIES = ["running", "runnable", "waiting"] as const;

/** For each of ACTIVITIES, the share of each bin that was spent so. */
export type Bins = Float32Array[];

/** For each value in the column, the rows that have it, in order. */
export function groupRows(column: Uint32Array): Uint32Array[] {
  const counts = new Uint32Array(largest(column) + 1);
  for (let i = 0; i < column.length; i++) counts[column[i]]++;
  const groups = Array.from(counts, (count) => new Uint32Array(count));
  for (let i = column.length - 1; i >= 0; i--) groups[column[i]][--counts[column[i]]] = i;
  return groups;
}

/** Adds `density` over the span, which is measured in bins. */
function spread(bins: Float32Array, from: number, to: number, density: number): void {
  const end = Math.min(to, bins.length);
  for (let bin = Math.max(0, Math.floor(from)); bin < end; bin++)
    bins[bin] += density * (Math.min(end, bin + 1) - Math.max(from, bin));
}

export class Activity {
  /** Without it, "running" is the number of samples. */
  readonly isTimed: boolean;
  readonly samples;
  private readonly spells;

  constructor(private readonly profile: Profile) {
    const { samples, spells } = profile;
    this.samples = { thread: groupRows(samples.thread), cpu: groupRows(samples.cpu) };
    this.spells = { thread: groupRows(spells.thread), cpu: groupRows(spells.cpu) };
    this.isTimed = [...profile.running, ...profile.waiting].some((factor) => factor >= 0);
    this.isTimed ||= spells.start.length > 0;
  }

  get cpus(): number[] {
    const limit = Math.max(this.samples.cpu.length, this.spells.cpu.length) - 1;
    return Array.from({ length: limit }, (_, cpu) => cpu).filter(
      (cpu) => this.samples.cpu[cpu + 1]?.length || this.spells.cpu[cpu + 1]?.length,
    );
  }

  /** The scheduler's records are exact, so they are used where there are any. */
  bin(by: "thread" | "cpu", members: readonly number[], view: Range, count: number): Bins {
    const bins = ACTIVITIES.map(() => new Float32Array(count));
    const scale = count / (view[1] - view[0]);
    for (const member of members) {
      const key = by === "cpu" ? member + 1 : member;
      const spells = this.spells[by].at(key);
      if (spells?.length) this.addSpells(bins, spells, view[0], scale);
      else this.addSamples(bins, this.samples[by].at(key) ?? new Uint32Array(), view[0], scale);
    }
    return by === "cpu" ? bins.slice(0, 1) : bins;
  }

  private addSpells(bins: Bins, rows: Uint32Array, origin: number, scale: number): void {
    const { start, length, state } = this.profile.spells;
    for (const i of rows) {
      const from = (start[i] - origin) * scale;
      spread(bins[state[i]], from, from + length[i] * scale, 1);
    }
  }

  private addSamples(bins: Bins, rows: Uint32Array, origin: number, scale: number): void {
    const { running, waiting, waitStarts } = this.profile;
    const { time, period, event } = this.profile.samples;
    const [busy] = bins;
    const count = busy.length;
    for (let n = 0; n < rows.length; n++) {
      const i = rows[n];
      const to = (time[i] - origin) * scale;
      if (to < 0) continue;
      if (running[event[i]] >= 0) {
        const length = period[i] * running[event[i]] * scale;
        if (to < count && to - length >= (to | 0)) busy[to | 0] += length;
        else if (to - length < count) spread(busy, to - length, to, 1);
      } else if (waiting[event[i]] >= 0) {
        const density = period[i] / Math.max(1, time[i] - waitStarts[i]);
        spread(bins[event[i] & 1 ? 1 : 2], (waitStarts[i] - origin) * scale, to, density);
      } else if (!this.isTimed) {
        spread(busy, to - 1, to, 1);
      }
    }
  }
}
