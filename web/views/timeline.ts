/* The timeline. Dragging picks a range of time, and a track's label picks its threads or CPU. */

import type { App, View } from "../app";
import { ACTIVITIES } from "../query/activity";
import type { Range } from "../query/costs";
import { Surface, Tooltip } from "../ui/canvas";
import { button, dispatchKey, element, fill, swatch, titled } from "../ui/dom";
import { amount, moment } from "../ui/text";
import { type Track, Tracks } from "./tracks";

const RULER_HEIGHT = 24;
const TICK_SPACING = 90;
const LEAST_DRAG = 3;
const KEY_STEPS = 20;

export class TimelineView implements View {
  private readonly ruler = new Surface();
  private readonly surface = new Surface();
  private readonly legend = element("div", "legend");
  private readonly labels = element("div", "labels");
  private readonly shade = element("div", "range");
  private readonly plot = element("div", "plot", this.surface.canvas, this.shade);
  private readonly pane = element("div", "pane", element("div", "lanes", this.labels, this.plot));
  private readonly tooltip = new Tooltip(this.plot);
  readonly element = element(
    "section",
    "timeline",
    element("div", "lanes", this.legend, this.ruler.canvas),
    this.pane,
    this.tooltip.element,
  );
  private readonly all: Tracks;
  private tracks: Track[] = [];
  private readonly knownLabels = new Map<Track, HTMLElement>();
  private dragStart: number | undefined;

  constructor(private readonly app: App) {
    this.all = new Tracks(app);
    this.pane.tabIndex = 0;
    this.pane.setAttribute("aria-label", "Timeline");
    this.pane.addEventListener("scroll", () => this.draw());
    this.pane.addEventListener("keydown", (event) => this.press(event));
    for (const area of [this.plot, this.ruler.canvas] as HTMLElement[]) {
      area.addEventListener("pointerdown", (event) => {
        if (event.button !== 0) return;
        this.dragStart = event.clientX;
        area.setPointerCapture(event.pointerId);
      });
      area.addEventListener("pointermove", (event) => this.move(event));
      area.addEventListener("pointerup", (event) => {
        if (this.dragStart !== undefined) app.update({ range: this.dragged(event) });
        this.dragStart = undefined;
      });
    }
  }

  private get span(): Range {
    return this.app.state.span ?? [0, this.app.profile.duration];
  }

  render(): void {
    const { state, palette, profile, activity } = this.app;
    const tracks = this.all.list(state.threads);
    const labels = tracks.map((track) => this.labelOf(track));
    if (
      tracks.length !== this.tracks.length ||
      tracks.some((track, i) => track !== this.tracks[i])
    ) {
      const focused = labels.find((label) => label === document.activeElement);
      fill(this.labels, ...labels);
      focused?.focus();
    }
    this.tracks = tracks;
    tracks.forEach((track, i) => {
      if (track.picks) labels[i].setAttribute("aria-pressed", String(this.isPicked(track)));
    });
    const knowsWaits = profile.waits.length + profile.spells.start.length > 0;
    const names = knowsWaits ? ACTIVITIES : [activity.isTimed ? "running" : "samples"];
    fill(
      this.legend,
      ...names.map((name, i) => element("span", "", swatch(palette.activities[i]), name)),
    );
    this.showRange(state.range);
    this.draw();
  }

  private isPicked({ picks }: Track): boolean {
    return picks?.members.every((member) => this.app.state[picks.field].includes(member)) ?? false;
  }

  private labelOf(track: Track): HTMLElement {
    let label = this.knownLabels.get(track);
    if (label) return label;
    const content = [element("span", "name", track.name), element("span", "faint", track.detail)];
    label = track.picks
      ? button(
          track.kind,
          (event) => this.pick(track, event.ctrlKey || event.metaKey || event.shiftKey),
          ...content,
        )
      : element("div", track.kind, ...content);
    label.style.height = `${track.height}px`;
    this.knownLabels.set(track, titled(label, track.name));
    return label;
  }

