import { button, type Content, element } from "../ui/dom";

const KEYS = [
  ["1 to 5", "Flame graph, functions, call tree, callers and callees, code"],
  ["o", "The next order: top-down, bottom-up, in time"],
  ["m", "The next metric"],
  ["/", "Search for part of a function's or object's name, or a /regular expression/"],
  ["Arrows, Enter", "Move among frames or rows; zoom in or open"],
  ["t", "Go to the timeline, where ← and → move the range, and with Shift its end"],
  ["Tab, Enter", "Pick a track on the timeline; with Shift, one more"],
  ["z", "Zoom the timeline to the range, or out again"],
  ["Esc", "Drop the search, then the zoom, the range and the picked tracks"],
  ["d", "Light or dark"],
  ["Alt+←", "Back"],
];

export function showDialog(title: string, ...content: Content[]): void {
  const close = button("plain", () => dialog.close(), "Close");
  const top = element("div", "title", element("h2", "", title), element("span", "spring"), close);
  const dialog: HTMLDialogElement = element("dialog", "", top, ...content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

export function showHelp(): void {
  const rows = KEYS.map(([keys, purpose]) =>
    element("tr", "", element("td", "", element("kbd", "", keys)), element("td", "", purpose)),
  );
  showDialog("Keys", element("table", "", ...rows));
}
