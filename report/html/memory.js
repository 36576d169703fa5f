// The process's memory as a whole: heap size over time, and the parts of what is resident.

const CHART_MARGINS_PX = { left: 2, right: 6, top: 6, bottom: 16 };
const PEAK_REACH_PX = 24;
const PART_HUES = [22, 45, 150, 350, 200, 265, 95, 310];

// Takes the profile's `timeline` fact: MILLISECONDS:BYTES pairs.
function parseTimeline(text) {
  const pairs = [...text.matchAll(/(\d+):(\d+)/g)];
  return pairs.map(([, ms, bytes]) => ({ ms: Number(ms), bytes: Number(bytes) }));
}

// What the numbers of each fact stand for, and the sample type that says who is behind that.
const RESIDENT_PARTS = {
  rss: [
    ["live blocks", "inuse_space"], ["slack in blocks"], ["free, trimmable"],
    ["free, pinned", "pinned_space"], ["thread stacks"], ["own mappings"], ["files"], ["hprof's tables"],
  ],
  resident: [["live blocks", "inuse_space"], ["free in the allocator"], ["outside malloc"]],
};

function residentParts(facts) {
  const key = facts.rss ? "rss" : "resident";
  const numbers = facts[key].match(/\d+/g) ?? [];
  return RESIDENT_PARTS[key].map(([title, type], at) => ({ title, type, bytes: Number(numbers[at] ?? 0) }));
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS(byId("timeline").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function describePoint({ ms, bytes }) {
  return `${formatValue(bytes, "bytes")} at ${formatValue(ms, "milliseconds")}`;
}

class Timeline {
  #chart = byId("timeline");
  #points;
  #highest;
  #marked;
  #marker = shape("circle", { r: 3, class: "marker" });

  // `onPeak` is null if the profile does not say what the peak held.
  constructor(points, onPeak) {
    this.#points = points;
    this.#marked = this.#highest = largest(points, ({ bytes }) => bytes);
    const chart = this.#chart;
    const xOfEvent = (event) => event.clientX - chart.getBoundingClientRect().left;
    const isAtPeak = (event) =>
      onPeak && Math.abs(this.#xOf(this.#highest.ms) - xOfEvent(event)) <= PEAK_REACH_PX;

    chart.onmousemove = (event) => {
      chart.style.cursor = isAtPeak(event) ? "pointer" : "";
      const x = xOfEvent(event);
      this.#mark(largest(points, ({ ms }) => -Math.abs(this.#xOf(ms) - x)));
    };
    chart.onmouseleave = chart.onblur = () => this.#mark(null);
    chart.onclick = (event) => isAtPeak(event) && onPeak();
    chart.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (event.key === "Enter") onPeak?.();
      if (step && !event.altKey) this.#mark(points[points.indexOf(this.#marked) + step] ?? this.#marked);
    };
    Object.assign(byId("peak"), { onclick: onPeak, disabled: !onPeak });
    byId("peak").textContent = `highest: ${describePoint(this.#highest)}`;
    byId("timeline-section").hidden = false;
    new ResizeObserver(() => this.#draw()).observe(byId("timeline-section"));
  }

  #xOf(ms) {
    const { left, right } = CHART_MARGINS_PX;
    return left + ((this.#chart.clientWidth - left - right) * ms) / (this.#points.at(-1).ms || 1);
  }

  #yOf(bytes) {
    const { top, bottom } = CHART_MARGINS_PX;
    const height = this.#chart.clientHeight - top - bottom;
    return top + height * (1 - bytes / (this.#highest.bytes || 1));
  }

  #draw() {
    const points = this.#points;
    const endMs = points.at(-1).ms;
    const [left, right, y] = [this.#xOf(points[0].ms), this.#xOf(endMs), this.#yOf(0)];
    const curve = points.map(({ ms, bytes }) => `${this.#xOf(ms)},${this.#yOf(bytes)}`).join(" ");
    const times = [[0, "start"], [0.5, "middle"], [1, "end"]].map(([share, anchor]) =>
      shape("text", { x: this.#xOf(endMs * share), y, dy: "1.2em", "text-anchor": anchor },
        formatValue(endMs * share, "milliseconds")));
    const { ms, bytes } = this.#highest;
    this.#chart.replaceChildren(
      shape("line", { x1: this.#xOf(0), x2: right, y1: y, y2: y }),
      shape("polygon", { points: `${left},${y} ${curve} ${right},${y}` }),
      shape("polyline", { points: curve }),
      shape("circle", { r: 4.5, cx: this.#xOf(ms), cy: this.#yOf(bytes), class: "peak" }),
      this.#marker,
      ...times,
    );
    this.#mark(null);
  }

  #mark(point) {
    this.#marked = point ?? this.#highest;
    this.#marker.setAttribute("cx", this.#xOf(this.#marked.ms));
    this.#marker.setAttribute("cy", this.#yOf(this.#marked.bytes));
    byId("timeline-reading").textContent = point ? describePoint(point) : "";
  }
}

// `actionFor` gives what a click on a part does, or null.
function showResident({ facts, fileCount }, actionFor) {
  const parts = residentParts(facts);
  byId("resident-when").textContent = fileCount > 1 ? "in the largest process" : "when the profile was written";
  const total = sum(parts.map(({ bytes }) => bytes));
  byId("resident-section").hidden = !total;
  byId("resident-total").textContent = formatValue(total, "bytes");
  const colored = (properties, at) => {
    const node = element("i", properties);
    node.style.setProperty("--hue", PART_HUES[at % PART_HUES.length]);
    return node;
  };
  fill(byId("resident-bar"), parts.map(({ title, bytes }, at) => {
    const piece = colored({ title: `${title}: ${formatShare(bytes, total)}` }, at);
    piece.style.width = formatShare(bytes, total);
    return piece;
  }));
  fill(byId("resident-parts"), parts.map((part, at) => {
    const onclick = actionFor(part);
    const title = onclick ? element("button", { className: "link", onclick }, part.title) : part.title;
    const amount = element("b", {}, formatValue(part.bytes, "bytes"));
    return part.bytes > 0 && element("li", {}, colored({}, at), amount, " ", title);
  }));
}
