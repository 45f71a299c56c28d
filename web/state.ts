/* What is shown. It lives in the URL's fragment, so Back, reloading and links all work. */

import type { Filter, Range } from "./query/costs";

const CHOICES = {
  view: ["flame", "functions", "tree", "calls", "code"],
  order: ["top-down", "bottom-up", "time"],
  code: ["source", "assembly", "both"],
  side: ["new", "old"],
  theme: ["auto", "light", "dark"],
} as const;

type Choices = { [Key in keyof typeof CHOICES]: (typeof CHOICES)[Key][number] };

export interface State extends Filter, Choices {
  metric: string;
  /** The part of the recording that the timeline shows. */
  span: Range | undefined;
  /** The path of functions that the flame graph is zoomed to. */
  zoom: readonly number[];
  fn: number | undefined;
  search: string;
  /** A column of the function table, after "-" for the reverse of its usual order. */
  sort: string;
}

/** What is not valid becomes the default. */
export function parseState(fragment: string): State {
  const fields = new URLSearchParams(fragment.slice(1));
  const numbers = (key: string, most: number) =>
    (fields.get(key)?.match(/\d+/g) ?? []).map(Number).filter((number) => number <= most);
  const ids = (key: string) => numbers(key, 1 << 24);
  const range = (key: string): Range | undefined => {
    const [start, end] = numbers(key, Number.MAX_SAFE_INTEGER);
    return start < end ? [start, end] : undefined;
  };
  const choose = <Value>(key: string, values: readonly Value[]) =>
    values.find((value) => value === fields.get(key)) ?? values[0];
  return {
    view: choose("view", CHOICES.view),
    order: choose("order", CHOICES.order),
    code: choose("code", CHOICES.code),
    side: choose("side", CHOICES.side),
    theme: choose("theme", CHOICES.theme),
    metric: fields.get("metric") ?? "",
    range: range("range"),
    span: range("span"),
    threads: ids("threads"),
    cpus: ids("cpus"),
    zoom: ids("zoom"),
    fn: ids("fn").at(0),
    search: fields.get("search") ?? "",
    sort: fields.get("sort") ?? "",
  };
}

export function formatState(state: State): string {
  const text = (value: unknown) => (Array.isArray(value) ? value.join("-") : String(value ?? ""));
  const defaults = new Map(Object.entries(parseState("")));
  const fields = Object.entries(state)
    .filter(([key, value]) => text(value) !== text(defaults.get(key)))
    .map(([key, value]) => [key, text(value)]);
  return `#${new URLSearchParams(fields).toString()}`;
}
