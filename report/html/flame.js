// The flame graph: layout, drawing, zoom and the tooltip.

const ROW_PX = 20;
const MIN_BOX_PX = 0.75;
const MIN_LABELLED_PX = 28;
const LABEL_MARGIN_PX = 5;
// Browsers limit a canvas's height. Zooming into the last row shows what lies below it.
const MAX_ROWS = 300;
const MAX_ANCESTOR_ROWS = 40;
const TOOLTIP_GAP_PX = 14;
const COLORS = { text: "#241a12", plain: "#dcdad5", match: "#c9a2ff" };

// A name has the same warm colour in every view; names in brackets are not functions.
function nameColor(name) {
  if (name.startsWith("[")) return COLORS.plain;
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  hash >>>= 8;
  return `hsl(${12 + (hash % 36)} 92% ${66 + ((hash >> 8) % 10)}%)`;
}

function changeColor(node) {
  if (node.isNoise) return COLORS.plain;
  const change = (node.value - node.base) / node.weight;
  const strength = Math.sqrt(Math.min(Math.abs(change), 1));
  return `hsl(${change > 0 ? 2 : 212} ${90 * strength}% ${88 - 20 * strength}%)`;
}

class FlameGraph {
  #canvas = byId("flame");
  #tooltip = byId("tooltip");
  #rows = [];
  #root = null;
  #focus = null;
  #matches = null;

  constructor() {
    this.#canvas.onmousemove = (event) => this.#describe(event);
    this.#canvas.onmouseleave = () => (this.#tooltip.hidden = true);
    this.#canvas.onclick = (event) => this.#zoom(this.#nodeAt(event) ?? this.#focus);
    new ResizeObserver(() => this.#root && this.#draw()).observe(byId("flame-frame"));
  }

  show(view) {
    this.#root = CallNode.root(view);
    this.resetZoom();
  }

  // `matches` is indexed by name, or null.
  highlight(matches) {
    this.#matches = matches;
    this.#draw();
  }

  resetZoom() {
    this.#zoom(this.#root);
  }

  #zoom(node) {
    this.#focus = node;
    this.#tooltip.hidden = true;
    byId("reset").disabled = node === this.#root;
    this.#draw();
  }

  #layOut(width) {
    const rows = [];
    for (let node = this.#focus; node && rows.length < MAX_ANCESTOR_ROWS; node = node.parent)
      rows.unshift([{ node, x: 0, width }]);
    const scale = width / this.#focus.weight;
    while (rows.length < MAX_ROWS) {
      const row = [];
      for (let { node: parent, x } of rows.at(-1)) {
        for (const node of parent.children) {
          if (node.weight * scale < MIN_BOX_PX) break;
          row.push({ node, x, width: node.weight * scale });
          x += node.weight * scale;
        }
      }
      if (row.length === 0) break;
      rows.push(row);
    }
    return rows;
  }

  #colorOf(node) {
    if (this.#matches) return this.#matches[node.name] ? COLORS.match : COLORS.plain;
    if (node.view.base && node.weight) return changeColor(node);
    return node.parent ? nameColor(node.label) : COLORS.plain;
  }

  #draw() {
    const canvas = this.#canvas;
    const width = canvas.parentElement.clientWidth;
    this.#rows = this.#layOut(width);
    const height = this.#rows.length * ROW_PX;
    canvas.style.height = `${height}px`;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;

    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11.5px ${getComputedStyle(canvas).getPropertyValue("--code")}`;
    pen.textBaseline = "middle";
    const letterPx = pen.measureText("m").width;
    this.#rows.forEach((row, index) => {
      for (const box of row) this.#drawBox(pen, box, index * ROW_PX, letterPx);
    });
  }

  #drawBox(pen, { node, x, width }, y, letterPx) {
    pen.globalAlpha = node.depth < this.#focus.depth ? 0.6 : 1;
    pen.fillStyle = this.#colorOf(node);
    pen.fillRect(x, y, Math.max(width - 1, MIN_BOX_PX), ROW_PX - 1);
    if (width < MIN_LABELLED_PX) return;
    const room = width - 2 * LABEL_MARGIN_PX;
    const letters = Math.floor(room / letterPx);
    const label = node.label.length > letters ? node.label.slice(0, letters - 1) + "…" : node.label;
    pen.globalAlpha = 1;
    pen.fillStyle = COLORS.text;
    pen.fillText(label, x + LABEL_MARGIN_PX, y + ROW_PX / 2, room);
  }

  #nodeAt(event) {
    const bounds = this.#canvas.getBoundingClientRect();
    const x = event.clientX - bounds.left;
    const row = this.#rows[Math.floor((event.clientY - bounds.top) / ROW_PX)];
    return row?.find((box) => x >= box.x && x < box.x + box.width)?.node;
  }

  #describe(event) {
    const node = this.#nodeAt(event);
    const tooltip = this.#tooltip;
    tooltip.hidden = !node;
    if (!node) return;
    const { unit, base } = node.view;
    const value = formatValue(node.value, unit);
    const change = formatChange(node.value - node.base, unit);
    const doubt = node.isNoise ? ", within noise" : "";
    const detail = base
      ? `${formatValue(node.base, unit)} → ${value} (${change}${doubt})`
      : `${value}, ${formatShare(node.value, this.#root.value)} of all`;
    tooltip.replaceChildren(element("strong", {}, node.label), element("div", {}, detail));
    tooltip.style.left = "0";
    const place = (at, size, limit) =>
      Math.max(0, Math.min(at + TOOLTIP_GAP_PX, limit - size - TOOLTIP_GAP_PX)) + "px";
    tooltip.style.left = place(event.clientX, tooltip.offsetWidth, innerWidth);
    tooltip.style.top = place(event.clientY, tooltip.offsetHeight, innerHeight);
  }
}
