/* What every view is given: the profile, the state, and what follows from the two. */

import type { Profile } from "./data/profile";
import { Activity } from "./query/activity";
import { findMatches, Selection } from "./query/selection";
import { formatState, parseState, type State } from "./state";
import { Palette } from "./ui/palette";

export interface View {
  readonly element: HTMLElement;
  render(): void;
}

/** Keeps the last result for as long as the key reads the same. */
export function remembered<Value>(): (key: unknown, make: () => Value) => Value {
  let last: { key: string; value: Value } | undefined;
  return (key, make) => {
    const text = JSON.stringify(key);
    if (last?.key !== text) last = { key: text, value: make() };
    return last.value;
  };
}

export class App {
  state: State;
  readonly activity: Activity;
  private readonly lastSelection = remembered<Selection>();
  private readonly lastMatches = remembered<Uint8Array | undefined>();
  private readonly lastPalette = remembered<Palette>();

  constructor(
    readonly profile: Profile,
    private readonly render: () => void,
  ) {
    this.state = parseState(location.hash);
    this.activity = new Activity(profile);
    const darkness = matchMedia("(prefers-color-scheme: dark)");
    darkness.addEventListener("change", render);
    addEventListener("resize", render);
    addEventListener("popstate", () => {
      this.state = parseState(location.hash);
      render();
    });
  }

  /** With "replace", Back passes over the state that is left. */
  update(change: Partial<State>, step: "push" | "replace" = "push"): void {
    this.note(change, step);
    this.render();
  }

  /** For a change that the view shows already. */
  note(change: Partial<State>, step: "push" | "replace" = "replace"): void {
    const before = formatState(this.state);
    this.state = { ...this.state, ...change };
    const fragment = formatState(this.state);
    if (fragment === before) return;
    if (step === "push") history.pushState(null, "", fragment);
    else history.replaceState(null, "", fragment);
  }

  /** The profile must have a metric. */
  get selection(): Selection {
    const { profile } = this;
    const { range, threads, cpus, side } = this.state;
    const metric =
      profile.metric(this.state.metric) ??
      profile.metric(profile.index.firstMetric) ??
      profile.index.metrics[0];
    const filter = profile.isComparison ? parseState("") : { range, threads, cpus };
    return this.lastSelection(
      [metric.name, range, threads, cpus, side],
      () => new Selection(profile, metric, filter, side === "old"),
    );
  }

  get matches(): Uint8Array | undefined {
    const { search } = this.state;
    return this.lastMatches(search, () => findMatches(this.profile, search));
  }

  get isDark(): boolean {
    const { theme } = this.state;
    return theme === "auto" ? matchMedia("(prefers-color-scheme: dark)").matches : theme === "dark";
  }

  get palette(): Palette {
    return this.lastPalette(this.isDark, () => new Palette(this.profile, this.isDark));
  }

  /** The function that was chosen, or else the one with most self cost. */
  get subject(): number {
    const { fn } = this.state;
    const { self } = this.selection.costs;
    if (fn !== undefined && fn < self.length) return fn;
    return self.reduce((best, cost, id) => (cost > self[best] ? id : best), 0);
  }
}
