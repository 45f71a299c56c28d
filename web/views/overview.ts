/* The top of the page: what was recorded, how far to trust it, and what stands out. */

import type { App, View } from "../app";
import type { Section } from "../data/format";
import { heading, table } from "../ui/cells";
import { button, type Content, element, fill, titled } from "../ui/dom";
import { amount, functionLabel } from "../ui/text";
import { showDialog, showHelp } from "./dialogs";

function sectionTable({ name, caption, columns }: Section): HTMLElement {
  const rows = (columns.at(0)?.cells ?? []).map((_, row) =>
    element("tr", "", ...columns.map(({ kind, cells }) => element("td", kind, cells[row]))),
  );
  return element(
    "section",
    "",
    element("h3", "", name, element("span", "faint", ` ${caption}`)),
    table(
      columns.map((column) => heading(column.kind, column.heading)),
      rows,
    ),
  );
}

function fact(label: string, parts: readonly string[]): Content {
  const text = parts.filter(Boolean).join(" · ");
  return text !== "" && element("div", "", element("dt", "", label), element("dd", "", text));
}

export class OverviewView implements View {
  private readonly findings = element("ul", "findings");
  readonly element: HTMLElement;

  constructor(private readonly app: App) {
    const { index } = app.profile;
    const { sections = [], duration } = index;
    const theme = () => app.update({ theme: app.isDark ? "light" : "dark" }, "replace");
    const details = () =>
      showDialog("Details of the whole recording", ...sections.map(sectionTable));
    const title = element(
      "div",
      "title",
      titled(element("span", "brand", "sonde"), `sonde ${index.version}`),
      titled(element("h1", "", index.command), index.command),
      element("span", "faint", duration ? amount(duration, "ns") : ""),
      element("span", "spring"),
      sections.length > 0 && button("plain", details, "Details"),
      button("plain", theme, "Theme"),
      button("plain", showHelp, "Keys"),
    );
    const facts = element(
      "dl",
      "",
      fact("Old", index.oldRuns ?? []),
      fact("New", index.newRuns ?? []),
      fact("Machine", index.machine),
      fact("Health", index.health),
      fact("Labels", index.labels),
      fact("Showing", [index.lens]),
    );
    const notices = index.notices.map((notice) => element("li", "", notice));
    this.element = element(
      "header",
      "",
      title,
      element("div", "summary", this.findings, facts),
      notices.length > 0 && element("ul", "notices", ...notices),
    );
    const items = (index.findings ?? []).map(({ fn, text, metric }) => {
      const show = () => app.update({ fn, metric, view: "calls" });
      const name = fn !== undefined && button("link", show, functionLabel(index.functions[fn]));
      return element("li", "", name, ` ${text}`);
    });
    fill(this.findings, ...items);
  }

  render(): void {
    if (!this.app.profile.isComparison) return;
    const lines = this.app.selection.metric.comparison?.lines ?? [];
    const method = lines.indexOf("");
    fill(
      this.findings,
      ...lines.map((line, i) => line !== "" && element("li", i > method ? "faint" : "", line)),
    );
  }
}
