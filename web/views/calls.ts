/* One function, between its callers and its callees. */

import type { App, View } from "../app";
import { sumCalls } from "../query/costs";
import {
  activeRow,
  costCell,
  functionCells,
  functionName,
  heading,
  refill,
  rowPane,
  table,
} from "../ui/cells";
import { button, element } from "../ui/dom";
import { amount, percent } from "../ui/text";

export class CallsView implements View {
  readonly element = rowPane("calls");

  constructor(private readonly app: App) {}

  render(): void {
    const { app } = this;
    const fn = app.subject;
    const { selection } = app;
    const { callers, callees } = sumCalls(app.profile, selection.costs, fn);
    const figure = (name: string, cost: number) =>
      element(
        "span",
        "figure",
        element("b", "", percent(selection.share(cost))),
        ` ${name}, ${amount(cost, selection.metric.unit)}`,
      );
    const hasCode = app.profile.index.listings?.some((listing) => listing.fn === fn);
    const subject = element(
      "div",
      "subject",
      element("h2", "", functionName(app, fn)),
      element("span", "faint", app.profile.index.functions[fn].object),
      figure("total", selection.costs.total[fn]),
      figure("self", selection.costs.self[fn]),
      element("span", "", selection.verdicts.get(fn)?.text),
      hasCode && button("plain", () => app.update({ view: "code", fn }), "Show its code"),
    );
    const lists = [
      this.list("callers", "Called by", callers),
      this.list("callees", "Calls", callees),
    ];
    refill(this.element, subject, element("div", "halves", ...lists));
  }

  private list(className: string, title: string, costs: Float64Array): HTMLElement {
    const { app } = this;
    const rows = [...costs.keys()]
      .filter((fn) => costs[fn] > 0)
      .sort((a, b) => costs[b] - costs[a])
      .map((fn) =>
        activeRow(() => app.update({ fn }), costCell(app, costs[fn]), ...functionCells(app, fn)),
      );
    const headings = [heading("cost", "Cost"), heading("wide", title), heading("object", "Object")];
    const none = rows.length === 0 && element("p", "note", "None in these samples.");
    return element("div", className, table(headings, rows), none);
  }
}
