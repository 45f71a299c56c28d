/* A hot function's source and assembly. Long stretches that cost nothing are folded. */

import type { App, View } from "../app";
import type { CodeRow, Listing } from "../data/format";
import { sumSlots } from "../query/costs";
import {
  activeRow,
  costCell,
  functionName,
  heading,
  moreRow,
  refill,
  rowPane,
  table,
} from "../ui/cells";
import { element, emptyNote } from "../ui/dom";
import { percent } from "../ui/text";

const CONTEXT_ROWS = 4;
const SHORT_LISTING = 60;

export class CodeView implements View {
  private readonly list = rowPane("routines");
  private readonly text = rowPane("listing");
  readonly element = element("div", "code", this.list, this.text);
  private readonly unfolded = new Set<CodeRow>();
  private shown = "";

  constructor(private readonly app: App) {}

  render(): void {
    const { app } = this;
    const { self, total } = app.selection.costs;
    const listings = [...(app.profile.index.listings ?? [])].sort(
      (a, b) => self[b.fn] - self[a.fn] || total[b.fn] - total[a.fn],
    );
    const listing =
      app.state.fn === undefined
        ? (listings.find(({ mixed }) => mixed.length) ?? listings.at(0))
        : listings.find(({ fn }) => fn === app.subject);
    const rows = listings.map((entry) => {
      const row = activeRow(
        () => app.update({ fn: entry.fn }),
        element("td", "number", percent(app.selection.share(self[entry.fn]))),
        element("td", "wide", functionName(app, entry.fn)),
      );
      row.classList.toggle("chosen", entry === listing);
      return row;
    });
    refill(this.list, table([heading("number", "Self"), heading("wide", "Function")], rows));
    if (listing) this.showListing(listing);
    else refill(this.text, this.explainLack());
  }

  private explainLack(): HTMLElement {
    if (!this.app.profile.index.listings)
      return emptyNote("This page holds no code", "It was written with --no-source.");
    return emptyNote(
      "This page holds only the hottest functions' code",
      "Pick one from the list, or run sonde annotate for any other.",
    );
  }

  private chooseRows(listing: Listing): readonly CodeRow[] {
    const { code } = this.app.state;
    if (code === "source" && listing.source.some(([kind, , , , text]) => kind === "line" && text))
      return listing.source;
    return code === "assembly"
      ? listing.mixed.filter(([kind]) => kind === "instruction")
      : listing.mixed;
  }

  private showListing(listing: Listing): void {
    const { app } = this;
    const { self, total } = sumSlots(app.profile, app.selection.costs);
    const rows = this.chooseRows(listing);
    const most = rows.reduce((cost, [, slot]) => Math.max(cost, total[slot]), 0);
    const draw = ([kind, slot, depth, label, text]: CodeRow) => {
      const body = element("td", "wide text", kind === "gap" ? "⋯" : text);
      body.style.paddingLeft = `${10 + 14 * depth}px`;
      const costs = [costCell(app, self[slot]), costCell(app, total[slot])];
      const row = element("tr", kind, ...costs, element("td", "label", label), body);
      row.style.setProperty("--heat", String(total[slot] / (most || 1)));
      row.classList.toggle("hottest", most > 0 && total[slot] === most);
      return row;
    };
    const headings = [
      heading("cost", "Self"),
      heading("cost", "Total"),
      heading("label", ""),
      heading("wide", "Code"),
    ];
    refill(
      this.text,
      table(headings, this.fold(rows, total, draw)),
      element("div", "remarks", ...listing.notices.map((notice) => element("p", "note", notice))),
    );
    const shown = `${listing.fn} ${app.state.code}`;
    if (shown !== this.shown)
      this.text.querySelector(".hottest")?.scrollIntoView({ block: "center" });
    this.shown = shown;
  }

  private fold(rows: readonly CodeRow[], costs: Float64Array, draw: (row: CodeRow) => HTMLElement) {
    const isKept = rows.map((row) => rows.length <= SHORT_LISTING || this.unfolded.has(row));
    rows.forEach(([, slot], i) => {
      if (costs[slot]) isKept.fill(true, Math.max(0, i - CONTEXT_ROWS), i + CONTEXT_ROWS + 1);
    });
    const drawn: HTMLElement[] = [];
    for (let i = 0; i < rows.length; ) {
      const next = isKept.indexOf(true, i);
      const folded = rows.slice(i, next < 0 ? rows.length : next);
      const unfold = () => {
        for (const row of folded) this.unfolded.add(row);
        this.render();
      };
      drawn.push(folded.length > 1 ? moreRow(folded.length, 4, unfold) : draw(rows[i]));
      i += Math.max(1, folded.length);
    }
    return drawn;
  }
}
