/* The timeline's tracks: which there are, and how each is drawn. */

import { type App, remembered } from "../app";
import type { Counter } from "../data/format";
import { largest } from "../data/profile";
import { ACTIVITIES, type Bins, groupRows } from "../query/activity";
import { firstFrom, type Range } from "../query/costs";
import type { Surface } from "../ui/canvas";
import { amount, percent } from "../ui/text";

const TRACK_HEIGHT = 22;
const LONE_TRACK_HEIGHT = 40;
const BIN_WIDTH = 2;
const MARK_HEIGHT = 17;
const MARK_ROWS = 8;

export interface Track {
  kind: "process" | "thread" | "cpu" | "counter" | "marks";
  name: string;
  detail: string;
  height: number;
  /** What a click on its label picks. */
  picks?: { field: "threads" | "cpus"; members: number[] };
  /** The context's origin is at the track's corner. */
  draw(surface: Surface, span: Range, width: number): void;
  /** What is at this moment and height, after a draw. */
  describe(time: number, y: number): string;
}

function activityTrack(
  app: App,
  kind: Track["kind"],
  name: string,
  detail: string,
  members: number[],
): Track {
  const lastBins = remembered<Bins>();
  const by = kind === "cpu" ? "cpu" : "thread";
  const trackHeight = app.profile.index.threads?.length === 1 ? LONE_TRACK_HEIGHT : TRACK_HEIGHT;
  let drawn: { bins: Bins; span: Range } | undefined;
  return {
    kind,
    name,
    detail,
    height: trackHeight,
    picks: { field: by === "cpu" ? "cpus" : "threads", members },
    draw({ context }, span, width) {
      const count = Math.ceil(width / BIN_WIDTH);
      const bins = lastBins([span, width], () => app.activity.bin(by, members, span, count));
      drawn = { bins, span };
      const busy = bins[0].map((running, x) => running + (bins.at(1)?.[x] ?? 0));
      const full = members.length > 1 || !app.activity.isTimed ? Math.max(1, largest(busy)) : 1;
      const room = trackHeight - 4;
      const filled = new Float32Array(count);
      bins.forEach((shares, activity) => {
        context.fillStyle = app.palette.activities[activity];
        shares.forEach((share, x) => {
          const height = Math.min(room - filled[x], (room * share) / full);
          filled[x] += height;
          if (height > 0) context.fillRect(x * BIN_WIDTH, 2 + room - filled[x], BIN_WIDTH, height);
        });
      });
    },
    describe(time) {
      if (!drawn) return "";
      const { bins, span } = drawn;
      const x = Math.floor((bins[0].length * (time - span[0])) / (span[1] - span[0]));
      if (!app.activity.isTimed) return `${amount(bins[0][x], "count")} samples`;
      const parts = bins.map(
        (shares, i) =>
          shares[x] > 0.005 && `${ACTIVITIES[i]} ${percent(Math.min(shares[x], members.length))}`,
      );
      return parts.filter(Boolean).join(", ") || "nothing recorded";
    },
  };
}

function counterTrack(app: App, { name, unit, times, values }: Counter, end: number): Track {
  const peak = largest(values);
  const indexAt = (time: number) => firstFrom(times, time + 1) - 1;
  const hue = unit === "bytes" ? 268 : 172;
  return {
    kind: "counter",
    name,
    detail: `max ${amount(peak, unit)}`,
    height: TRACK_HEIGHT,
    draw({ context }, span, width) {
      const step = (span[1] - span[0]) / width;
      context.fillStyle = app.palette.shade(hue, 0.35);
      const outline = new Path2D();
      for (let x = 0; x < width && span[0] + x * step <= end; x++) {
        const first = Math.max(0, indexAt(span[0] + x * step));
        const value = largest(values.slice(first, indexAt(span[0] + (x + 1) * step) + 1));
        const height = ((TRACK_HEIGHT - 5) * value) / (peak || 1);
        context.fillRect(x, TRACK_HEIGHT - 2 - height, 1, height);
        outline.lineTo(x, TRACK_HEIGHT - 2 - height);
      }
      context.strokeStyle = app.palette.shade(hue, 1.6);
      context.stroke(outline);
    },
    describe: (time) =>
      indexAt(time) < 0 ? "no reading yet" : amount(values[indexAt(time)], unit),
  };
}

