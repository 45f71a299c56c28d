/* A canvas that covers only what is in sight of its scrolling content. */

import { type Content, element, fill } from "./dom";

export const FONT = "12px system-ui, sans-serif";

export class Surface {
  readonly canvas = element("canvas");
  readonly context: CanvasRenderingContext2D;
  private readonly widths = new Map<string, number>();

  constructor() {
    const context = this.canvas.getContext("2d");
    if (!context) throw new Error("this browser has no canvas");
    this.context = context;
  }

  /** Clears it. What is drawn at `top` appears at its upper edge. */
  begin(width: number, height: number, top: number): CanvasRenderingContext2D {
    const { canvas, context } = this;
    const scale = devicePixelRatio;
    canvas.width = Math.round(width * scale);
    canvas.height = Math.round(height * scale);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    context.setTransform(scale, 0, 0, scale, 0, -top * scale);
    context.font = FONT;
    context.textBaseline = "middle";
    return context;
  }

  /** As much of the text as fits, if that is enough to be of use. */
  label(text: string, x: number, y: number, room: number): void {
    if (room < 18) return;
    let end = 0;
    let fitsWithDots = 0;
    for (let width = 0; end < text.length; end++) {
      width += this.widthOf(text[end]);
      if (width > room) break;
      if (width + this.widthOf("…") <= room) fitsWithDots = end + 1;
    }
    if (end === text.length) this.context.fillText(text, x, y);
    else if (fitsWithDots > 1) this.context.fillText(`${text.slice(0, fitsWithDots)}…`, x, y);
  }

  private widthOf(character: string): number {
    const width = this.widths.get(character) ?? this.context.measureText(character).width;
    this.widths.set(character, width);
    return width;
  }
}

export class Tooltip {
  readonly element = element("div", "tooltip");

  constructor(owner: HTMLElement) {
    this.hide();
    owner.addEventListener("pointerleave", () => this.hide());
  }

  show(event: MouseEvent, ...content: Content[]): void {
    const tip = this.element;
    fill(tip, ...content);
    tip.hidden = false;
    const below = event.clientY + 18;
    const fits = below + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 10}px`;
  }

  hide(): void {
    this.element.hidden = true;
  }
}
