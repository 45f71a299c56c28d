/* Puts the page together. `data-renders` on the body counts how often it has been drawn. */

import { App, type View } from "./app";
import { loadProfile, type Profile } from "./data/profile";
import { focusPane, listenForKeys } from "./keys";
import { element, emptyNote, fill } from "./ui/dom";
import { CallsView } from "./views/calls";
import { CodeView } from "./views/code";
import { FlameView } from "./views/flame";
import { FunctionsView } from "./views/functions";
import { OverviewView } from "./views/overview";
import { TimelineView } from "./views/timeline";
import { Toolbar } from "./views/toolbar";
import { TreeView } from "./views/tree";

function explainEmptiness(app: App): HTMLElement {
  const { lens } = app.profile.index;
  if (app.profile.samples.stack.length > 0)
    return emptyNote(
      `No ${app.selection.metric.name} in this selection`,
      "Widen the range, pick other tracks, or choose another metric. Esc drops a filter.",
    );
  return lens
    ? emptyNote("No sample passed the filter", `This page was written with: ${lens}.`)
    : emptyNote(
        "This recording has no samples",
        "Record a longer run, sample more often with -F, or add --off-cpu if the program waits.",
      );
}

/** The toolbar and the view that it chooses. */
function mainParts(app: App): View[] {
  const toolbar = new Toolbar(app);
  const views = {
    flame: new FlameView(app),
    functions: new FunctionsView(app),
    tree: new TreeView(app),
    calls: new CallsView(app),
    code: new CodeView(app),
  };
  const main = element("main");
  const render = () => {
    const view = views[app.state.view];
    const { costs, other } = app.selection;
    const hasCosts = costs.sum > 0 || (view === views.functions && other !== undefined);
    const hadFocus = main.contains(document.activeElement);
    if (!hasCosts) fill(main, explainEmptiness(app));
    else if (main.firstChild !== view.element) fill(main, view.element);
    if (hasCosts) view.render();
    if (hadFocus && !main.contains(document.activeElement)) focusPane("main");
  };
  listenForKeys(app, toolbar.search);
  return [toolbar, { element: main, render }];
}

function show(profile: Profile): void {
  const parts: View[] = [];
  let renders = 0;
  const render = () => {
    document.documentElement.dataset["theme"] = app.isDark ? "dark" : "light";
    for (const part of parts) part.render();
    document.body.dataset["renders"] = String(++renders);
  };
  const app: App = new App(profile, render);
  parts.push(new OverviewView(app));
  if (profile.index.threads?.length) parts.push(new TimelineView(app));
  if (profile.samples.stack.length) parts.push(...mainParts(app));
  else parts.push({ element: element("main", "", explainEmptiness(app)), render: () => undefined });
  document.title = `${profile.index.command} – sonde`;
  fill(document.body, ...parts.map((part) => part.element));
  render();
  focusPane("main");
}

function explainFailure(trouble: unknown): void {
  const advice = `${String(trouble)}. The file may be damaged, or the browser older than 2023.`;
  fill(document.body, emptyNote("This page cannot be read", advice));
}

loadProfile().then(show).catch(explainFailure);