function markTrack(app: App, rows: Uint32Array): Track {
  const { start, length, depth, name, detail } = app.profile.marks;
  const { markTexts = [] } = app.profile.index;
  const rowOf = (mark: number) => Math.min(depth[mark], MARK_ROWS - 1);
  let slack = 0;
  return {
    kind: "marks",
    name: "marks",
    detail: amount(rows.length, "count"),
    height: MARK_HEIGHT * (1 + largest(rows.map(rowOf))) + 3,
    draw(surface, span, width) {
      const { context } = surface;
      const scale = width / (span[1] - span[0]);
      const { palette } = app;
      const drawnTo = new Float64Array(MARK_ROWS).fill(-1);
      slack = 2 / scale;
      for (const i of rows) {
        const left = Math.max(0, (start[i] - span[0]) * scale);
        const right = Math.min(width, (start[i] + length[i] - span[0]) * scale);
        if (right < left || right <= drawnTo[rowOf(i)]) continue;
        drawnTo[rowOf(i)] = Math.max(right, left + 1);
        const y = 2 + MARK_HEIGHT * rowOf(i);
        context.fillStyle = palette.shade((140 + 67 * name[i]) % 360, 0.7);
        context.fillRect(left, y, Math.max(1.5, right - left - 1), MARK_HEIGHT - 1);
        context.fillStyle = palette.text;
        surface.label(markTexts[name[i]], left + 4, y + MARK_HEIGHT / 2, right - left - 7);
      }
    },
    describe(time, y) {
      const row = Math.floor((y - 2) / MARK_HEIGHT);
      const mark = rows.find(
        (i) => rowOf(i) === row && start[i] - slack <= time && time <= start[i] + length[i] + slack,
      );
      if (mark === undefined) return "";
      const parts = [markTexts[name[mark]], markTexts[detail[mark]], amount(length[mark], "ns")];
      return parts.filter(Boolean).join(", ");
    },
  };
}

/** Each process's threads, the busiest process first. */
function listProcesses(app: App): number[][] {
  const { threads = [] } = app.profile.index;
  const byPid = new Map<number, number[]>(threads.map(({ pid }) => [pid, []]));
  threads.forEach(({ pid }, thread) => byPid.get(pid)?.push(thread));
  const count = (members: number[]) =>
    members.reduce((sum, thread) => sum + (app.activity.samples.thread.at(thread)?.length ?? 0), 0);
  return [...byPid.values()]
    .map((members) => members.sort((a, b) => threads[a].tid - threads[b].tid))
    .sort((a, b) => count(b) - count(a));
}

/** Counters follow the busiest process and those that are picked. The machine's come last. */
export class Tracks {
  private readonly processes;
  private readonly machine;

  constructor(app: App) {
    const { threads = [], counters = [] } = app.profile.index;
    const marks = groupRows(app.profile.marks.thread);
    const countersOf = (pid: number) => {
      const own = counters.filter((counter) => counter.pid === pid);
      const end = pid ? largest(own.map(({ times }) => times[times.length - 1])) : Infinity;
      return own
        .filter((counter) => counter.values.some(Boolean))
        .sort((a, b) => Number(b.unit === "bytes") - Number(a.unit === "bytes"))
        .map((counter) => counterTrack(app, counter, end));
    };
    this.processes = listProcesses(app).map((members) => {
      const { pid, process } = threads[members[0]];
      const isAlone = members.length === 1 && threads[members[0]].name === process;
      const tracks = members.flatMap((thread) => [
        ...(isAlone
          ? []
          : [
              activityTrack(app, "thread", threads[thread].name, String(threads[thread].tid), [
                thread,
              ]),
            ]),
        ...(marks.at(thread)?.length ? [markTrack(app, marks[thread])] : []),
      ]);
      tracks.unshift(activityTrack(app, "process", process, String(pid), members));
      return { members, tracks, counters: pid ? countersOf(pid) : [] };
    });
    const cpus = app.activity.cpus.map((cpu) => activityTrack(app, "cpu", `CPU ${cpu}`, "", [cpu]));
    this.machine = [...cpus, ...countersOf(0)];
  }

  list(picked: readonly number[]): Track[] {
    const tracks = this.processes.flatMap(({ members, tracks: own, counters }, rank) =>
      rank === 0 || members.some((thread) => picked.includes(thread)) ? [...own, ...counters] : own,
    );
    return [...tracks, ...this.machine];
  }
}
