/* The flame graph, with its roots at the top. */

import type { App, View } from "../app";
import { NO_FUNCTION } from "../query/branches";
import { FONT, Surface, Tooltip } from "../ui/canvas";
import { functionName } from "../ui/cells";
import { type Content, dispatchKey, element, fill, swatch } from "../ui/dom";
import { amount, change, functionLabel, percent } from "../ui/text";
import { type Box, layOutBranch, layOutInTime } from "./flame_layout";

const ROW = 19;
const LEGEND_GROUPS = 6;

export class FlameView implements View {
  private readonly surface = new Surface();
  private readonly content = element("div", "", this.surface.canvas);
  private readonly pane = element("div", "pane", this.content);
  private readonly tooltip = new Tooltip(this.pane);
  private readonly status = element("div", "status");
  private readonly legend = element("div", "legend");
  readonly element = element(
    "div",
    "flame",
    this.pane,
    element("footer", "", this.status, this.legend),
    this.tooltip.element,
  );
  private boxes: Box[] = [];
  private cursor: Box | undefined;
  private zoomDepth = 0;

  constructor(private readonly app: App) {
    const { canvas } = this.surface;
    this.pane.tabIndex = 0;
    this.pane.setAttribute("aria-label", "Flame graph");
    this.status.setAttribute("aria-live", "polite");
    this.pane.addEventListener("scroll", () => this.draw());
    this.pane.addEventListener("keydown", (event) => this.press(event));
    canvas.addEventListener("click", (event) => this.zoomTo(this.boxAt(event)));
    canvas.addEventListener("pointermove", (event) => {
      const box = this.boxAt(event);
      canvas.style.cursor = box ? "pointer" : "";
      if (box) this.tooltip.show(event, ...this.describe(box));
      else this.tooltip.hide();
    });
  }

  render(): void {
    const { state, selection, profile } = this.app;
    const width = Math.max(1, this.content.clientWidth);
    const isInTime = state.order === "time" && !profile.isComparison;
    const top = isInTime
      ? undefined
      : selection.root(state.order === "bottom-up").follow(state.zoom);
    this.boxes = top ? layOutBranch(top, width) : layOutInTime(this.app, width);
    this.zoomDepth = top?.path.length ?? 0;
    this.content.style.height = `${ROW * this.boxes.reduce((rows, box) => Math.max(rows, box.row + 1), 0)}px`;
    this.tooltip.hide();
    this.showLegend();
    this.moveTo(this.boxes.at(0));
  }

  private boxAt(event: MouseEvent): Box | undefined {
    const row = Math.floor((event.offsetY + this.pane.scrollTop) / ROW);
    return this.boxes.find(
      (box) => box.row === row && box.left <= event.offsetX && event.offsetX < box.right,
    );
  }

  private zoomTo(box: Box | undefined): void {
    if (!box) return;
    const fn = box.fn === NO_FUNCTION ? undefined : box.fn;
    this.app.update(box.branch ? { fn, zoom: box.branch.path } : { fn, range: box.range });
  }

  private moveTo(box: Box | undefined): void {
    const { pane } = this;
    this.cursor = box;
    fill(this.status, ...(box ? this.describe(box) : []));
    const top = ROW * (box?.row ?? 0);
    pane.scrollTop = Math.max(
      top + 4 * ROW - pane.clientHeight,
      Math.min(pane.scrollTop, top - ROW),
    );
    this.draw();
  }

  private press(event: KeyboardEvent): void {
    const at = this.cursor;
    if (!at) return;
    const go = (rows: number, fits: (box: Box) => boolean, rank: (box: Box) => number) => () => {
      const found = this.boxes.filter(
        (box) => box.row === at.row + rows && box !== at && fits(box),
      );
      const next = found.sort((a, b) => rank(a) - rank(b)).at(0) ?? at;
      if (next.fn !== NO_FUNCTION) this.app.note({ fn: next.fn });
      this.moveTo(next);
    };
    const overlaps = (box: Box) =>
      Math.min(box.right, at.right) - Math.max(box.left, at.left) > 0.01;
    dispatchKey(event, {
      ArrowDown: go(1, overlaps, (box) => box.left - box.right),
      ArrowUp: go(-1, overlaps, (box) => box.left),
      ArrowLeft: go(
        0,
        (box) => box.left < at.left,
        (box) => -box.left,
      ),
      ArrowRight: go(
        0,
        (box) => box.left > at.left,
        (box) => box.left,
      ),
      Enter: () => this.zoomTo(at),
    });
  }

