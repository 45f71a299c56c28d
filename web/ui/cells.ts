/* The parts of a table of functions and costs. A cost's cell has its exact value in `data-cost`. */

import type { App } from "../app";
import { type Content, dispatchKey, element, swatch, titled } from "./dom";
import { amount, functionLabel, functionTags, percent } from "./text";

export function costCell(app: App, cost: number): HTMLElement {
  const { selection } = app;
  const share = selection.share(cost);
  const cell = element("td", "cost");
  cell.dataset["cost"] = String(cost);
  if (cost === 0) return cell;
  cell.append(
    element("span", "", amount(cost, selection.metric.unit)),
    element("b", "", percent(share)),
  );
  cell.style.setProperty("--share", `${Math.min(100, 100 * share)}%`);
  return cell;
}

export function functionName(app: App, id: number): HTMLElement {
  const fn = app.profile.index.functions[id];
  return element(
    "span",
    app.matches?.[id] ? "function match" : "function",
    swatch(app.palette.ofGroup(app.palette.group(id))),
    titled(element("span", "name", fn.name), functionLabel(fn)),
    ...functionTags(fn).map((tag) => element("span", "tag", tag)),
  );
}

export function functionCells(app: App, id: number, ...before: Content[]): HTMLElement[] {
  const { object } = app.profile.index.functions[id];
  return [element("td", "wide", ...before, functionName(app, id)), element("td", "object", object)];
}

export function heading(className: string, text: string): HTMLElement {
  return element("th", className, text);
}

/** A row that a click or Enter acts on. */
export function activeRow(act: () => void, ...cells: Content[]): HTMLElement {
  const row = element("tr", "active", ...cells);
  row.tabIndex = -1;
  row.addEventListener("click", act);
  row.addEventListener("keydown", (event) => dispatchKey(event, { Enter: act }));
  return row;
}

export function table(headings: Content[], rows: readonly HTMLElement[]): HTMLElement {
  const body = element("tbody");
  for (const row of rows) body.append(row);
  return element("table", "", element("thead", "", element("tr", "", ...headings)), body);
}

/** A scrolling area in which the arrow keys move among active rows. */
export function rowPane(className: string): HTMLElement {
  const pane = element("div", `pane ${className}`);
  pane.tabIndex = 0;
  const move = (step: number) => () => {
    const rows = Array.from(pane.querySelectorAll<HTMLElement>("tr.active"));
    const at = rows.findIndex((row) => row === document.activeElement);
    rows.at(Math.max(0, Math.min(rows.length - 1, at + step)))?.focus();
  };
  const actions = { ArrowDown: move(1), ArrowUp: move(-1), PageDown: move(20), PageUp: move(-20) };
  pane.addEventListener("keydown", (event) => dispatchKey(event, actions));
  return pane;
}

/** Replaces what a pane shows, without letting the keyboard's focus fall out of it. */
export function refill(pane: HTMLElement, ...content: Node[]): void {
  const hadFocus = pane.contains(document.activeElement);
  pane.replaceChildren(...content);
  if (hadFocus) pane.focus();
}

export function moreRow(count: number, columns: number, show: () => void): HTMLElement {
  const cell = element("td", "more", `${amount(count, "count")} more…`);
  cell.colSpan = columns;
  return activeRow(show, cell);
}
