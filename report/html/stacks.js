// The stacks as the switches leave them, and the sums over them. Nothing here touches the page.

// A value, and in a comparison the base's. `weight` is the width of a box.
class Sum {
  value = 0;
  base = 0;
  weight = 0;
  squaredMargin = 0;
  #last = null;

  add(part) {
    this.value += part.value;
    this.base += part.base;
    this.weight += part.weight;
    this.squaredMargin += part.squaredMargin;
  }

  // So that a stack counts once for a function that it passes through many times.
  addOnce(stack) {
    if (this.#last !== stack) this.add(stack);
    this.#last = stack;
  }

  get change() {
    return this.value - this.base;
  }

  // Whether sampling alone could cause the change, as for ~ in --text.
  isNoise({ marginLimit = Infinity }) {
    const margin = Math.min(Math.round(Math.sqrt(this.squaredMargin)), marginLimit);
    return this.change !== 0 && Math.abs(this.change) <= margin;
  }
}

function valuesAt(metric, index, compares) {
  const value = metric.values[index];
  const base = (compares && metric.base?.[index]) || 0;
  const squaredMargin = (metric.margins?.[index] ?? 0) ** 2;
  return { value, base, squaredMargin, weight: Math.max(Math.abs(value), Math.abs(base)) };
}

function libraryName({ fn, module, isPython }) {
  if (isPython) return "[Python]";
  return module ? baseName(module) : fn;
}

// What a box or a row can stand for. A run of frames in one file or library is one step.
const GROUPINGS = new Map([
  ["functions", { title: "Functions", name: ({ fn }) => fn }],
  ["filefunctions", { title: "Functions by file", name: ({ fn, file }) => `${fn} ${file}`.trim() }],
  ["lines", { title: "Lines", name: (at) => (at.file ? `${at.fn} ${formatPlace(at)}` : at.fn) }],
  ["addresses", { title: "Addresses", name: ({ address }) => address }],
  ["files", { title: "Files", name: (at) => at.file || libraryName(at), joinsRuns: true }],
  ["libraries", { title: "Libraries", name: libraryName, joinsRuns: true }],
]);

class View {
  names = [];
  stacks = [];
  total = new Sum();
  depth = 0;
  #numberOfName = new Map();
  #nameOfFrame = [];

  // `shape` has `compares`, `by`, `libraries`, `language`, `split`, `foldsRecursion`, `labels` as
  // [key, value], and the functions that are `merged` into their callers, `folded` with their
  // callees, or `dropped` with their stacks.
  constructor(metric, shape) {
    const { profile } = metric;
    Object.assign(this, shape, { metric, profile, unit: metric.unit });
    this.grouping = GROUPINGS.get(shape.by);
    profile.stacks.forEach((frames, index) => {
      const stack = valuesAt(metric, index, shape.compares);
      const labels = profile.labels[index];
      if (!stack.weight || shape.labels.some(([key, value]) => (labels.get(key) ?? "") !== value))
        return;
      if (shape.dropped.length && frames.some((at) => shape.dropped.includes(profile.frames[at].fn)))
        return;
      stack.index = index;
      stack.frames = this.#shownFrames(frames, labels);
      this.depth = Math.max(this.depth, stack.frames.length);
      this.stacks.push(stack);
    });
    if (shape.compares) this.#pairStacks();
    for (const stack of this.stacks) this.total.add(stack);
    this.whole = metric.hundredPercent;
    this.functions = this.#sumByName();
  }

  // Whether the switches leave out some samples.
  get isPart() {
    return this.labels.length > 0 || this.dropped.length > 0;
  }

  nameOf(frame) {
    return (this.#nameOfFrame[frame] ??= this.#addName(this.profile.frames[frame]));
  }

  #addName(frame) {
    const name = this.grouping.name(frame);
    return entryOf(this.#numberOfName, name, () => this.names.push(name) - 1);
  }

  // The entry of `functions` with this name, if any.
  find(name) {
    return this.functions[this.#numberOfName.get(name)];
  }

  #shownFrames(all, labels) {
    const { profile, language, libraries, split, merged, folded } = this;
    let frames = all;
    const keep = (isKept, otherwise) => {
      frames = frames.filter((frame, at) => isKept(profile.frames[frame], at));
      if (frames.length === 0) frames = [profile.marker(otherwise)];
    };
    const isLibraryAt = (at) => profile.frames[frames[at]]?.isLibrary;
    if (frames.length === 0) frames = [profile.marker("[no frames]")];
    const fold = folded.length ? frames.findIndex((at) => folded.includes(profile.frames[at].fn)) : -1;
    if (fold >= 0) frames = frames.slice(0, fold + 1);
    if (language === "python") keep(({ isPython }) => isPython, "[native code]");
    if (language === "native") keep(({ isPython }) => !isPython, "[Python code]");
    if (libraries === "hidden") keep(({ isLibrary }) => !isLibrary, "[library code]");
    if (libraries === "entries") keep(({ isLibrary }, at) => !isLibrary || !isLibraryAt(at - 1));
    if (merged.length) keep(({ fn }) => !merged.includes(fn), "[no frames]");
    if (this.foldsRecursion) frames = this.#withoutRecursion(frames);
    if (this.grouping.joinsRuns) {
      const nameAt = (at) => at < frames.length && this.nameOf(frames[at]);
      keep((frame, at) => nameAt(at) !== nameAt(at + 1));
    }
    if (!split) return frames;
    return [profile.marker(`[${split}: ${labels.get(split) || "none"}]`), ...frames];
  }

  // Goes from a function's outermost call straight to what its innermost one does. The innermost
  // frame of the stack always stays, so flat values do not change.
  #withoutRecursion(frames) {
    const functionAt = (at) => this.profile.frames[frames[at]].fn;
    const innermost = new Map(Array.from(frames, (frame, at) => [functionAt(at), at]));
    const kept = [];
    for (let at = 0; at < frames.length; at++) {
      at = innermost.get(functionAt(at));
      kept.push(frames[at]);
    }
    return kept;
  }

