/* The call tree from either end. A branch is split only when a view reaches it. */

import { ROOT } from "../data/profile";
import type { CallTree } from "../data/tree";
import type { Costs } from "./costs";

export const NO_FUNCTION = -1;

export abstract class Branch {
  total = 0;
  /** Its total on the other side of a comparison. */
  other = 0;
  private split: Branch[] | undefined;

  constructor(
    readonly fn: number,
    readonly parent: Branch | undefined,
  ) {}

  /** Dearest first. */
  get children(): readonly Branch[] {
    this.split ??= this.divide()
      .filter((child) => child.total > 0)
      .sort((a, b) => b.total - a.total || a.fn - b.fn);
    return this.split;
  }

  /** What its children leave of its total, but for the rounding of a comparison's means. */
  get own(): number {
    const rest = this.children.reduce((left, child) => left - child.total, this.total);
    return rest > this.total * 1e-12 ? rest : 0;
  }

  /** The functions from below the root to here. */
  get path(): number[] {
    const path = [this.fn];
    for (let above = this.parent; above; above = above.parent) path.push(above.fn);
    return path.reverse().slice(1);
  }

  /** As far down the path as there is any cost. */
  follow(path: readonly number[]): Branch {
    const trail: Branch[] = [this];
    for (const fn of path) {
      const next = trail[trail.length - 1].children.find((child) => child.fn === fn);
      if (!next) break;
      trail.push(next);
    }
    return trail[trail.length - 1];
  }

  protected abstract divide(): Branch[];
}

interface Source {
  tree: CallTree;
  costs: Costs;
  other: Costs | undefined;
}

class Callee extends Branch {
  constructor(
    private readonly source: Source,
    private readonly node: number,
    parent?: Branch,
  ) {
    super(node === ROOT ? NO_FUNCTION : source.tree.fn[node], parent);
    this.total = source.costs.under[node];
    this.other = source.other?.under[node] ?? 0;
  }

  protected divide(): Branch[] {
    const { firstChild, nextSibling } = this.source.tree;
    const children = [];
    for (let node = firstChild[this.node]; node; node = nextSibling[node])
      children.push(new Callee(this.source, node, this));
    return children;
  }
}

/** A stack, by its last node, is on the list of one undivided branch, with its next caller. */
interface Climb extends Source {
  nextInList: Uint32Array;
  caller: Uint32Array;
  branchOf: (Caller | undefined)[];
}

class Caller extends Branch {
  private first = 0;

  constructor(
    private readonly climb: Climb,
    fn: number,
    parent?: Branch,
  ) {
    super(fn, parent);
  }

  take(leaf: number): void {
    this.climb.nextInList[leaf] = this.first;
    this.first = leaf;
    this.total += this.climb.costs.own[leaf];
    if (this.climb.other) this.other += this.climb.other.own[leaf];
  }

  protected divide(): Branch[] {
    const { tree, nextInList, caller, branchOf } = this.climb;
    const children: Caller[] = [];
    for (let leaf = this.first, next = 0; leaf; leaf = next) {
      next = nextInList[leaf];
      const node = caller[leaf];
      if (node === ROOT) continue;
      caller[leaf] = tree.parent[node];
      let child = branchOf[tree.fn[node]];
      if (child?.parent !== this) {
        child = new Caller(this.climb, tree.fn[node], this);
        branchOf[child.fn] = child;
        children.push(child);
      }
      child.take(leaf);
    }
    return children;
  }
}

export function topDown(tree: CallTree, costs: Costs, other?: Costs): Branch {
  return new Callee({ tree, costs, other }, ROOT);
}

export function bottomUp(tree: CallTree, costs: Costs, other?: Costs): Branch {
  const caller = new Uint32Array(tree.size);
  const branchOf = Array.from(costs.total, () => undefined);
  const climb = { tree, costs, other, caller, branchOf, nextInList: new Uint32Array(tree.size) };
  const root = new Caller(climb, NO_FUNCTION);
  for (let node = 1; node < tree.size; node++) {
    caller[node] = node;
    if (costs.own[node] || other?.own[node]) root.take(node);
  }
  return root;
}
