/* All that follows from the metric, the filter and the side. Views share it until those change. */

import type { Metric, Verdict } from "../data/format";
import type { Profile } from "../data/profile";
import { bottomUp, type Branch, topDown } from "./branches";
import { type Costs, type Filter, sumCosts } from "./costs";

export class Selection {
  readonly costs: Costs;
  /** In a comparison: the side that is not shown, and both by name. */
  readonly other: Costs | undefined;
  readonly sides: { old: Costs; new: Costs } | undefined;
  readonly verdicts: Map<number, Verdict>;
  private down: Branch | undefined;
  private up: Branch | undefined;

  constructor(
    private readonly profile: Profile,
    readonly metric: Metric,
    readonly filter: Filter,
    showsOld: boolean,
  ) {
    const { comparison } = metric;
    const costs = sumCosts(profile, metric.terms, filter);
    const old = comparison && sumCosts(profile, comparison.oldTerms, filter);
    this.sides = old && { old, new: costs };
    this.costs = showsOld && old ? old : costs;
    this.other = showsOld && old ? costs : old;
    this.verdicts = new Map(comparison?.verdicts.map((verdict) => [verdict.fn, verdict]));
  }

  share(cost: number): number {
    return cost / (this.metric.whole || this.costs.sum || 1);
  }

  root(isBottomUp: boolean): Branch {
    if (isBottomUp) return (this.up ??= bottomUp(this.profile.tree, this.costs, this.other));
    return (this.down ??= topDown(this.profile.tree, this.costs, this.other));
  }
}

/** By function, whether its name or object has the text; `/text/` is a regular expression. */
export function findMatches(profile: Profile, text: string): Uint8Array | undefined {
  if (!text) return undefined;
  let test = (name: string) => name.toLowerCase().includes(text.toLowerCase());
  try {
    const pattern = /^\/.+\/$/.test(text) ? new RegExp(text.slice(1, -1)) : undefined;
    if (pattern) test = (name) => pattern.test(name);
  } catch {
    /* It is not all typed yet, so it is taken as it stands. */
  }
  return Uint8Array.from(profile.index.functions, (fn) => Number(test(fn.name) || test(fn.object)));
}
