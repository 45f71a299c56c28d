/** The prefix tree of all stacks. Node 0 is the root, and a node comes after its parent. */
export class CallTree {
  readonly size: number;
  readonly parent: Uint32Array;
  /** Both are 0 where there is none. */
  readonly firstChild: Uint32Array;
  readonly nextSibling: Uint32Array;
  /** 1 where none of a node's ancestors has its function. */
  readonly isOutermost: Uint8Array;

  constructor(
    parentDistances: Uint32Array,
    readonly fn: Uint32Array,
    functionCount: number,
  ) {
    this.size = fn.length;
    this.parent = parentDistances;
    this.firstChild = new Uint32Array(this.size);
    this.nextSibling = new Uint32Array(this.size);
    this.isOutermost = new Uint8Array(this.size);
    for (let node = this.size - 1; node > 0; node--) {
      const parent = node - parentDistances[node];
      this.parent[node] = parent;
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
    this.markOutermost(new Uint32Array(functionCount));
  }

  private markOutermost(open: Uint32Array): void {
    const { fn, parent, firstChild, nextSibling } = this;
    for (let node = firstChild[0]; node; ) {
      this.isOutermost[node] = open[fn[node]]++ === 0 ? 1 : 0;
      let next = firstChild[node];
      for (; !next && node; node = parent[node]) {
        open[fn[node]]--;
        next = nextSibling[node];
      }
      node = next;
    }
  }
}
