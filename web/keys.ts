/* The keys that work anywhere. views/dialogs.ts lists them for the reader. */

import type { App } from "./app";
import { dispatchKey } from "./ui/dom";
import { showHelp } from "./views/dialogs";
import { listOrders, listTabs, toggleSpan } from "./views/toolbar";

function after<Value>(values: readonly Value[], value: Value): Value {
  return values[(values.indexOf(value) + 1) % values.length];
}

function stepOut(app: App): void {
  const { search, zoom, range } = app.state;
  if (search) app.update({ search: "" });
  else if (zoom.length) app.update({ zoom: [] });
  else if (range) app.update({ range: undefined });
  else app.update({ span: undefined, threads: [], cpus: [] });
}

export function focusPane(area: string): void {
  document.querySelector<HTMLElement>(`${area} .pane`)?.focus();
}

export function listenForKeys(app: App, search: HTMLInputElement): void {
  const metrics = app.profile.index.metrics.map(({ name }) => name);
  const actions: Record<string, () => void> = {
    "/": () => search.select(),
    "?": showHelp,
    d: () => app.update({ theme: app.isDark ? "light" : "dark" }, "replace"),
    m: () => app.update({ metric: after(metrics, app.selection.metric.name) }),
    o: () =>
      app.update({
        order: after(
          listOrders(app).map(([order]) => order),
          app.state.order,
        ),
        zoom: [],
      }),
    t: () => focusPane(".timeline"),
    z: () => toggleSpan(app),
    Escape: () => stepOut(app),
  };
  listTabs(app).forEach(([view], i) => {
    actions[i + 1] = () => {
      app.update({ view });
      focusPane("main");
    };
  });
  const whileSearching = {
    Enter: () => focusPane("main"),
    Escape: () => {
      app.update({ search: "" });
      focusPane("main");
    },
  };
  addEventListener("keydown", (event) => {
    if (event.target === search) dispatchKey(event, whileSearching);
    else if (!document.querySelector("dialog[open]")) dispatchKey(event, actions);
  });
}