  // The two sides' stacks differ in lines that moved. Those with the same names share one width,
  // the larger side's, so that code which has gone stays in sight.
  #pairStacks() {
    const pairs = new Map();
    for (const stack of this.stacks) {
      const key = stack.frames.map((frame) => this.nameOf(frame)).join();
      stack.pair = entryOf(pairs, key, () => new Sum());
      stack.pair.add(stack);
    }
    for (const stack of this.stacks) {
      const { value, base, weight } = stack.pair;
      stack.weight *= Math.max(Math.abs(value), Math.abs(base)) / weight;
    }
  }

  // For each name: the stacks that end in it, those that pass through it, and its costliest frame.
  #sumByName() {
    const functions = [];
    const cumOfFrame = new Float64Array(this.profile.frames.length);
    for (const stack of this.stacks) {
      // Today's lines come before the base's.
      const cost = Math.abs(stack.value) || Number.MIN_VALUE;
      let entry;
      for (const frame of stack.frames) {
        const number = this.nameOf(frame);
        entry = functions[number] ??= { number, flat: new Sum(), cum: new Sum() };
        entry.cum.addOnce(stack);
        cumOfFrame[frame] += cost;
      }
      entry.flat.add(stack);
    }
    const best = [];
    cumOfFrame.forEach((cum, frame) => {
      if (!cum) return;
      const number = this.nameOf(frame);
      if (cum > (cumOfFrame[best[number]] ?? 0)) best[number] = frame;
    });
    for (const entry of functions) {
      entry.name = this.names[entry.number];
      entry.frame = this.profile.frames[best[entry.number]];
    }
    return functions;
  }

  // The program's own function that costs most, with the library code that it calls.
  get costliestOwn() {
    const costs = new Map();
    for (const { frames, weight } of this.stacks) {
      const own = frames.findLast((frame) => isOwn(this.profile.frames[frame]));
      if (own !== undefined) costs.set(this.nameOf(own), (costs.get(this.nameOf(own)) ?? 0) + weight);
    }
    return this.functions[largest([...costs], ([, cost]) => cost)?.[0]];
  }

  // `matches` is a set of names' numbers.
  stacksWith(matches) {
    return this.stacks.filter(({ frames }) => frames.some((at) => matches.has(this.nameOf(at))));
  }

  // A function's direct callers (`step` -1) or callees (1), largest first.
  neighbours(number, step) {
    const found = new Map();
    for (const stack of this.stacks) {
      stack.frames.forEach((frame, at) => {
        const next = stack.frames[at + step];
        if (this.nameOf(frame) !== number || next === undefined || this.nameOf(next) === number)
          return;
        const entry = entryOf(found, this.nameOf(next), () => ({ sum: new Sum(), sites: new Map() }));
        entry.sum.addOnce(stack);
        entry.sites.set(next, (entry.sites.get(next) ?? 0) + Math.abs(stack.value));
      });
    }
    const entries = [...found].map(([other, { sum, sites }]) => {
      const [site] = largest([...sites], ([, cost]) => cost);
      return { name: this.names[other], frame: this.profile.frames[site], sum };
    });
    return entries.sort((a, b) => b.sum.weight - a.sum.weight);
  }

  // For each file of the function, its lines' flat, cum and callees. The base's lines may have
  // moved, so they are left out.
  linesOf(fn) {
    const files = new Map();
    for (const stack of this.stacks) {
      stack.frames.forEach((number, at) => {
        const frame = this.profile.frames[number];
        if (frame.fn !== fn || !frame.file || !stack.value) return;
        const lines = entryOf(files, frame.file, () => new Map());
        const line = entryOf(lines, frame.line, () => ({ flat: new Sum(), cum: new Sum(), calls: new Map() }));
        line.cum.addOnce(stack);
        const callee = this.profile.frames[stack.frames[at + 1]]?.fn;
        if (callee === undefined) line.flat.add(stack);
        else entryOf(line.calls, callee, () => new Sum()).addOnce(stack);
      });
    }
    return files;
  }

  // "2s, 20.0% of all", or "2s → 7s (+5s)".
  describe(part) {
    const value = formatValue(part.value, this.unit);
    if (!this.compares) return `${value}, ${formatShare(part.value, this.whole)} of all`;
    const doubt = part.isNoise(this.metric) ? ", within noise" : "";
    const change = formatChange(part.change, this.unit);
    return `${formatValue(part.base, this.unit)} → ${value} (${change}${doubt})`;
  }

  // "2s", or "+5s".
  brief(part) {
    return this.compares ? briefChange(part, this.metric) : formatValue(part.value, this.unit);
  }

  // The CSS class for `brief`.
  toneOf(part) {
    return this.compares ? toneOfChange(part, this.metric) : "";
  }
}

function briefChange(part, metric) {
  return (part.isNoise(metric) ? "~ " : "") + formatChange(part.change, metric.unit);
}

function toneOfChange(part, metric) {
  if (!part.change || part.isNoise(metric)) return "";
  return part.change > 0 ? "grew" : "shrank";
}

// Whether a change belongs under the switch for "all", "grew" or "shrank".
function goesWay(change, direction) {
  return direction === "all" || (direction === "grew" ? change > 0 : change < 0);
}

function stacksThatGo(stacks, direction) {
  return stacks.filter(({ pair, value }) => goesWay(pair?.change ?? value, direction));
}

function sumOf(parts) {
  const total = new Sum();
  for (const part of parts) total.add(part);
  return total;
}