  private sides(box: Box): [before: number, after: number] {
    const other = box.branch?.other ?? 0;
    return this.app.state.side === "old" ? [box.cost, other] : [other, box.cost];
  }

  private describe(box: Box): Content[] {
    const { selection, profile } = this.app;
    const { unit } = selection.metric;
    const [before, after] = this.sides(box);
    const cost = selection.sides
      ? `${amount(before, unit)} → ${amount(after, unit)}, ${change(before, after)}`
      : `${box.branch ? "" : "about "}${amount(box.cost, unit)}, ${percent(selection.share(box.cost))}`;
    const isFunction = box.fn !== NO_FUNCTION;
    return [
      isFunction ? functionName(this.app, box.fn) : element("span", "function", box.title ?? "all"),
      element("b", "", cost),
      isFunction && element("span", "faint", profile.index.functions[box.fn].object),
      selection.verdicts.has(box.fn) && element("span", "", selection.verdicts.get(box.fn)?.text),
    ];
  }

  private showLegend(): void {
    const { palette, selection, profile } = this.app;
    const weights = new Map<string, number>();
    const boxes = this.boxes.filter((box) => box.fn !== NO_FUNCTION);
    for (const { fn, cost } of boxes)
      weights.set(palette.group(fn), (weights.get(palette.group(fn)) ?? 0) + cost);
    const groups = [...weights].sort((a, b) => b[1] - a[1]).slice(0, LEGEND_GROUPS);
    const entries = selection.sides
      ? [
          ["slower", palette.ofVerdict("slower")],
          ["faster", palette.ofVerdict("faster")],
          ["more, no verdict", palette.ofChange(1, 2)],
          ["less, no verdict", palette.ofChange(2, 1)],
        ]
      : groups.map(([group]) => [group, palette.ofGroup(group)]);
    fill(
      this.legend,
      ...entries.map(([name, colour]) => element("span", "", swatch(colour), name)),
      boxes.some(({ fn }) => profile.index.functions[fn].inlined) && element("em", "", "inlined"),
    );
  }

  private colourer(): (box: Box) => string {
    const { palette, matches, selection } = this.app;
    return (box) => {
      if (box.fn === NO_FUNCTION || (matches && !matches[box.fn])) return palette.muted;
      if (selection.sides)
        return palette.ofChange(...this.sides(box), selection.verdicts.get(box.fn));
      return matches ? palette.shade(318, 1) : palette.ofFunction(box.fn);
    };
  }

  private draw(): void {
    const { pane, surface, cursor } = this;
    const { palette, profile, selection } = this.app;
    const top = pane.scrollTop;
    const height = Math.min(pane.clientHeight, this.content.offsetHeight);
    const context = surface.begin(this.content.clientWidth, height, top);
    const { text } = palette;
    const colourOf = this.colourer();
    for (const box of this.boxes) {
      const y = ROW * box.row;
      if (y + ROW < top || y > top + height) continue;
      const width = box.right - box.left;
      context.globalAlpha = box.row < this.zoomDepth ? 0.55 : 1;
      context.fillStyle = colourOf(box);
      context.fillRect(box.left, y, width > 3 ? width - 1 : width, ROW - 1);
      if (width < 24) continue;
      const fn = box.fn === NO_FUNCTION ? undefined : profile.index.functions[box.fn];
      const whole = `${box.title ?? "all"} · ${amount(box.cost, selection.metric.unit)}`;
      context.font = fn?.inlined ? `italic ${FONT}` : FONT;
      context.fillStyle = text;
      surface.label(fn ? functionLabel(fn) : whole, box.left + 5, y + ROW / 2, width - 9);
    }
    if (!cursor || cursor.fn === NO_FUNCTION) return;
    context.globalAlpha = 1;
    context.strokeStyle = text;
    context.lineWidth = 1.5;
    context.strokeRect(
      cursor.left + 0.75,
      ROW * cursor.row + 0.75,
      cursor.right - cursor.left - 2,
      ROW - 2.5,
    );
  }
}
