/* The selected samples, summed by stack, node and function. It follows src/query. */

import type { Term } from "../data/format";
import { factorsOf, type Profile, ROOT, weigh } from "../data/profile";

export type Range = readonly [start: number, end: number];

/** An empty list keeps all. */
export interface Filter {
  range: Range | undefined;
  threads: readonly number[];
  cpus: readonly number[];
}

export interface Costs {
  sum: number;
  byStack: Float64Array;
  /** By node: of the stacks that end there, and of those that pass through. */
  own: Float64Array;
  under: Float64Array;
  /** By function. A recursive one counts once in its total. */
  self: Float64Array;
  total: Float64Array;
}

/** The first index whose time is at least this. */
export function firstFrom(times: ArrayLike<number>, time: number): number {
  let low = 0;
  for (let high = times.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function mask(members: readonly number[], shift: number): Uint8Array | undefined {
  if (members.length === 0) return undefined;
  const has = new Uint8Array(Math.max(...members) + shift + 1);
  for (const member of members) has[member + shift] = 1;
  return has;
}

/** Whether a sample's thread and CPU are picked. */
export function picker(profile: Profile, filter: Filter): (sample: number) => boolean {
  const { thread, cpu } = profile.samples;
  const threads = mask(filter.threads, 0);
  const cpus = mask(filter.cpus, 1);
  return (i) => (!threads || threads[thread[i]] === 1) && (!cpus || cpus[cpu[i]] === 1);
}

/** A wait counts for the part of it that lies in the range. */
function sumStacks(profile: Profile, terms: readonly Term[], filter: Filter): Float64Array {
  const { time, period, stack, event } = profile.samples;
  const factors = factorsOf(terms, profile.eventLimit);
  const isPicked = picker(profile, filter);
  const takesAll = filter.threads.length + filter.cpus.length === 0;
  const { range } = filter;
  const byStack = new Float64Array(profile.stacks.node.length);
  const whole = range ? factors.map((f, e) => (profile.waiting[e] < 0 ? f : -1)) : factors;
  // A comparison's factor takes the mean of its runs, in which a stack may have half a sample.
  const weighOne = profile.isComparison ? (cost: number, factor: number) => cost * factor : weigh;
  const end = range ? firstFrom(time, range[1] + 1) : stack.length;
  for (let i = range ? firstFrom(time, range[0]) : 0; i < end; i++) {
    const factor = whole[event[i]];
    if (factor >= 0 && (takesAll || isPicked(i))) byStack[stack[i]] += weighOne(period[i], factor);
  }
  if (!range) return byStack;
  for (const i of profile.waits) {
    const start = profile.waitStarts[i];
    const overlap = Math.min(time[i], range[1]) - Math.max(start, range[0]);
    if (overlap > 0 && factors[event[i]] >= 0 && isPicked(i))
      byStack[stack[i]] += Math.round(
        weigh(period[i], factors[event[i]]) * (overlap / (time[i] - start)),
      );
  }
  return byStack;
}

export function sumCosts(profile: Profile, terms: readonly Term[], filter: Filter): Costs {
  const { tree, stacks } = profile;
  const byStack = sumStacks(profile, terms, filter);
  const own = new Float64Array(tree.size);
  const self = new Float64Array(profile.index.functions.length);
  for (let i = 0; i < byStack.length; i++) {
    own[stacks.node[i]] += byStack[i];
    self[stacks.self[i]] += byStack[i];
  }
  const under = own.slice();
  const total = new Float64Array(self.length);
  const { parent, fn, isOutermost } = tree;
  for (let node = tree.size - 1; node > ROOT; node--) {
    const cost = under[node];
    if (cost === 0) continue;
    under[parent[node]] += cost;
    if (isOutermost[node]) total[fn[node]] += cost;
  }
  return { sum: under[ROOT], byStack, own, under, self, total };
}

/** The cost of the stacks that have any of these functions. */
export function matchedCost(profile: Profile, costs: Costs, matches: Uint8Array): number {
  const { parent, fn, size } = profile.tree;
  const covered = new Uint8Array(size);
  let sum = 0;
  for (let node = 1; node < size; node++) {
    covered[node] = covered[parent[node]] | matches[fn[node]];
    if (covered[node]) sum += costs.own[node];
  }
  return sum;
}

export interface Calls {
  callers: Float64Array;
  callees: Float64Array;
}

/** By function. In a recursion, the caller is the outermost call's and the callee the innermost's. */
export function sumCalls(profile: Profile, costs: Costs, chosen: number): Calls {
  const { parent, fn, size, isOutermost } = profile.tree;
  const callers = new Float64Array(costs.total.length);
  const callees = new Float64Array(costs.total.length);
  const callee = new Int32Array(size).fill(-1);
  for (let node = 1; node < size; node++) {
    const above = parent[node];
    if (fn[node] !== chosen)
      callee[node] = above !== ROOT && fn[above] === chosen ? fn[node] : callee[above];
    else if (isOutermost[node] && above !== ROOT) callers[fn[above]] += costs.under[node];
    if (callee[node] >= 0) callees[callee[node]] += costs.own[node];
  }
  return { callers, callees };
}

/** By slot. A stack counts once in a total, however often the instruction or line recurs. */
export function sumSlots(profile: Profile, costs: Costs): Pick<Costs, "self" | "total"> {
  const { slots, outerSlots, stacks } = profile;
  const self = new Float64Array(outerSlots.length);
  const total = new Float64Array(outerSlots.length);
  const lastStack = new Int32Array(outerSlots.length).fill(-1);
  for (let stack = 0, at = 0; stack < stacks.slots.length; at += stacks.slots[stack++]) {
    const cost = costs.byStack[stack];
    self[slots[at]] += cost;
    self[outerSlots[slots[at]]] += cost;
    for (let i = at + 1; cost && i < at + stacks.slots[stack]; i++) {
      for (let slot = slots[i]; slot && lastStack[slot] !== stack; slot = outerSlots[slot]) {
        lastStack[slot] = stack;
        total[slot] += cost;
      }
    }
  }
  self[0] = 0;
  return { self, total };
}
