// The flame graph: layout, drawing, the tooltip, and moving about by keyboard. The canvas is only
// as high as its window, and is drawn again as that scrolls, so stacks may be of any depth.

const ROW_PX = 20;
const MIN_BOX_PX = 0.75;
const MIN_LABELLED_PX = 28;
const LABEL_MARGIN_PX = 5;
const ROWS_ABOVE_ZOOM = 2;
const TOOLTIP_GAP_PX = 14;

// Hue, its range, and saturation. A name has the same colour in every view.
const KIND_COLORS = {
  own: [14, 30, 90],
  library: [205, 25, 34],
  python: [125, 40, 48],
  pythonLibrary: [75, 25, 26],
  wait: [300, 20, 16],
};
const THEMES = {
  light: { text: "#1d1710", plain: "#e0dfdb", match: "#d3b4ff", lightness: 73, vividness: 1,
           faintChange: 90, fullChange: 70 },
  dark: { text: "#f7f4f0", plain: "#3a3f46", match: "#6f42c1", lightness: 27, vividness: 0.8,
          faintChange: 27, fullChange: 40 },
};
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

function theme() {
  return darkScheme.matches ? THEMES.dark : THEMES.light;
}

function kindColor(kind, name = "") {
  if (!kind) return theme().plain;
  const [hue, range, saturation] = KIND_COLORS[kind];
  const { lightness, vividness } = theme();
  const hash = hashOf(name) >>> 8;
  return `hsl(${hue + (hash % range)} ${saturation * vividness}% ${lightness + ((hash >> 8) % 7)}%)`;
}

// `change` is from -1 to 1.
function changeColor(change) {
  const strength = Math.sqrt(Math.min(Math.abs(change), 1));
  const { faintChange, fullChange, vividness } = theme();
  const lightness = faintChange + (fullChange - faintChange) * strength;
  return `hsl(${change > 0 ? 2 : 212} ${90 * strength * vividness}% ${lightness}%)`;
}

// The rows that hang from a row of boxes, without that one.
function rowsUnder(first, scale) {
  const rows = [];
  for (let last = first; ; ) {
    const row = [];
    for (let { node: parent, x } of last) {
      for (const node of parent.children) {
        if (node.weight * scale < MIN_BOX_PX) break;
        row.push({ node, x, width: node.weight * scale });
        x += node.weight * scale;
      }
    }
    if (row.length === 0) return rows;
    rows.push((last = row));
  }
}

function sideBySide(nodes, scale) {
  let end = 0;
  const boxes = nodes.map((node) => {
    const box = { node, x: end, width: node.weight * scale };
    end += box.width;
    return box;
  });
  return boxes.filter(({ width }) => width >= MIN_BOX_PX);
}

