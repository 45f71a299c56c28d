/* Elements are only ever made here, and a string only ever becomes a text node. */

export type Content = Node | string | undefined | false;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...content: Content[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  fill(made, ...content);
  return made;
}

export function fill(parent: Element, ...content: Content[]): void {
  parent.replaceChildren(...content.filter((item): item is Node | string => Boolean(item)));
}

export function button(className: string, act: (event: MouseEvent) => void, ...content: Content[]) {
  const made = element("button", className, ...content);
  made.addEventListener("click", act);
  return made;
}

export function titled<Made extends HTMLElement>(made: Made, title: string): Made {
  made.title = title;
  return made;
}

export function swatch(colour: string): HTMLElement {
  const made = element("i", "swatch");
  made.style.background = colour;
  return made;
}

/** A row of buttons of which one is pressed. `show` moves the press. */
export function choice<Value extends string>(
  className: string,
  labels: readonly (readonly [Value, string])[],
  choose: (value: Value) => void,
) {
  const buttons = labels.map(([value, label]) => button("", () => choose(value), label));
  const show = (chosen: string) =>
    buttons.forEach((one, i) => one.setAttribute("aria-pressed", String(labels[i][0] === chosen)));
  return { element: element("div", className, ...buttons), show };
}

export function emptyNote(heading: string, ...advice: Content[]): HTMLElement {
  return element("div", "empty", element("h2", "", heading), element("p", "", ...advice));
}

/** Runs the action for the key, if there is one, in place of what the browser would do. */
export function dispatchKey(event: KeyboardEvent, actions: Record<string, () => void>): void {
  const action = new Map(Object.entries(actions)).get(event.key);
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  action();
}
