// The graph's call paths as a table of rows that open and close, where every name is whole.

const TREE_INDENT_PX = 10;
const TREE_INDENT_MAX = 14; // Deeper rows start again at the left, and say their depth.
const TREE_CHILDREN_AT_FIRST = 50;
// A path opens as far as one callee holds this much of the row that was opened.
const HOT_PATH_SHARE = 0.25;
const HOT_PATH_ROWS_MAX = 64;

class CallTree {
  #list = byId("tree");
  #roots = [];
  #opened = new Set();
  #unabridged = new Set();
  #rows = [];
  #current = null;
  #actions;

  // `point` gets the node that the reader is at, and `select` a name.
  constructor(actions) {
    this.#actions = actions;
    this.#list.onkeydown = (event) => this.#handleKey(event);
  }

  show(roots) {
    if (roots.length !== this.#roots.length || roots.some((root, at) => root !== this.#roots[at])) {
      this.#roots = roots;
      this.#opened.clear();
      this.#unabridged.clear();
      this.#current = null;
      if (roots.length) this.#openHotPath(roots[0]);
      byId("list").scrollTop = 0;
    }
    this.#draw();
  }

  #openHotPath(top) {
    let node = top;
    for (let rows = 0; rows < HOT_PATH_ROWS_MAX && node?.weight >= top.weight * HOT_PATH_SHARE; rows++) {
      this.#opened.add(node);
      node = node.children[0];
    }
  }

  #toggle(node) {
    if (!this.#opened.delete(node)) this.#openHotPath(node);
    this.#draw();
  }

  // Without recursion, since a stack may be of any depth. A row with `left` stands for that many
  // more children of its node.
  #visibleRows() {
    const rows = [];
    const pending = this.#roots.map((node) => ({ node, level: 0 })).reverse();
    for (let row; (row = pending.pop()); ) {
      rows.push(row);
      const { node, left } = row;
      if (left || !this.#opened.has(node)) continue;
      const level = row.level + 1;
      const shown = node.children.slice(0, this.#unabridged.has(node) ? Infinity : TREE_CHILDREN_AT_FIRST);
      if (shown.length < node.children.length)
        pending.push({ node, level, left: node.children.length - shown.length });
      for (const child of shown.reverse()) pending.push({ node: child, level });
    }
    return rows;
  }

  #nameCell({ node, level, left }) {
    const mark = left || !node.children.length ? "" : this.#opened.has(node) ? "▾" : "▸";
    const frame = !left && !node.view.grouping.joinsRuns && node.frame;
    const place = frame && formatPlace(frame);
    const cell = element("td", {}, element("div", { className: "named" },
      element("span", { className: "name", "data-mark": mark },
        level >= TREE_INDENT_MAX && hint(`${level} `),
        ...(left ? [`${formatValue(left)} more`] : breakable(node.label))),
      place && !node.label.includes(place) && hint(place)));
    cell.style.setProperty("--indent", `${(level % TREE_INDENT_MAX) * TREE_INDENT_PX}px`);
    return cell;
  }

  #line(row) {
    const { node, level, left } = row;
    const { view } = node;
    const value = (part) => element("td", { className: view.toneOf(part) }, !left && view.brief(part));
    const share = left || view.compares ? "" : formatShare(node.value, view.whole);
    const line = element("tr", { tabIndex: -1, "aria-level": level + 1 }, this.#nameCell(row),
      value(node.rest), value(node), barCell(share, share ? node.value : 0, view.whole, "minor"));
    if (!left && node.children.length) line.setAttribute("aria-expanded", this.#opened.has(node));
    line.onclick = ({ shiftKey }) => this.#activate(row, shiftKey);
    line.onfocus = () => {
      for (const other of this.#rows) other.line.tabIndex = other === row ? 0 : -1;
      this.#current = left ? node.children[TREE_CHILDREN_AT_FIRST] : node;
      if (!left) this.#actions.point(node);
    };
    return line;
  }

  #activate({ node, left }, selects) {
    if (left) {
      this.#unabridged.add(node);
      this.#draw();
    } else if (!selects) {
      this.#toggle(node);
    } else if (node.entry) {
      this.#actions.select(node.label);
    }
  }

  #draw() {
    const hadFocus = this.#list.contains(document.activeElement);
    this.#rows = this.#visibleRows();
    for (const row of this.#rows) row.line = this.#line(row);
    // Read from the innermost function, what ends at a row is not that function's own cost.
    this.#list.classList.toggle("inverted", this.#roots[0]?.step < 0);
    fill(this.#list.tBodies[0], this.#rows.map(({ line }) => line));
    const current = this.#rows.find(({ node }) => node === this.#current) ?? this.#rows[0];
    if (current) current.line.tabIndex = 0;
    if (hadFocus) current?.line.focus({ preventScroll: true });
  }

  #handleKey(event) {
    const rows = this.#rows;
    const at = rows.findIndex(({ line }) => line === event.target);
    if (at < 0 || event.ctrlKey || event.altKey || event.metaKey) return;
    const row = rows[at];
    const isOpen = row.line.ariaExpanded;
    const go = (to) => to?.line.focus();
    const parent = () => rows.findLast(({ level }, other) => other < at && level < row.level);
    const action = {
      ArrowUp: () => go(rows[at - 1]),
      ArrowDown: () => go(rows[at + 1]),
      Home: () => go(rows[0]),
      End: () => go(rows.at(-1)),
      ArrowLeft: () => (isOpen === "true" ? this.#toggle(row.node) : go(parent())),
      ArrowRight: () => (isOpen === "true" ? go(rows[at + 1]) : this.#activate(row, false)),
      Enter: () => this.#activate(row, false),
      " ": () => this.#activate(row, true),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