// The end of a name says more than its namespaces or modules do, so those go first, one by one.
function fitLabel(label, letters) {
  if (label.length <= letters) return label;
  if (label.includes(WAIT_MARK)) return fitPath(label.slice(label.indexOf(WAIT_MARK) + 1), letters);
  // Every Python module's top level has the same name.
  if (label.endsWith(".<module>")) return fitLabel(label.slice(0, label.lastIndexOf(".")), letters);
  const scopes = label.startsWith("[") ? "" : label.slice(0, label.search(/[<( ]|$/));
  let tail = label;
  for (const { index, 0: mark } of scopes.matchAll(/::|\.(?!cold|part|isra|constprop|\d)/g)) {
    tail = label.slice(index + mark.length);
    if (tail.length < letters) return "…" + tail;
  }
  return tail.length <= letters ? tail : tail.slice(0, letters - 1) + "…";
}

function fitPath(label, letters) {
  const name = label.length <= letters ? label : baseName(label);
  return name.length <= letters ? name : name.slice(0, letters - 1) + "…";
}

class FlameGraph {
  #frame = byId("flame-frame");
  #canvas = byId("flame");
  #tooltip = byId("tooltip");
  #tree = null;
  #zoomed = null;
  #matches = null;
  #rows = [];
  #anchorRow = 0; // Of the zoomed box, or of the gathered functions.
  #cursor = null; // The keyboard's place: a row and a box.
  #hovered = null;
  #actions;

  // `open` gets a box that was clicked, and `select` one whose function is wanted.
  constructor(actions) {
    this.#actions = actions;
    this.#canvas.onmousemove = (event) => this.#hover(event);
    this.#canvas.onmouseleave = () => this.#hover(null);
    this.#canvas.onclick = (event) => {
      const node = this.#boxAt(event)?.node;
      if (node) actions[event.shiftKey ? "select" : "open"](node);
    };
    this.#frame.onkeydown = (event) => this.#handleKey(event);
    this.#frame.onfocus = () => this.#hasKeyboard && this.#moveTo(this.#cursor);
    this.#frame.onblur = () => this.#hover(null);
    this.#frame.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#tree && this.#layOut()).observe(this.#frame);
  }

  // `zoomed` is a node of a whole tree, or null. `matches` is a set of names' numbers, or null.
  show(tree, zoomed, matches) {
    const hasMoved = tree !== this.#tree || zoomed !== this.#zoomed;
    this.#tree = tree;
    this.#zoomed = zoomed;
    this.#matches = matches;
    if (hasMoved) this.#cursor = this.#hovered = null;
    this.#layOut();
    if (!hasMoved) return;
    this.#tooltip.hidden = true;
    const above = tree.isGathered ? this.#frame.clientHeight * 0.4 : ROWS_ABOVE_ZOOM * ROW_PX;
    this.#frame.scrollTop = (this.#anchorRow - Math.floor(above / ROW_PX)) * ROW_PX;
    this.#draw();
    if (this.#hasKeyboard) this.#moveTo(this.#cursor);
  }

  get #hasKeyboard() {
    return this.#frame.matches(":focus-visible");
  }

  #layOut() {
    const width = this.#frame.clientWidth;
    const roots = this.#zoomed ? [this.#zoomed] : this.#tree.below;
    const scale = width / sumOf(roots).weight;
    const middle = sideBySide(roots, scale);
    const upper = rowsUnder(sideBySide(this.#tree.above, scale), scale);
    for (let node = this.#zoomed?.parent; node; node = node.parent)
      upper.push([{ node, x: 0, width, isAncestor: true }]);
    this.#anchorRow = upper.length;
    this.#rows = middle.length ? [...upper.reverse(), middle, ...rowsUnder(middle, scale)] : [];

    const kept = this.#rows[this.#cursor?.row]?.find(({ node }) => node === this.#cursor.box.node);
    this.#cursor = kept ? { ...this.#cursor, box: kept } : { row: this.#anchorRow, box: middle[0] };
    byId("flame-rows").style.height = `${this.#rows.length * ROW_PX}px`;
    this.#draw();
  }

  #colorOf(node) {
    const { view, entry } = node;
    if (view.compares) {
      const isPlain = !node.change || node.isNoise(view.metric);
      return isPlain ? theme().plain : changeColor(node.change / node.weight);
    }
    if (this.#matches?.has(entry?.number)) return theme().match;
    return kindColor(entry && kindOf(entry.frame), node.label);
  }

  #draw() {
    const canvas = this.#canvas;
    const { clientWidth, clientHeight, scrollTop } = this.#frame;
    const height = Math.min(clientHeight, this.#rows.length * ROW_PX);
    canvas.style.height = `${height}px`;
    canvas.width = clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;

    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11.5px ${getComputedStyle(canvas).getPropertyValue("--code")}`;
    pen.textBaseline = "middle";
    const letterPx = pen.measureText("m").width;
    const end = Math.min(this.#rows.length, (scrollTop + height) / ROW_PX);
    for (let row = Math.max(0, Math.floor(scrollTop / ROW_PX)); row < end; row++)
      for (const box of this.#rows[row]) this.#drawBox(pen, box, row * ROW_PX - scrollTop, letterPx);
  }

  #drawBox(pen, box, y, letterPx) {
    const { node, x, width } = box;
    pen.globalAlpha = box.isAncestor ? 0.5 : 1;
    pen.fillStyle = this.#colorOf(node);
    pen.fillRect(x, y, Math.max(width - 1, MIN_BOX_PX), ROW_PX - 1);
    pen.globalAlpha = 1;
    pen.fillStyle = pen.strokeStyle = theme().text;

    // In a comparison colour is taken, so a match gets an outline.
    const isMarked = node.view.compares && this.#matches?.has(node.entry?.number);
    const isCursor = box === this.#cursor.box && this.#hasKeyboard;
    if (isCursor || isMarked || node === this.#hovered) {
      pen.lineWidth = isCursor ? 2 : 1;
      const inset = pen.lineWidth / 2;
      pen.strokeRect(x + inset, y + inset, Math.max(width - 1 - 2 * inset, 1), ROW_PX - 1 - 2 * inset);
    }
    if (width < MIN_LABELLED_PX) return;
    const room = width - 2 * LABEL_MARGIN_PX;
    const letters = Math.floor(room / letterPx);
    pen.textAlign = "left";
    const isPath = node.view.grouping.joinsRuns || node.view.metric.card.hasPaths;
    pen.fillText((isPath ? fitPath : fitLabel)(node.label, letters), x + LABEL_MARGIN_PX, y + ROW_PX / 2, room);
    const value = node.view.brief(node);
    if (node.label.length + value.length + 2 > letters) return;
    pen.textAlign = "right";
    pen.globalAlpha = 0.8;
    pen.fillText(value, x + width - LABEL_MARGIN_PX, y + ROW_PX / 2);
  }

  #boxAt({ clientX, clientY }) {
    const bounds = this.#frame.getBoundingClientRect();
    const x = clientX - bounds.left;
    const row = this.#rows[Math.floor((clientY - bounds.top + this.#frame.scrollTop) / ROW_PX)];
    return row?.find((box) => x >= box.x && x < box.x + box.width);
  }

  // The event is null once the pointer has left.
  #hover(event) {
    const node = (event && this.#boxAt(event)?.node) ?? null;
    if (node !== this.#hovered || !event) {
      this.#hovered = node;
      this.#describe(node);
      this.#draw();
    }
    if (node) this.#placeTooltip(event.clientX, event.clientY);
  }

  #describe(node) {
    this.#tooltip.hidden = !node;
    if (!node) return;
    const { frame, view } = node;
    const place = frame && !view.grouping.joinsRuns && formatFullPlace(frame);
    fill(this.#tooltip, [
      element("strong", {}, node.label),
      element("div", {}, view.describe(node)),
      place && element("div", { className: "hint" }, place),
    ]);
  }

  #placeTooltip(x, y) {
    const tooltip = this.#tooltip;
    tooltip.style.left = "0";
    const place = (at, size, limit) =>
      Math.max(0, Math.min(at + TOOLTIP_GAP_PX, limit - size - TOOLTIP_GAP_PX)) + "px";
    tooltip.style.left = place(x, tooltip.offsetWidth, innerWidth);
    tooltip.style.top = place(y, tooltip.offsetHeight, innerHeight);
  }

  #moveTo(cursor) {
    if (!cursor?.box) return;
    this.#cursor = cursor;
    this.#hovered = null;
    const frame = this.#frame;
    const top = cursor.row * ROW_PX;
    frame.scrollTop = Math.min(top, Math.max(frame.scrollTop, top + ROW_PX - frame.clientHeight));
    this.#draw();
    this.#describe(cursor.box.node);
    const bounds = frame.getBoundingClientRect();
    this.#placeTooltip(bounds.left + cursor.box.x, bounds.top + top - frame.scrollTop + ROW_PX / 2);
    byId("spoken").textContent = this.#tooltip.innerText;
  }

  // The box in that row which shares the most width with the cursor's.
  #boxInLine(row) {
    const { x, width } = this.#cursor.box;
    const overlap = (box) => Math.min(x + width, box.x + box.width) - Math.max(x, box.x);
    const box = largest(this.#rows[row] ?? [], overlap);
    return box && overlap(box) > MIN_BOX_PX / 2 ? { row, box } : null;
  }

  #handleKey(event) {
    const { row, box } = this.#cursor;
    if (!box || event.ctrlKey || event.altKey || event.metaKey) return;
    const boxes = this.#rows[row];
    const action = {
      ArrowUp: () => this.#moveTo(this.#boxInLine(row - 1)),
      ArrowDown: () => this.#moveTo(this.#boxInLine(row + 1)),
      ArrowLeft: () => this.#moveTo({ row, box: boxes[boxes.indexOf(box) - 1] }),
      ArrowRight: () => this.#moveTo({ row, box: boxes[boxes.indexOf(box) + 1] }),
      Enter: () => this.#actions.open(box.node),
      " ": () => this.#actions.select(box.node),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
