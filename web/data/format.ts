/* What src/views/html writes: this index, and columns of numbers that data/profile.ts names.
 * All text comes from a recording, and must only ever be shown as text. Times are in ns. */

export type Unit = "count" | "ns" | "bytes" | "percent" | "bytes/s" | "count/s";

export interface FunctionEntry {
  name: string;
  object: string;
  kind: "user" | "kernel" | "jit" | "unknown";
  inlined: boolean;
}

export interface Thread {
  pid: number;
  tid: number;
  name: string;
  process: string;
}

/** A sample of `event` weighs its period times `factor`, or 1 if the factor is 0. */
export interface Term {
  event: number;
  factor: number;
}

export interface Verdict {
  fn: number;
  verdict: "slower" | "faster" | "cannot tell";
  text: string;
}

export interface Metric {
  name: string;
  description: string;
  unit: Unit;
  terms: Term[];
  /** What shares are of, if not of the selection. */
  whole?: number;
  comparison?: { oldTerms: Term[]; verdicts: Verdict[]; lines: string[] };
}

export interface Counter {
  name: string;
  unit: Unit;
  /** 0 for the machine. */
  pid: number;
  times: number[];
  /** Each holds until the next. */
  values: number[];
}

/** Slot 0 bears no cost. */
export type CodeRow = [
  kind: "instruction" | "line" | "heading" | "gap",
  slot: number,
  depth: number,
  label: string,
  text: string,
];

export interface Listing {
  fn: number;
  notices: string[];
  source: CodeRow[];
  mixed: CodeRow[];
}

export interface Section {
  name: string;
  caption: string;
  columns: { heading: string; kind: "number" | "name"; cells: string[] }[];
}

export interface Index {
  version: string;
  command: string;
  lens: string;
  labels: string[];
  machine: string[];
  health: string[];
  notices: string[];
  functions: FunctionEntry[];
  metrics: Metric[];
  /* A comparison has none of these. */
  firstMetric?: string;
  duration?: number;
  threads?: Thread[];
  counters?: Counter[];
  markTexts?: string[];
  findings?: { text: string; metric: string; fn?: number }[];
  sections?: Section[];
  listings?: Listing[];
  /* And only it has these. */
  oldRuns?: string[];
  newRuns?: string[];
}
