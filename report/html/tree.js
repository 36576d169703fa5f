// The call paths that the graph draws.

// A call path, with the stacks that share it. Children are worked out only once they are drawn,
// so a view costs what is visible, however many paths there are.
class CallNode extends Sum {
  #members = [];
  #children = null;

  // `step` is 1 towards callees and -1 towards callers. `entry` is of view.functions, or null.
  constructor(view, step, parent, entry) {
    super();
    Object.assign(this, { view, step, parent, entry, depth: parent ? parent.depth + 1 : 0 });
    this.label = entry?.name;
  }

  // A member is a stack, and the place in it of the tree's root.
  join(member) {
    this.#members.push(member);
    this.add(member.stack);
  }

  // Widest first.
  get children() {
    if (this.#children) return this.#children;
    const { view, step } = this;
    const byName = new Map();
    for (const member of this.#members) {
      const frame = member.stack.frames[member.root + step * (this.depth + 1)];
      if (frame === undefined) continue;
      const number = view.nameOf(frame);
      entryOf(byName, number, () => new CallNode(view, step, this, view.functions[number]))
        .join(member);
    }
    return (this.#children = [...byName.values()].sort(widestFirst));
  }

  // The stacks that go no further.
  get rest() {
    const ends = ({ stack, root }) => stack.frames[root + this.step * (this.depth + 1)] === undefined;
    return sumOf(this.#members.filter(ends).map(({ stack }) => stack));
  }

  // The frame that most of this path goes through: its line differs from path to path.
  get frame() {
    if (!this.entry) return null;
    const costs = new Map();
    for (const { stack, root } of this.#members) {
      const frame = stack.frames[root + this.step * this.depth];
      costs.set(frame, (costs.get(frame) ?? 0) + Math.abs(stack.value));
    }
    return this.view.profile.frames[largest([...costs], ([, cost]) => cost)[0]];
  }

  // For the URL: a hash of each name, which is short, and still fits when the page is made anew.
  get path() {
    const steps = [];
    for (let node = this; node.parent; node = node.parent) steps.unshift(pathStep(node));
    return steps.join(".");
  }

  // Goes as far along the path as it exists.
  follow(path) {
    let node = this;
    for (const step of path ? path.split(".") : []) {
      const child = node.children.find((each) => pathStep(each) === step);
      if (!child) break;
      node = child;
    }
    return node;
  }
}

function widestFirst(a, b) {
  return b.weight - a.weight || a.entry.number - b.entry.number;
}

function hashOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

function pathStep(node) {
  return hashOf(node.label).toString(36);
}

// A tree has roots in one row, whose children hang `below` it. A gathered tree has the same roots
// again in `above`, with children that go the other way.
function wholeTree(view, stacks, step, label) {
  const root = new CallNode(view, step, null, null);
  root.label = label;
  for (const stack of stacks) root.join({ stack, root: step > 0 ? -1 : stack.frames.length });
  return { below: [root], above: [], isGathered: false };
}

// Each stack is rooted at its outermost match, so it counts once, and with all its callers.
function gatheredTree(view, stacks, step, matches) {
  const below = new Map();
  const above = new Map();
  for (const stack of stacks) {
    const root = stack.frames.findIndex((frame) => matches.has(view.nameOf(frame)));
    if (root < 0) continue;
    const member = { stack, root };
    const entry = view.functions[view.nameOf(stack.frames[root])];
    entryOf(below, entry, () => new CallNode(view, step, null, entry)).join(member);
    entryOf(above, entry, () => new CallNode(view, -step, null, entry)).join(member);
  }
  const sorted = (roots) => [...roots.values()].sort(widestFirst);
  return { below: sorted(below), above: sorted(above), isGathered: true };
}
