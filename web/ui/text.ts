/* Amounts and names for people to read. Amounts read as in src/query/amount.c. */

import type { FunctionEntry, Unit } from "../data/format";

const SUFFIXES = { ns: ["ns", "µs", "ms", "s"], bytes: ["B", "kB", "MB", "GB", "TB"] };

export function amount(value: number, unit: Unit): string {
  if (unit === "percent") return `${value.toFixed(0)}%`;
  if (unit === "bytes/s") return `${amount(value, "bytes")}/s`;
  if (unit === "count/s") return `${amount(value, "count")}/s`;
  if (unit === "count" || value === 0)
    return String(Number(value.toFixed(Math.abs(value) < 100 ? 2 : 0))).replace(
      /\B(?=(\d{3})+$)/g,
      ",",
    );
  let step = 0;
  let scaled = value;
  for (; scaled >= 999.5 && step + 1 < SUFFIXES[unit].length; step++) scaled /= 1000;
  const decimals = step === 0 ? 0 : Number(scaled < 99.95) + Number(scaled < 9.995);
  return `${scaled.toFixed(decimals)} ${SUFFIXES[unit][step]}`;
}

export function percent(share: number): string {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

export function change(before: number, after: number): string {
  if (before === 0 || after === 0) return before === after ? "" : after ? "new" : "gone";
  return `${after < before ? "−" : "+"}${percent(Math.abs(after / before - 1))}`;
}

/** A moment, with enough digits to tell it from one that is `step` away. */
export function moment(time: number, step: number): string {
  const decimals = Math.min(9, Math.max(0, Math.ceil(9 - Math.log10(step) - 1e-9)));
  return `${(time / 1e9).toFixed(decimals)} s`;
}

/** A name that says nothing by itself gets its object. */
export function functionLabel(fn: FunctionEntry): string {
  const isBare = fn.name === "[unknown]" || fn.name.startsWith("<static>@");
  return isBare && fn.object !== "[unknown]" ? `${fn.name} (${fn.object})` : fn.name;
}

export function functionTags(fn: FunctionEntry): string[] {
  const kinds = { user: [], unknown: [], kernel: ["kernel"], jit: ["JIT"] };
  return [...kinds[fn.kind], ...(fn.inlined ? ["inlined"] : [])];
}
