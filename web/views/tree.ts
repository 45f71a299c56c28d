/* The call tree as a table. It opens along the hottest path. */

import type { App, View } from "../app";
import type { Branch } from "../query/branches";
import {
  activeRow,
  costCell,
  functionCells,
  heading,
  moreRow,
  refill,
  rowPane,
  table,
} from "../ui/cells";
import { dispatchKey, element } from "../ui/dom";

const CHILDREN_AT_ONCE = 100;
const OPEN_SHARE = 0.2;
const OPEN_DEPTH = 60;

/** A branch and its key, which is its path and so outlasts a change of filter. */
type Place = readonly [branch: Branch, key: string, depth: number];

export class TreeView implements View {
  readonly element = rowPane("tree");
  private readonly toggled = new Map<string, boolean>();
  private readonly unlimited = new Set<string>();
  private rows = new Map<string, HTMLElement>();

  constructor(private readonly app: App) {}

  render(): void {
    const isBottomUp = this.app.state.order === "bottom-up";
    this.rows = new Map();
    this.addChildren([this.app.selection.root(isBottomUp), isBottomUp ? "up" : "down", 0]);
    const headings = [
      heading("cost", "Total"),
      heading("cost", isBottomUp ? "Stacks that begin here" : "Not in callees"),
      heading("wide", isBottomUp ? "Function, then its callers" : "Function, then its callees"),
      heading("object", "Object"),
    ];
    refill(this.element, table(headings, [...this.rows.values()]));
  }

  private addChildren([branch, key, depth]: Place): void {
    const { children } = branch;
    const shown = this.unlimited.has(key) ? children : children.slice(0, CHILDREN_AT_ONCE);
    for (const child of shown) this.addRow([child, `${key}/${child.fn}`, depth + 1], key);
    const showAll = () => {
      this.unlimited.add(key);
      this.render();
    };
    if (shown.length < children.length)
      this.rows.set(`${key}/more`, moreRow(children.length - shown.length, 4, showAll));
  }

  private addRow(place: Place, parentKey: string): void {
    const { app } = this;
    const [branch, key, depth] = place;
    const isHot = branch.total >= OPEN_SHARE * app.selection.costs.sum && depth < OPEN_DEPTH;
    const hasChildren = branch.children.length > 0;
    const isOpen = hasChildren && (this.toggled.get(key) ?? isHot);
    const setOpen = (open: boolean) => {
      this.toggled.set(key, open);
      app.update({ fn: branch.fn }, "replace");
      this.rows.get(key)?.focus();
    };
    const twisty = element("span", "twisty", hasChildren && (isOpen ? "▾" : "▸"));
    twisty.style.marginLeft = `${12 * (depth - 1)}px`;
    const row = activeRow(
      () => setOpen(!isOpen),
      costCell(app, branch.total),
      costCell(app, branch.own),
      ...functionCells(app, branch.fn, twisty),
    );
    row.setAttribute("aria-level", String(depth));
    if (hasChildren) row.setAttribute("aria-expanded", String(isOpen));
    row.addEventListener("keydown", (event) =>
      dispatchKey(event, {
        ArrowRight: () => setOpen(true),
        ArrowLeft: () => (isOpen ? setOpen(false) : this.rows.get(parentKey)?.focus()),
      }),
    );
    this.rows.set(key, row);
    if (isOpen) this.addChildren(place);
  }
}
