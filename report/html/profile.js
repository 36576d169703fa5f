// Unpacks what page.c wrote, and sorts the sample types into cards.

// The sample types behind each card; the first must be there. Any other type gets a card of its
// own. `beside` are shown only in the list of stacks, and `list` is the list that opens first.
const CARDS = [
  { title: "CPU", types: ["cpu", "samples"] },
  { title: "Wall time", types: ["wall", "samples"] },
  { title: "Allocated", types: ["alloc_space", "alloc_objects"] },
  { title: "In use", types: ["inuse_space", "inuse_objects", "aged_space"], beside: ["aged_objects"] },
  { title: "Peak", types: ["peak_space"] },
  { title: "Leaked", types: ["leaked_space", "leaked_objects"], list: "stacks",
    beside: ["kept_space", "kept_objects"] },
  { title: "Waste", types: ["temporary_objects", "regrown_space", "untouched_space"], list: "waste",
    beside: ["strict_temporary_objects", "freed_objects", "regrown_objects"] },
  { title: "Pinned", types: ["pinned_space"] },
  { title: "Holders", types: ["retained_space", "retained_objects"], list: "stacks", hasPaths: true },
];

// For types whose unit does not say what they are.
const TYPE_TITLES = new Map([
  ["temporary_objects", "Temporary blocks"], ["regrown_space", "Copied to grow"],
  ["untouched_space", "Never touched"], ["aged_space", "In use, by age"],
]);
// A label whose values stand side by side at first.
const TYPE_SPLITS = new Map([["aged_space", "age"]]);
// Labels that describe a stack's blocks, and are no way to choose among samples.
const MEASURE_KEYS = ["min_size", "max_size", "lifetime", "long_lifetime"];
// Types that come from a walk of the heap, and not from samples.
const COUNTED_TYPE = /^(leaked|kept|pinned)_/;

class Profile {
  #markers = new Map();

  constructor(data, isRelative) {
    Object.assign(this, data);
    const text = (index) => data.strings[index];
    this.frames = data.frames.map(([fn, file, line, module, address = fn]) => ({
      fn: text(fn),
      file: text(file),
      line,
      module: text(module),
      address: text(address),
    }));
    classifyFrames(this.frames, data.program);
    this.stacks = unpackStacks(data.stacks);
    const labelSets = data.labelSets.map((lines) => parseLabels(lines, data.labelKeys));
    const measureSets = labelSets.map(takeMeasures);
    this.labels = data.labels.map((index) => labelSets[index]);
    this.measures = data.labels.map((index) => measureSets[index]);
    for (const metric of this.metrics) {
      metric.profile = this;
      metric.isEstimate = data.isSampledHeap && !COUNTED_TYPE.test(metric.type);
      // The allocator counts what is in use, though only samples say where it is from.
      const isCounted = data.facts.exact.split(" ").includes(metric.type.replace(/^aged_/, "inuse_"));
      metric.hasExactTotal = !metric.isEstimate || (isCounted && metric.whole === undefined);
      // What percentages are taken of. A switch never changes it, so that a part stays a part.
      metric.hundredPercent = (!isRelative && metric.whole) || sum(metric.values.map(Math.abs));
    }
  }

  // The number of a frame that stands for no code, such as a thread.
  marker(name) {
    const frame = { fn: name, file: "", line: 0, module: "", address: name, isMarker: true };
    return entryOf(this.#markers, name, () => this.frames.push(frame) - 1);
  }
}

// Returns each stack's frame numbers, root first. See write_stacks in samples.c.
function unpackStacks(packed) {
  let frameCount = 0;
  for (let at = 0; at < packed.length; at += 2 + packed[at + 1])
    frameCount += packed[at] + packed[at + 1];
  const frames = new Uint32Array(frameCount);
  const stacks = [];
  for (let at = 0, end = 0, start = 0; at < packed.length; ) {
    const shared = packed[at++];
    frames.copyWithin(end, start, start + shared);
    start = end;
    end += shared;
    for (let added = packed[at++]; added > 0; added--) frames[end++] = packed[at++];
    stacks.push(frames.subarray(start, end));
  }
  return stacks;
}

// From lines of "KEY: VALUE". A key may itself hold a colon, so the known keys are tried.
function parseLabels(lines, keys) {
  const labels = new Map();
  for (const line of lines) {
    const key = largest(keys.filter((each) => line.startsWith(`${each}: `)), (each) => each.length);
    if (key !== undefined) labels.set(key, line.slice(key.length + 2));
  }
  return labels;
}

function takeMeasures(labels) {
  if (/^\d.*s$/.test(labels.get("age") ?? "")) labels.set("age", `${labels.get("age")} or more`);
  const measures = {};
  for (const key of MEASURE_KEYS.filter((each) => labels.has(each))) {
    measures[key] = parseValue(labels.get(key));
    labels.delete(key);
  }
  return measures;
}

function cardsOf(profile) {
  const left = new Set(profile.metrics);
  const take = (type) => [...left].filter((each) => each.type === type && left.delete(each));
  const cards = CARDS.filter(({ types }) => profile.metrics.some(({ type }) => type === types[0]))
    .map((card) => ({
      ...card,
      metrics: card.types.flatMap(take),
      beside: (card.beside ?? []).flatMap(take),
    }));
  for (const metric of left) cards.push({ title: metric.type, metrics: [metric], beside: [] });
  return cards;
}

// Gives each metric its card, its total, and an id for the URL.
function indexMetrics(cards) {
  const metrics = new Map();
  for (const card of cards) {
    for (const metric of card.metrics) {
      metric.card = card;
      metric.id = metrics.has(metric.type) ? `${metric.type}.${metrics.size}` : metric.type;
      metric.total = new Sum();
      metric.values.forEach((value, index) => metric.total.add(valuesAt(metric, index, true)));
      metrics.set(metric.id, metric);
    }
  }
  return metrics;
}
