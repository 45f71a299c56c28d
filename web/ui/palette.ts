/* The colours that canvases use. The hue is the object's, and inlined frames are paler. */

import type { FunctionEntry, Verdict } from "../data/format";
import type { Profile } from "../data/profile";

/** Orange is kept for the kernel, and green for generated code. */
const OBJECT_HUES = [212, 268, 178, 335, 50, 236, 302, 195, 2];
const RANKING_SAMPLES = 10000;
const KERNEL_HUE = 26;
const JIT_HUE = 115;
const SLOWER_HUE = 4;
const FASTER_HUE = 212;

function groupOf(fn: FunctionEntry): string {
  return { user: fn.object, kernel: "kernel", jit: "JIT", unknown: "unknown" }[fn.kind];
}

export class Palette {
  readonly text;
  readonly faint;
  readonly rule;
  readonly muted;
  /** In the order of ACTIVITIES. */
  readonly activities;
  private readonly hues = new Map([
    ["kernel", KERNEL_HUE],
    ["JIT", JIT_HUE],
  ]);
  private readonly known: (string | undefined)[];

  constructor(
    private readonly profile: Profile,
    private readonly isDark: boolean,
  ) {
    this.text = isDark ? "#eef1f6" : "#161b24";
    this.faint = isDark ? "#939cab" : "#626c7c";
    this.rule = isDark ? "#262c36" : "#e6e9ef";
    this.muted = isDark ? "#2a303b" : "#e9ecf1";
    this.activities = isDark
      ? ["#5b9cf5", "#e8a33d", "#39414f"]
      : ["#3479e0", "#f0a32f", "#d8dde6"];
    const { functions } = profile.index;
    this.known = functions.map(() => undefined);
    const weights = new Map<string, number>();
    const counts = new Uint32Array(functions.length);
    const { stack } = profile.samples;
    const stride = Math.ceil(stack.length / RANKING_SAMPLES);
    for (let i = 0; i < stack.length; i += stride) counts[profile.stacks.self[stack[i]]]++;
    functions.forEach((fn, id) => {
      if (fn.kind === "user") weights.set(fn.object, (weights.get(fn.object) ?? 0) + counts[id]);
    });
    [...weights]
      .sort((a, b) => b[1] - a[1])
      .forEach(([object], rank) => this.hues.set(object, OBJECT_HUES[rank % OBJECT_HUES.length]));
  }

  /** `strength` runs from 0, next to the background, to 1. */
  shade(hue: number | undefined, strength: number): string {
    const lightness = this.isDark ? 17 + 27 * strength : 96 - 27 * strength;
    return `hsl(${hue ?? 220} ${hue === undefined ? 8 : this.isDark ? 40 : 68}% ${lightness}%)`;
  }

  group(fn: number): string {
    return groupOf(this.profile.index.functions[fn]);
  }

  ofGroup(group: string): string {
    return this.shade(this.hues.get(group), 0.75);
  }

  ofFunction(id: number): string {
    const fn = this.profile.index.functions[id];
    const strength = (fn.inlined ? 0.22 : 0.58) + ((id * 7) % 5) * 0.045;
    return (this.known[id] ??= this.shade(this.hues.get(groupOf(fn)), strength));
  }

  ofVerdict(verdict: "slower" | "faster"): string {
    return this.shade(verdict === "slower" ? SLOWER_HUE : FASTER_HUE, 1.15);
  }

  /** A change is only tinted, unless the statistics say that it is real. */
  ofChange(before: number, after: number, verdict?: Verdict): string {
    const size = Math.abs(after - before) / Math.max(before, after);
    if (verdict?.verdict === (after > before ? "slower" : "faster"))
      return this.ofVerdict(after > before ? "slower" : "faster");
    if (size < 0.05) return this.muted;
    return this.shade(after > before ? SLOWER_HUE : FASTER_HUE, 0.12 + 0.3 * size);
  }
}
