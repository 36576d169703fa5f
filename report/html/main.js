// Reads the data, and ties the controls to the views.

// The cards of the switch, and the sample types behind each. Other types get a card of their own.
const CARDS = [
  { title: "CPU", types: ["cpu", "samples"] },
  { title: "Wall time", types: ["wall", "samples"] },
  { title: "Allocated", types: ["alloc_space", "alloc_objects"] },
  { title: "In use", types: ["inuse_space", "inuse_objects"] },
  { title: "Peak", types: ["peak_space"] },
  { title: "Leaked", types: ["leaked_space", "leaked_objects"] },
];
const UNIT_TITLES = new Map([["bytes", "Bytes"], ["nanoseconds", "Time"], ["count", "Count"]]);

const data = JSON.parse(byId("data").textContent);
for (const each of data.metrics) each.squaredMargins = each.margins?.map((margin) => margin ** 2);
const stacks = new Stacks(data.names, data.stacks);
const cards = groupIntoCards(data.metrics);
const flame = new FlameGraph();
const table = new FunctionTable(searchExactly);
let metric = data.metrics.find(({ type }) => type === data.firstType) ?? cards[0].metrics[0];

function groupIntoCards(metrics) {
  const left = new Set(metrics);
  const take = (type) => [...left].filter((each) => each.type === type && left.delete(each));
  const known = CARDS.filter(({ types }) => metrics.some(({ type }) => type === types[0])).map(
    ({ title, types }) => ({ title, metrics: types.flatMap(take) }),
  );
  return [...known, ...[...left].map((each) => ({ title: each.type, metrics: [each] }))];
}

function choiceButton(choice, isChosen, ...children) {
  const onclick = () => {
    metric = choice;
    showMetric();
  };
  const button = element("button", { onclick }, ...children);
  button.setAttribute("aria-pressed", isChosen);
  return button;
}

function cardButton({ title, metrics }) {
  const isChosen = metrics.includes(metric);
  const shown = isChosen ? metric : metrics[0];
  const { values, base, unit } = shown;
  const lines = [element("span", {}, title), element("strong", {}, formatValue(sum(values), unit))];
  if (base) {
    const change = sum(values) - sum(base);
    const mark = isNoise(change, sum(shown.squaredMargins), shown) ? "~ " : "";
    lines.push(element("span", {}, mark + formatChange(change, unit)));
  }
  return choiceButton(metrics[0], isChosen, ...lines);
}

function showSwitch() {
  byId("metrics").replaceChildren(...cards.map(cardButton));
  const { metrics } = cards.find((card) => card.metrics.includes(metric));
  const units = metrics.map((each) =>
    choiceButton(each, each === metric, UNIT_TITLES.get(each.unit) ?? each.unit),
  );
  byId("units").replaceChildren(...(units.length > 1 ? units : []));
  byId("compare-label").hidden = !metric.base;
}

function legendOf({ values, base, inverted }) {
  if (!values.some(Boolean) && !base?.some(Boolean)) return "The profile has no such samples.";
  const direction = inverted ? "Callers are below their callees." : "Callees are below callers.";
  const colors = base
    ? " Red grew, blue shrank, grey and ~ are within sampling noise." +
      " Width is the larger of before and after."
    : "";
  return `${direction}${colors} Click to zoom, Esc to reset.`;
}

function showMetric() {
  const view = {
    stacks,
    values: metric.values,
    base: byId("compare").checked ? metric.base : undefined,
    squaredMargins: metric.squaredMargins,
    marginLimit: metric.marginLimit,
    unit: metric.unit,
    inverted: byId("inverted").checked,
  };
  showSwitch();
  byId("legend").textContent = legendOf(view);
  flame.show(view);
  table.show(view);
  search();
}

// A name matches if it holds the text, or fits it as a regular expression. Case counts only if the
// text has capitals.
function matcherFor(text) {
  const ignoresCase = text === text.toLowerCase();
  const holds = (name) => (ignoresCase ? name.toLowerCase() : name).includes(text);
  try {
    const pattern = new RegExp(text, ignoresCase ? "i" : "");
    return (name) => holds(name) || pattern.test(name);
  } catch {
    return holds;
  }
}

function search() {
  const text = byId("search").value;
  const matches = text ? stacks.names.map(matcherFor(text)) : null;
  flame.highlight(matches);
  table.filter(matches);
  const { values, unit } = metric;
  const matched = matches && stacks.sumMatching(values, matches);
  byId("matched").textContent = matches
    ? `${formatValue(matched, unit)} matched, ${formatShare(matched, sum(values))}`
    : "";
}

function searchExactly(name) {
  const pattern = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
  byId("search").value = byId("search").value === pattern ? "" : pattern;
  search();
}

function handleKey(event) {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  } else if (event.key === "Escape") {
    byId("search").value = "";
    search();
    flame.resetZoom();
  }
}

document.title = `${data.title} · hprof`;
byId("title").textContent = data.title;
byId("notes").append(...data.notes.map((note) => element("li", {}, note)));
byId("inverted").onchange = showMetric;
byId("compare").onchange = showMetric;
byId("search").oninput = search;
byId("reset").onclick = () => flame.resetZoom();
addEventListener("keydown", handleKey);
showTimeline(data.timeline);
showMetric();
