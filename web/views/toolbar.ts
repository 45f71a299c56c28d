/* The tabs, the switches that go with each, the filters in force and the search. */

import type { App, View } from "../app";
import { matchedCost } from "../query/costs";
import type { State } from "../state";
import { button, choice, element, fill, titled } from "../ui/dom";
import { amount, moment, percent } from "../ui/text";

const TABS = [
  ["flame", "Flame graph"],
  ["functions", "Functions"],
  ["tree", "Call tree"],
  ["calls", "Callers and callees"],
  ["code", "Code"],
] as const;
const ORDERS = [
  ["top-down", "Top-down"],
  ["bottom-up", "Bottom-up"],
  ["time", "In time"],
] as const;
const CODES = [
  ["source", "Source"],
  ["assembly", "Assembly"],
  ["both", "Both"],
] as const;
const SIDES = [
  ["old", "Old"],
  ["new", "New"],
] as const;

export function listTabs(app: App) {
  return TABS.filter(([view]) => view !== "code" || !app.profile.isComparison);
}

export function listOrders(app: App) {
  return ORDERS.slice(0, app.state.view === "flame" && !app.profile.isComparison ? 3 : 2);
}

export function toggleSpan(app: App): void {
  const { range, span } = app.state;
  app.update({ span: String(range) === String(span) ? undefined : range });
}

export class Toolbar implements View {
  readonly search = element("input");
  private readonly metrics = element("select");
  private readonly matched = element("output");
  private readonly filters = element("div", "filters");
  private readonly tabs;
  private readonly orders;
  private readonly codes;
  private readonly sides;
  readonly element: HTMLElement;

  constructor(private readonly app: App) {
    const { search, metrics } = this;
    this.tabs = choice("tabs", listTabs(app), (view) => app.update({ view }));
    this.orders = choice("switch", ORDERS, (order) => app.update({ order, zoom: [] }));
    this.codes = choice("switch", CODES, (code) => app.update({ code }));
    this.sides = choice("switch", SIDES, (side) => app.update({ side }));
    for (const { name, description } of app.profile.index.metrics)
      metrics.append(titled(new Option(name, name), description));
    metrics.setAttribute("aria-label", "Metric");
    metrics.addEventListener("change", () => app.update({ metric: metrics.value }));
    search.type = "search";
    search.placeholder = "Search  /";
    search.setAttribute("aria-label", "Search");
    search.addEventListener("input", () =>
      app.update({ search: search.value }, app.state.search ? "replace" : "push"),
    );
    const switches = [this.orders, this.codes, this.sides].map((one) => one.element);
    const tools = element("div", "tools", this.matched, search, metrics);
    this.element = element(
      "nav",
      "",
      element("div", "bar", this.tabs.element, ...switches, tools),
      this.filters,
    );
  }

  render(): void {
    const { state, selection, matches, profile } = this.app;
    const orders = listOrders(this.app);
    this.tabs.show(state.view);
    this.orders.show(orders.some(([order]) => order === state.order) ? state.order : "top-down");
    this.orders.element.hidden = state.view !== "flame" && state.view !== "tree";
    this.orders.element.lastElementChild?.toggleAttribute("hidden", orders.length < ORDERS.length);
    this.codes.show(state.code);
    this.codes.element.hidden = state.view !== "code";
    this.sides.show(state.side);
    this.sides.element.hidden = !profile.isComparison || state.view === "functions";
    this.metrics.value = selection.metric.name;
    this.metrics.title = selection.metric.description;
    if (this.search.value !== state.search) this.search.value = state.search;
    fill(
      this.matched,
      matches &&
        `${percent(selection.share(matchedCost(profile, selection.costs, matches)))} matched`,
    );
    this.showFilters();
  }

  private showFilters(): void {
    const { app } = this;
    const { range, span, threads, cpus, zoom, view } = app.state;
    const chip = (text: string, drop: Partial<State>) =>
      titled(
        button("chip", () => app.update(drop), text, " ×"),
        "Drop this",
      );
    const step = range ? (range[1] - range[0]) / 100 : 1;
    const thread = threads.length === 1 ? app.profile.index.threads?.at(threads[0]) : undefined;
    const canZoom = range !== undefined && String(range) !== String(span);
    fill(
      this.filters,
      range && chip(`${moment(range[0], step)} to ${moment(range[1], step)}`, { range: undefined }),
      threads.length > 0 &&
        chip(thread ? `${thread.name} (${thread.tid})` : `${threads.length} threads`, {
          threads: [],
        }),
      cpus.length > 0 && chip(`CPU ${cpus.join(", ")}`, { cpus: [] }),
      span && chip(`timeline zoomed to ${amount(span[1] - span[0], "ns")}`, { span: undefined }),
      zoom.length > 0 && view === "flame" && chip("flame graph zoomed", { zoom: [] }),
      canZoom && button("link", () => toggleSpan(app), "Zoom the timeline to this range"),
    );
    const { costs, metric } = app.selection;
    this.filters.prepend(
      element(
        "span",
        "sum",
        element("b", "", amount(costs.sum, metric.unit)),
        ` of ${metric.name}`,
      ),
    );
  }
}