  private pick(track: Track, keepsOthers: boolean): void {
    if (!track.picks) return;
    const { field, members } = track.picks;
    const others = this.app.state[field].filter((member) => !members.includes(member));
    const isDropped = this.isPicked(track) && (keepsOthers || others.length === 0);
    this.app.update({ [field]: [...(keepsOthers ? others : []), ...(isDropped ? [] : members)] });
  }

  private timeAt(clientX: number): number {
    const { left, width } = this.plot.getBoundingClientRect();
    const [start, end] = this.span;
    return Math.round(start + Math.max(0, Math.min(1, (clientX - left) / width)) * (end - start));
  }

  private dragged(event: PointerEvent): Range | undefined {
    const from = this.dragStart ?? event.clientX;
    const [start, end] = [this.timeAt(from), this.timeAt(event.clientX)].sort((a, b) => a - b);
    return Math.abs(from - event.clientX) < LEAST_DRAG || start === end ? undefined : [start, end];
  }

  private move(event: PointerEvent): void {
    const range = this.dragged(event);
    if (range) {
      this.showRange(range);
      this.tooltip.show(event, element("b", "", amount(range[1] - range[0], "ns")));
      return;
    }
    let y = event.clientY - this.plot.getBoundingClientRect().top;
    const track = this.tracks.find(({ height }) => (y -= height) < 0);
    if (!track || event.currentTarget !== this.plot) return;
    const time = this.timeAt(event.clientX);
    this.tooltip.show(
      event,
      element("span", "function", track.name),
      element("b", "", track.describe(time, y + track.height)),
      element("span", "faint", `at ${moment(time, (this.span[1] - this.span[0]) / 1000)}`),
    );
  }

  /** The arrows move the range, and with Shift its end. */
  private press(event: KeyboardEvent): void {
    const [first, last] = this.span;
    const step = Math.ceil((last - first) / KEY_STEPS);
    const { range } = this.app.state;
    const nudge = (by: number) => () => {
      const [start, end] = range ?? [first, first + step];
      const shift = range ? Math.max(-start, Math.min(by, this.app.profile.duration - end)) : 0;
      const moved: Range =
        event.shiftKey && range
          ? [start, Math.max(start + step, end + by)]
          : [start + shift, end + shift];
      this.app.update({ range: moved }, range ? "replace" : "push");
    };
    dispatchKey(event, { ArrowLeft: nudge(-step), ArrowRight: nudge(step) });
  }

  private showRange(range: Range | undefined): void {
    const [start, end] = this.span;
    this.shade.hidden = !range;
    if (!range) return;
    this.shade.style.left = `${(100 * (range[0] - start)) / (end - start)}%`;
    this.shade.style.width = `${(100 * (range[1] - range[0])) / (end - start)}%`;
  }

  private drawRuler(width: number): void {
    const [start, end] = this.span;
    const least = Math.max(1, ((end - start) * TICK_SPACING) / width);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const context = this.ruler.begin(width, RULER_HEIGHT, 0);
    context.fillStyle = this.app.palette.faint;
    for (let time = Math.ceil(start / step) * step; time < end; time += step) {
      const x = Math.round((width * (time - start)) / (end - start));
      context.fillRect(x, RULER_HEIGHT - 7, 1, 7);
      if (x + 50 < width) context.fillText(moment(time, step), x + 4, RULER_HEIGHT / 2);
    }
  }

  private draw(): void {
    const { pane, app } = this;
    const width = Math.max(1, this.plot.clientWidth);
    this.drawRuler(width);
    const context = this.surface.begin(width, pane.clientHeight, pane.scrollTop);
    let y = 0;
    for (const track of this.tracks) {
      if (y + track.height > pane.scrollTop && y < pane.scrollTop + pane.clientHeight) {
        const { picks } = track;
        const picked = picks ? app.state[picks.field] : [];
        context.save();
        context.translate(0, y);
        context.fillStyle = app.palette.rule;
        context.fillRect(0, track.height - 1, width, 1);
        if (picked.length && !picks?.members.some((member) => picked.includes(member)))
          context.globalAlpha = 0.3;
        track.draw(this.surface, this.span, width);
        context.restore();
      }
      y += track.height;
    }
  }
}
