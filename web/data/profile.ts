/* The page's data, as columns. It never changes. */

import { amounts, indices, readBlocks, times } from "./blocks";
import type { Index, Metric, Term } from "./format";
import { CallTree } from "./tree";

export const ROOT = 0;

/** A wait this long has a sample of its own. Shorter ones are summed over the interval. */
const LONG_WAIT = 5e6;
const SUM_INTERVAL = 50e6;

/** By a sample's `event`; negative for one that the terms leave out. */
export function factorsOf(terms: readonly Term[], eventLimit: number): Float64Array {
  const factors = new Float64Array(eventLimit).fill(-1);
  for (const { event, factor } of terms) factors.fill(factor, 2 * event, 2 * event + 2);
  return factors;
}

export function weigh(period: number, factor: number): number {
  if (factor === 1) return period;
  return factor === 0 ? 1 : Math.round(period * factor);
}

export class Profile {
  readonly index: Index;
  readonly duration: number;
  readonly isComparison: boolean;
  readonly tree: CallTree;
  /** In time order. `event` is twice the event, plus 1 if runnable; `cpu` is 0 or 1 + the CPU. */
  readonly samples;
  /** `self` is the real function that bears the cost. `slots` counts its part of `slots`. */
  readonly stacks;
  /** For each stack in turn: the slot of its leaf or 0, then those of all its instructions. */
  readonly slots: Uint32Array;
  /** By slot: an instruction's line, or the line that an inlined line is called from; or 0. */
  readonly outerSlots: Uint32Array;
  readonly marks;
  /** What the scheduler's records say. `state` is an Activity. */
  readonly spells;
  readonly eventLimit: number;
  /** The factors of time on the CPU, and off it. */
  readonly running: Float64Array;
  readonly waiting: Float64Array;
  /** The samples of time off the CPU, and by sample, when each of those began. */
  readonly waits: number[] = [];
  readonly waitStarts: Float64Array;

  constructor(blocks: Map<string, Uint8Array>) {
    const block = (name: string) => blocks.get(name) ?? new Uint8Array();
    this.index = JSON.parse(new TextDecoder().decode(block("index"))) as Index;
    this.duration = Math.max(this.index.duration ?? 0, 1);
    this.isComparison = this.index.oldRuns !== undefined;
    this.tree = new CallTree(
      indices(block("node.parent")),
      indices(block("node.function")),
      this.index.functions.length,
    );
    this.samples = {
      time: times(block("sample.time")),
      period: amounts(block("sample.period")),
      stack: indices(block("sample.stack")),
      thread: indices(block("sample.thread")),
      cpu: indices(block("sample.cpu")),
      event: indices(block("sample.event")),
    };
    this.stacks = {
      node: indices(block("stack.node")),
      self: indices(block("stack.self")),
      slots: indices(block("stack.slots")),
    };
    this.slots = indices(block("slots"));
    this.outerSlots = indices(block("slot.outer"));
    this.marks = {
      start: times(block("mark.start")),
      length: amounts(block("mark.length")),
      thread: indices(block("mark.thread")),
      depth: indices(block("mark.depth")),
      name: indices(block("mark.name")),
      detail: indices(block("mark.detail")),
    };
    this.spells = {
      start: times(block("spell.start")),
      length: amounts(block("spell.length")),
      thread: indices(block("spell.thread")),
      cpu: indices(block("spell.cpu")),
      state: indices(block("spell.state")),
    };
    this.eventLimit = largest(this.samples.event) + 1;
    const terms = (name: string) => (this.isComparison ? [] : (this.metric(name)?.terms ?? []));
    this.running = factorsOf(terms("cpu"), this.eventLimit);
    this.waiting = factorsOf(terms("off-cpu"), this.eventLimit);
    this.waitStarts = terms("off-cpu").length ? this.findWaits() : new Float64Array();
  }

  metric(name: string | undefined): Metric | undefined {
    return this.index.metrics.find((metric) => metric.name === name);
  }

  /** A sample is a sum of waits if it is short, or if its thread did something else meanwhile. */
  private findWaits(): Float64Array {
    const { time, period, thread, event } = this.samples;
    const starts = new Float64Array(time.length);
    const lastSeen = new Float64Array(this.index.threads?.length ?? 0);
    for (let i = 0; i < time.length; i++) {
      if (this.running[event[i]] >= 0) lastSeen[thread[i]] = time[i];
      if (this.waiting[event[i]] < 0) continue;
      const isSum = period[i] < LONG_WAIT || time[i] - period[i] + LONG_WAIT < lastSeen[thread[i]];
      starts[i] = Math.max(0, time[i] - Math.max(period[i], isSum ? SUM_INTERVAL : 0));
      this.waits.push(i);
    }
    return starts;
  }
}

export function largest(values: ArrayLike<number>): number {
  let most = 0;
  for (let i = 0; i < values.length; i++) if (values[i] > most) most = values[i];
  return most;
}

export async function loadProfile(): Promise<Profile> {
  return new Profile(await readBlocks());
}
