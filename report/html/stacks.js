// The stacks, and the sums over them that the views show. Nothing here touches the page.

class Stacks {
  // `packed` is what write_stacks in page.c wrote.
  constructor(names, packed) {
    this.names = names;
    const starts = [0];
    for (let at = 0; at < packed.length; at += 2 + packed[at + 1])
      starts.push(starts.at(-1) + packed[at] + packed[at + 1]);
    this.count = starts.length - 1;
    this.starts = starts;
    this.frames = new Uint32Array(starts.at(-1));
    for (let stack = 0, at = 0; stack < this.count; stack++) {
      const shared = packed[at++];
      const start = starts[stack];
      if (shared) this.frames.copyWithin(start, starts[stack - 1], starts[stack - 1] + shared);
      for (let added = packed[at++], i = 0; i < added; i++)
        this.frames[start + shared + i] = packed[at++];
    }
  }

  // The name's number `level` frames from the root, or from the leaf; -1 past the other end.
  frame(stack, level, fromLeaf) {
    const start = this.starts[stack];
    const end = this.starts[stack + 1];
    if (level >= end - start) return -1;
    return this.frames[fromLeaf ? end - 1 - level : start + level];
  }

  // For each name, the values of the stacks that end in it and of those that pass through it.
  sumByName(values) {
    const flat = new Float64Array(this.names.length);
    const cum = new Float64Array(this.names.length);
    const countedIn = new Int32Array(this.names.length).fill(-1);
    for (let stack = 0; stack < this.count; stack++) {
      const value = values[stack];
      const end = this.starts[stack + 1];
      if (!value || end === this.starts[stack]) continue;
      flat[this.frames[end - 1]] += value;
      for (let at = this.starts[stack]; at < end; at++) {
        const name = this.frames[at];
        if (countedIn[name] !== stack) cum[name] += value;
        countedIn[name] = stack;
      }
    }
    return { flat, cum };
  }

  // The values of the stacks that hold any name for which `matches` is true.
  sumMatching(values, matches) {
    let total = 0;
    for (let stack = 0; stack < this.count; stack++) {
      let at = this.starts[stack];
      const end = this.starts[stack + 1];
      while (at < end && !matches[this.frames[at]]) at++;
      if (at < end) total += values[stack];
    }
    return total;
  }
}

// A call path, with the stacks that share it. Children are worked out only once they are drawn,
// so a view costs what is visible, however many paths there are.
class CallNode {
  // `view` has the stacks, their values, `inverted`, and if compared `base` and the margins.
  static root(view) {
    const root = new CallNode(view, null, -1);
    for (let stack = 0; stack < view.stacks.count; stack++)
      if (view.values[stack] || view.base?.[stack]) root.#add(stack);
    return root;
  }

  #members = [];
  #children = null;
  value = 0;
  base = 0;
  weight = 0;
  squaredMargin = 0;

  constructor(view, parent, name) {
    this.view = view;
    this.parent = parent;
    this.name = name;
    this.depth = parent ? parent.depth + 1 : 0;
  }

  get label() {
    return this.parent ? this.view.stacks.names[this.name] : "all";
  }

  get isNoise() {
    return isNoise(this.value - this.base, this.squaredMargin, this.view);
  }

  // The larger of the two sides gives the width, so that code which has gone stays in sight.
  #add(stack) {
    const value = this.view.values[stack];
    const base = this.view.base?.[stack] ?? 0;
    this.#members.push(stack);
    this.value += value;
    this.base += base;
    this.squaredMargin += this.view.squaredMargins?.[stack] ?? 0;
    this.weight += Math.max(Math.abs(value), Math.abs(base));
  }

  // Widest first.
  get children() {
    if (this.#children) return this.#children;
    const byName = new Map();
    for (const stack of this.#members) {
      const name = this.view.stacks.frame(stack, this.depth, this.view.inverted);
      if (name < 0) continue;
      let child = byName.get(name);
      if (!child) byName.set(name, (child = new CallNode(this.view, this, name)));
      child.#add(stack);
    }
    this.#members = null;
    this.#children = [...byName.values()].sort((a, b) => b.weight - a.weight || a.name - b.name);
    return this.#children;
  }
}

// Whether sampling alone could cause the change, as for ~ in --text.
function isNoise(change, squaredMargin, { marginLimit = Infinity }) {
  const margin = Math.min(Math.round(Math.sqrt(squaredMargin)), marginLimit);
  return change !== 0 && Math.abs(change) <= margin;
}

function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
