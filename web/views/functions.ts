/* The sortable table of functions. In a comparison it has the verdicts. */

import type { App, View } from "../app";
import { largest } from "../data/profile";
import { activeRow, costCell, functionCells, moreRow, refill, rowPane, table } from "../ui/cells";
import { button, element, emptyNote, titled } from "../ui/dom";
import { amount, change } from "../ui/text";

const ROWS_AT_ONCE = 100;

interface Column {
  name: string;
  heading: string;
  style: string;
  /** Numbers sort downwards, and text upwards. */
  key(fn: number): number | string;
  cell?(fn: number): HTMLElement;
}

function costColumns(app: App): Column[] {
  const { costs } = app.selection;
  return (["self", "total"] as const).map((part) => ({
    name: part,
    heading: part === "self" ? "Self" : "Total",
    style: "cost",
    key: (fn) => costs[part][fn],
    cell: (fn) => costCell(app, costs[part][fn]),
  }));
}

function comparisonColumns(app: App, before: Float64Array, after: Float64Array): Column[] {
  const { verdicts, metric } = app.selection;
  const side = (name: string, heading: string, costs: Float64Array): Column => ({
    name,
    heading,
    style: "number",
    key: (fn) => costs[fn],
    cell: (fn) => element("td", "number", amount(costs[fn], metric.unit)),
  });
  const isSure = (fn: number) => (verdicts.get(fn)?.verdict ?? "cannot tell") !== "cannot tell";
  const beyondAny = largest(before) + largest(after);
  const verdictCell = (fn: number) => {
    const { verdict, text } = verdicts.get(fn) ?? { verdict: "", text: "" };
    const badge = element("span", isSure(fn) ? `badge ${verdict}` : "faint", verdict);
    return titled(element("td", "verdict", badge), text);
  };
  return [
    {
      name: "verdict",
      heading: "Verdict",
      style: "verdict",
      key: (fn) => Math.abs(after[fn] - before[fn]) + (isSure(fn) ? beyondAny : 0),
      cell: verdictCell,
    },
    side("old", "Old self", before),
    side("new", "New self", after),
    {
      name: "change",
      heading: "Change",
      style: "number",
      key: (fn) => after[fn] - before[fn],
      cell: (fn) => element("td", "number", change(before[fn], after[fn])),
    },
  ];
}

function listColumns(app: App): Column[] {
  const { sides } = app.selection;
  const { functions } = app.profile.index;
  return [
    ...(sides ? comparisonColumns(app, sides.old.self, sides.new.self) : costColumns(app)),
    { name: "function", heading: "Function", style: "wide", key: (fn) => functions[fn].name },
    { name: "object", heading: "Object", style: "object", key: (fn) => functions[fn].object },
  ];
}

export class FunctionsView implements View {
  readonly element = rowPane("functions");
  private limit = ROWS_AT_ONCE;

  constructor(private readonly app: App) {}

  render(): void {
    const { app } = this;
    const columns = listColumns(app);
    const isReversed = app.state.sort.startsWith("-");
    const sorter =
      columns.find(({ name }) => name === app.state.sort.replace("-", "")) ?? columns[0];
    const functions = this.listFunctions(sorter);
    if (isReversed) functions.reverse();
    const rows = functions
      .slice(0, this.limit)
      .map((fn) =>
        activeRow(
          () => app.update({ fn, view: "calls" }),
          ...columns.map((column) => column.cell?.(fn)),
          ...functionCells(app, fn),
        ),
      );
    const showMore = () => {
      this.limit *= 4;
      this.render();
    };
    if (functions.length > this.limit)
      rows.push(moreRow(functions.length - this.limit, columns.length, showMore));
    const headings = columns.map((column) => {
      const sort = column === sorter && !isReversed ? `-${column.name}` : column.name;
      const cell = element(
        "th",
        column.style,
        button("", () => app.update({ sort }), column.heading),
      );
      const descends = (typeof column.key(0) === "number") !== isReversed;
      if (column === sorter) cell.setAttribute("aria-sort", descends ? "descending" : "ascending");
      return cell;
    });
    refill(
      this.element,
      rows.length ? table(headings, rows) : emptyNote("No function matches", "Change the search."),
    );
  }

  private listFunctions(sorter: Column): number[] {
    const { matches } = this.app;
    const { costs, other } = this.app.selection;
    const keys = Array.from(costs.total, (_, fn) => sorter.key(fn));
    const compare = (a: number, b: number) => {
      if (keys[a] === keys[b]) return costs.total[b] - costs.total[a];
      return keys[a] < keys[b] === (typeof keys[a] === "string") ? -1 : 1;
    };
    return [...keys.keys()]
      .filter((fn) => costs.self[fn] || (other ? other.self[fn] : costs.total[fn]))
      .filter((fn) => !matches || matches[fn])
      .sort(compare);
  }
}
