// The largest stacks, one by one. This is how leaks and holders are read.

const PAGE_STACKS = 30;
const FRAMES_AT_FIRST = 6;
const LEAK_TITLES = new Map([["direct", "Direct leak"], ["indirect", "Indirect leak"]]);

// Stacks that the switches have made alike are one entry. In a comparison lines may have moved, so
// names decide.
function mergeStacks(view, stacks) {
  const merged = new Map();
  for (const stack of stacks) {
    const labels = view.profile.labels[stack.index];
    const steps = view.compares ? stack.frames.map((frame) => view.nameOf(frame)) : stack.frames;
    const key = `${steps.join()} ${JSON.stringify([...labels])}`;
    const entry = entryOf(merged, key, () => ({ ...stack, labels, sum: new Sum(), indexes: [] }));
    if (stack.value) entry.frames = stack.frames;
    entry.sum.add(stack);
    entry.indexes.push(stack.index);
  }
  return [...merged.values()];
}

class StackList {
  #limit = PAGE_STACKS;
  #opened = new Set();
  #contents = null;
  #onSelect;
  #view;
  #entries;

  constructor(onSelect) {
    this.#onSelect = onSelect;
  }

  // `contents` says what is listed, to tell when it changes.
  show(view, stacks, contents) {
    if (contents !== this.#contents) {
      this.#contents = contents;
      this.#limit = PAGE_STACKS;
      this.#opened.clear();
      byId("list").scrollTop = 0;
    }
    this.#view = view;
    // Indirect leaks go once the direct ones are fixed, so they come last.
    const isIndirect = ({ labels }) => labels.get("leak") === "indirect";
    const size = (entry) =>
      Math.abs(entry.sum.change) + (view.compares ? 0 : this.#totalOf(entry, this.#kept(view.unit)));
    this.#entries = mergeStacks(view, stacks).filter(({ sum }) => sum.change);
    this.#entries.sort((a, b) => isIndirect(a) - isIndirect(b) || size(b) - size(a));
    this.#draw();
  }

  #kept(unit) {
    return this.#view.metric.card.beside.find((metric) => metric.unit === unit);
  }

  #totalOf({ indexes }, metric) {
    return metric ? sum(indexes.map((index) => metric.values[index])) : 0;
  }

  #draw() {
    const left = this.#entries.length - this.#limit;
    const onclick = () => {
      this.#limit *= 2;
      keepingFocus(() => this.#draw());
    };
    const items = this.#entries.slice(0, this.#limit).map((entry, at) => this.#item(entry, at));
    const more = `Show more (${formatValue(left)} left)`;
    if (left > 0)
      items.push(element("li", {}, element("button", { onclick, "data-key": "more stacks" }, more)));
    makeOneTabStop(fill(byId("stacks"), items));
  }

  // "4kB in 2 blocks", from a pair of sample types.
  #amount(entry, metrics) {
    const [space, count] = ["bytes", "count"].map((unit) => metrics.find((m) => m.unit === unit));
    if (!space || !count) return "";
    const blocks = this.#totalOf(entry, count);
    const bytes = formatValue(this.#totalOf(entry, space), "bytes");
    return blocks ? `${bytes} in ${formatCount(blocks, "block")}` : "";
  }

  #heading(entry) {
    const view = this.#view;
    const { metrics, beside } = view.metric.card;
    const leak = LEAK_TITLES.get(entry.labels.get("leak"));
    const isPair = !TYPE_TITLES.has(view.metric.type);
    const amount = !view.compares && isPair && this.#amount(entry, metrics);
    const kept = !view.compares && this.#amount(entry, beside);
    const measures = entry.indexes.map((index) => view.profile.measures[index]);
    const sizes = leak && amount && this.#totalOf(entry, metrics[1]) > 1 && formatSizes(
      measures.reduce((least, { min_size = Infinity }) => Math.min(least, min_size), Infinity),
      measures.reduce((most, { max_size = 0 }) => Math.max(most, max_size), 0));
    const labels = [...entry.labels].filter(([key]) => !leak || key !== "leak");
    return element("p", {},
      element("strong", { className: view.toneOf(entry.sum) },
        leak && `${leak} of `, amount || view.brief(entry.sum)),
      sizes && ` of ${sizes}`,
      kept && `, keeping ${kept} lost`,
      " ",
      hint(view.compares ? view.describe(entry.sum) : formatShare(entry.sum.value, view.whole)),
      ...labels.flatMap(([key, value]) => [" ", element("span", { className: "tag" }, `${key.replaceAll("_", " ")}: ${value}`)]),
    );
  }

  #item(entry, at) {
    const view = this.#view;
    const { hasPaths } = view.metric.card;
    const frames = hasPaths ? [...entry.frames] : [...entry.frames].reverse();
    const isWhole = hasPaths || this.#opened.has(at) || frames.length <= FRAMES_AT_FIRST + 1;
    const lines = frames.slice(0, isWhole ? Infinity : FRAMES_AT_FIRST).map((frame, depth) => {
      const place = formatPlace(view.profile.frames[frame]);
      const line = nameLink(view.names[view.nameOf(frame)], place, "", this.#onSelect);
      line.firstChild.dataset.key = `stack ${at} ${depth}`;
      return line;
    });
    if (!isWhole) {
      const onclick = () => {
        this.#opened.add(at);
        keepingFocus(() => this.#draw());
      };
      const properties = { className: "link", onclick, "data-key": `stack ${at} ${FRAMES_AT_FIRST}` };
      lines.push(element("button", properties, `${frames.length - FRAMES_AT_FIRST} more frames`));
    }
    const body = fill(element("div", { className: hasPaths ? "path" : "frames" }), lines);
    return element("li", {}, this.#heading(entry), body);
  }
}
