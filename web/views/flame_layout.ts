/* Where a flame graph's boxes go. Only those wide enough to see are made. */

import type { App } from "../app";
import { factorsOf, ROOT, weigh } from "../data/profile";
import { type Branch, NO_FUNCTION } from "../query/branches";
import { picker, type Range } from "../query/costs";

const LEAST_WIDTH = 1;
const MOST_LANES = 12;

export interface Box {
  /** In pixels. */
  left: number;
  right: number;
  row: number;
  fn: number;
  cost: number;
  /** Only a box without a function has one. */
  title?: string;
  /** A box has one of these two, by the order of the graph. */
  branch?: Branch;
  range?: Range;
}

/** The branch gets the whole width, below its ancestors. */
export function layOutBranch(top: Branch, width: number): Box[] {
  const box = (branch: Branch, left: number, right: number, row: number) => ({
    left,
    right,
    row,
    branch,
    fn: branch.fn,
    cost: branch.total,
  });
  const depth = top.path.length;
  const boxes = [box(top, 0, width, depth)];
  const scale = width / top.total;
  for (const parent of boxes) {
    let { left } = parent;
    for (const child of parent.branch.children) {
      if (child.total * scale < LEAST_WIDTH) break;
      boxes.push(box(child, left, left + child.total * scale, parent.row + 1));
      left += child.total * scale;
    }
  }
  for (let above = top.parent, row = depth - 1; above; above = above.parent)
    boxes.push(box(above, 0, width, row--));
  return boxes;
}

/** For each pixel of a thread: the stack's node, or the root for none, and the cost there. */
interface Lane {
  thread: number;
  nodes: Uint32Array;
  costs: Float64Array;
  sum: number;
}

function fillLane(app: App, thread: number, range: Range, width: number): Lane {
  const { profile, selection } = app;
  const { time, period, event, stack } = profile.samples;
  const factors = factorsOf(selection.metric.terms, profile.eventLimit);
  const isPicked = picker(profile, selection.filter);
  const isTime = selection.metric.unit === "ns";
  const scale = width / (range[1] - range[0]);
  const lane = { thread, nodes: new Uint32Array(width), costs: new Float64Array(width), sum: 0 };
  const heaviest = new Float64Array(width);
  const rows = app.activity.samples.thread[thread];
  for (let n = 0; n < rows.length; n++) {
    const i = rows[n];
    if (factors[event[i]] < 0 || time[i] < range[0] || !isPicked(i)) continue;
    const cost = weigh(period[i], factors[event[i]]);
    const length = isTime ? cost : period[i] * Math.max(0, profile.running[event[i]]);
    const start = profile.waiting[event[i]] < 0 ? time[i] - length : profile.waitStarts[i];
    const from = Math.floor((start - range[0]) * scale);
    const to = Math.floor((time[i] - range[0]) * scale);
    const part = cost / (to - from + 1);
    for (let x = Math.max(0, from); x <= to && x < width; x++) {
      lane.costs[x] += part;
      lane.sum += part;
      if (part >= heaviest[x]) lane.nodes[x] = profile.stacks.node[stack[i]];
      heaviest[x] = Math.max(heaviest[x], part);
    }
  }
  return lane;
}

/** Neighbouring pixels share a box for as long as their stacks agree. Returns the lane's depth. */
function addLane(app: App, lane: Lane, firstRow: number, boxes: Box[]): number {
  const { parent, fn } = app.profile.tree;
  const open: { node: number; box: Box }[] = [];
  let deepest = 0;
  lane.nodes.forEach((leaf, x) => {
    const path = [];
    for (let node = leaf; node !== ROOT; node = parent[node]) path.push(node);
    path.reverse().forEach((node, depth) => {
      if (open.at(depth)?.node !== node) {
        const box = { left: x, right: x, row: firstRow + depth, fn: fn[node], cost: 0 };
        open.length = depth;
        open.push({ node, box });
        boxes.push(box);
      }
      open[depth].box.right = x + 1;
      open[depth].box.cost += lane.costs[x];
    });
    open.length = path.length;
    deepest = Math.max(deepest, path.length);
  });
  return deepest;
}

/** A lane for each of the busiest threads, with time running across. */
export function layOutInTime(app: App, width: number): Box[] {
  const { threads = [] } = app.profile.index;
  const range = app.state.range ?? app.state.span ?? [0, app.profile.duration];
  const rows = app.activity.samples.thread;
  const picked = app.state.threads.length ? app.state.threads : [...rows.keys()];
  const candidates = picked.filter((thread) => rows.at(thread)?.length);
  const lanes = candidates
    .map((thread) => fillLane(app, thread, range, width))
    .filter((lane) => lane.sum > 0)
    .sort((a, b) => rows[b.thread].length - rows[a.thread].length);
  const boxes: Box[] = [];
  let row = 0;
  const addTitle = (title: string, cost: number) =>
    boxes.push({ left: 0, right: width, row: row++, fn: NO_FUNCTION, cost, title });
  for (const lane of lanes.slice(0, MOST_LANES)) {
    addTitle(`${threads[lane.thread].name} (${threads[lane.thread].tid})`, lane.sum);
    row += addLane(app, lane, row, boxes) + 1;
  }
  const rest = lanes.slice(MOST_LANES);
  if (rest.length)
    addTitle(
      `${rest.length} more threads: pick them on the timeline`,
      rest.reduce((sum, lane) => sum + lane.sum, 0),
    );
  const timeAt = (x: number) => Math.round(range[0] + (x / width) * (range[1] - range[0]));
  for (const box of boxes) box.range = [timeAt(box.left), timeAt(box.right)];
  return boxes;
}
