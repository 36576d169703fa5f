// Reads the data, and draws the whole page from the state.

const KIND_TITLES = new Map([
  ["own", "program"], ["library", "library"], ["python", "Python"], ["pythonLibrary", "Python library"],
  ["wait", "waiting"],
]);
const LIST_TITLES = new Map([
  ["functions", "Functions"], ["tree", "Call tree"], ["stacks", "Stacks"], ["waste", "Waste"],
]);
const PATH_LIST_TITLES = new Map([["functions", "Names"], ["tree", "Tree"], ["stacks", "Paths"]]);
// The lines of --text's heading that the page shows in its own way.
const SHOWN_ELSEWHERE = /^(File|Command|Type|Allocated|In use|Peak|Leaked|Resident):/;

const data = JSON.parse(byId("data").textContent);
const profiles = data.profiles.map((each) => new Profile(each, data.isRelative));
const cards = profiles.flatMap(cardsOf);
const metrics = indexMetrics(cards);
const state = new State(
  { ...data.start, difference: "1", gather: "1", inverted: "0", language: "both", libraries: "all",
    recursion: "0", search: "", tall: "0", zoom: "" },
  () => keepingFocus(render),
);
const flame = new FlameGraph({ open: openBox, select: ({ entry }) => entry && select(entry.name) });
const table = new SortedTable({ select: selectOrUnselect, sort: (sort) => state.change({ sort }) });
const stackList = new StackList(select);
const callTree = new CallTree({ select, point: ({ entry }) => entry && showDetails(currentScene(), entry) });
const details = new Details(data.code && new Map(data.code.map((file) => [file.path, file])), select);
const cache = new Map();

// Keeps the last result under each name, and makes it again only when the inputs differ.
function cached(name, inputs, make) {
  const key = JSON.stringify(inputs);
  if (cache.get(name)?.key !== key) cache.set(name, { key, value: make() });
  return cache.get(name).value;
}

function select(name) {
  state.change({ select: name, gather: null });
}

function selectOrUnselect(name) {
  select(state.get("select") === name ? null : name);
}

function openBox(node) {
  if (cache.get("tree").value.isGathered) select(node.label);
  else state.change({ zoom: node.path, select: null });
}

function chooseMetric({ id }) {
  state.change({ type: id, zoom: null, list: null, split: null });
}

// The action that shows a sample type, or null if the page has none such.
function actionForType(type) {
  return metrics.has(type) ? () => chooseMetric(metrics.get(type)) : null;
}

function reset() {
  state.change({ search: null, select: null, zoom: null, gather: null });
}

// A switch that this metric does not offer does not act on it either.
function shapeFor(metric, survey) {
  const choice = (key, choices, isOffered) => state.choice(key, [...choices.keys()].slice(0, isOffered ? Infinity : 1));
  const split = TYPE_SPLITS.get(metric.type);
  const labels = [...survey.labels.keys()].map((key) => [key, state.get(`label.${key}`)]);
  return {
    compares: Boolean(metric.base) && state.isOn("difference"),
    by: choice("by", GROUPINGS, !metric.card.hasPaths),
    libraries: choice("libraries", LIBRARY_CHOICES, hasLibraries(survey)),
    language: choice("language", LANGUAGE_CHOICES, hasPython(survey)),
    split: state.choice("split", [survey.labels.has(split) ? split : "", "", ...survey.labels.keys()]),
    merged: state.list("merge"),
    folded: state.list("fold"),
    foldsRecursion: survey.hasRecursion && state.isOn("recursion"),
    dropped: state.list("drop"),
    labels: labels.filter(([, value]) => value !== null),
  };
}

// Everything that follows from the state.
function currentScene() {
  const metric = metrics.get(state.get("type")) ?? metrics.get(data.start.type) ?? cards[0].metrics[0];
  const survey = (metric.survey ??= surveyOf(metric));
  const shape = shapeFor(metric, survey);
  const viewKey = [metric.id, shape];
  const view = cached("view", viewKey, () => new View(metric, shape));
  const direction = view.compares || survey.hasNegatives ? state.choice("changes", DIRECTIONS) : "all";
  const text = state.get("search");
  const search = text ? cached("search", [viewKey, text], () => searchFor(view, text)) : null;
  const selected = state.get("select");
  const entry = view.find(selected);
  const matches = selected === null ? search?.matches : new Set(entry ? [entry.number] : []);
  const gathers = matches?.size > 0 && state.isOn("gather");
  const step = state.isOn("inverted") ? -1 : 1;

  const tree = cached("tree", [viewKey, direction, step, gathers && [selected, text]], () => {
    const stacks = stacksThatGo(view.stacks, direction);
    if (gathers) return gatheredTree(view, stacks, step, matches);
    const isPart = metric.whole !== undefined || view.isPart || direction !== "all";
    return wholeTree(view, stacks, step, isPart ? "the part shown" : "all");
  });
  const zoomed = gathers ? null : tree.below[0].follow(state.get("zoom"));
  return { view, viewKey, survey, direction, text, search, selected, entry, matches, step, tree, zoomed };
}

function showHeader({ view: { metric } }) {
  const { heading, whole, scale, total, unit } = metric;
  byId("notes").textContent = heading.filter((line) => !SHOWN_ELSEWHERE.test(line)).join("  ·  ");
  fill(byId("metrics"), cards.map((card) => cardButton(card, metric, chooseMetric)));
  const part = whole === undefined ? "" :
    `: ${formatValue(total.value, unit)} of ${formatValue(whole, unit)}, ${formatShare(total.value, whole)}`;
  const filters = data.filters.length > 0 &&
    `This page holds only what ${data.filters.join(" ")} left${part}.`;
  const scaled = scale !== 1 && `--normalize has multiplied the newer profile's values by ${scale}.`;
  const warnings = [filters, scaled, ...metric.warnings].filter(Boolean);
  fill(byId("warnings"), warnings.map((text) => element("li", {}, text)));
}

function statusOf({ view, search, selected, entry, matches }) {
  if (selected !== null)
    return entry ? `${selected}: ${view.describe(entry.cum)}` : `${selected} has no samples here`;
  if (!search) return view.isPart ? `Showing ${view.describe(view.total)}` : "";
  if (matches.size === 0) return "Nothing matches";
  const total = view.describe(sumOf(view.stacksWith(matches)));
  return `${formatValue(matches.size)} matched${search.how}: ${total}`;
}

function legendOf({ view, survey, step, tree }) {
  if (!sumOf(tree.below).weight) {
    if (view.metric.total.weight || view.metric.whole) return ["The switches and filters leave no samples."];
    return ["The profile has no such samples."];
  }
  const swatch = (color, title) => {
    const mark = element("i", {});
    mark.style.background = color;
    return element("span", { className: "swatch" }, mark, title);
  };
  const kinds = [...KIND_TITLES].filter(([kind]) => survey.kinds.has(kind));
  const colors = view.compares
    ? [swatch(changeColor(1), "grew"), swatch(changeColor(-1), "shrank"),
       swatch(theme().plain, "within sampling noise (~)"), "Width is the larger of before and after. "]
    : kinds.length > 1 ? kinds.map(([kind, title]) => swatch(kindColor(kind), title)) : [];
  const sides = view.metric.card.hasPaths ? ["Holders", "what they hold"] : ["Callers", "callees"];
  const order = `${sides[0]} are ${step > 0 ? "above" : "below"} ${sides[1]}.`;
  return [...colors, order, view.metric.isEstimate && " Values are estimates from samples."];
}

function instructionsFor({ view, zoomed }) {
  if (zoomed?.parent) return "Click a box above, or press Esc, to zoom out.";
  const around = view.metric.card.hasPaths ? "paths through it" : "its callers and callees";
  return `Click a box to zoom. Shift-click it, or click a name below, for all ${around}.`;
}

function showGraph(scene) {
  const { view, matches, tree, zoomed } = scene;
  fill(byId("switches"), switchesFor(state, view, scene));
  if (byId("search").value !== scene.text) byId("search").value = scene.text;
  const status = statusOf(scene);
  byId("status").textContent = byId("status").title = status || instructionsFor(scene);
  byId("status").classList.toggle("hint", !status);
  byId("gather").hidden = !matches?.size;
  byId("gather").textContent = state.isOn("gather") ? "Mark in the whole graph" : "Gather from all stacks";
  byId("reset").disabled = !matches && !zoomed?.parent;
  fill(byId("legend"), legendOf(scene));
  // The height does not follow zoom or selection, so that nothing moves under the pointer.
  byId("flame-frame").style.setProperty("--rows", view.depth + 1);
  const isTall = byId("flame-frame").classList.toggle("tall", state.isOn("tall"));
  byId("tall").textContent = isTall ? "Shorter" : "Taller";
  byId("tall").hidden = !isTall && byId("flame-frame").clientHeight >= (view.depth + 1) * ROW_PX;
  flame.show(tree, zoomed, matches);
}

// Returns the name at the top of the list.
function showList(scene) {
  const { view, direction, search, selected } = scene;
  const { card, profile } = view.metric;
  const lists = [...(card.hasPaths ? PATH_LIST_TITLES : LIST_TITLES)]
    .filter(([list]) => list !== "waste" || (card.list === list && wasteMetrics(profile)));
  const offered = lists.map(([list]) => list);
  const first = offered.includes(card.list) ? card.list : "functions";
  const list = state.choice("list", [first, ...offered]);
  const choose = (choice) => state.change({ list: choice === first ? null : choice });
  fill(byId("lists"), [buttonGroup("List", lists, list, choose)]);
  byId("table").hidden = byId("more").hidden = list === "stacks" || list === "tree";
  byId("tree").hidden = list !== "tree";
  byId("stacks").hidden = list !== "stacks";
  const contents = JSON.stringify([scene.viewKey, direction, scene.text, list]);

  if (list === "tree") {
    const { zoomed, tree } = scene;
    callTree.show(!zoomed ? tree.below : zoomed.parent ? [zoomed] : zoomed.children);
    return null;
  }
  if (list === "stacks") {
    const stacks = search ? view.stacksWith(search.matches) : view.stacks;
    stackList.show(view, stacksThatGo(stacks, direction), contents);
    return null;
  }
  const sort = state.get("sort");
  const { columns, rows } = list === "waste" ? wasteTable(scene) : functionTable(scene, sort);
  table.show({ columns, rows, sort, selected, contents });
  return rows[0]?.name;
}

function wasteTable({ view, viewKey: [, shape], search }) {
  const rows = cached("waste", shape, () => wasteRows(view.profile, shape))
    .filter(({ name }) => !search || search.matches.has(view.find(name)?.number))
    .map((row) => ({ ...row, place: view.grouping.joinsRuns ? "" : formatPlace(row.frame) }));
  return { columns: wasteColumns(view.metric), rows };
}

function functionTable({ view, search, direction }, sort) {
  // As for --drop_negative in --text, a function's own change decides if it has one.
  const changeOf = ({ flat, cum }) => (!sort.includes("cum") && flat.change) || cum.change;
  const rows = view.functions
    .filter((entry) => (!search || search.matches.has(entry.number)) && goesWay(changeOf(entry), direction))
    .map((entry) => ({ ...entry, place: view.grouping.joinsRuns ? "" : formatPlace(entry.frame) }))
    .sort((a, b) => b.cum.weight - a.cum.weight);
  return { columns: functionColumns(view), rows };
}

function render() {
  const scene = currentScene();
  const { view, entry, zoomed, tree } = scene;
  showHeader(scene);
  showGraph(scene);
  const topName = showList(scene);
  const gathered = tree.isGathered ? tree.below[0]?.entry : null;
  const costliest = () => largest(view.functions, ({ flat }) => flat.weight);
  const own = () => (view.compares || scene.search ? null : cached("own", scene.viewKey, () => view.costliestOwn));
  showDetails(scene, entry ?? gathered ?? zoomed?.entry ?? own() ?? view.find(topName) ?? costliest());
}

function showDetails({ view, entry, tree }, shown) {
  details.show(view, shown);
  byId("select").hidden = shown === entry && tree.isGathered;
  byId("select").onclick = () => {
    select(shown.name);
    byId("graph").scrollIntoView({ block: "nearest" });
  };
  for (const key of REMOVALS.keys()) {
    byId(key).hidden = view.grouping.joinsRuns || Boolean(shown?.frame.isMarker);
    byId(key).onclick = () =>
      state.change({ [key]: [...state.list(key), shown.frame.fn], select: null, search: null, zoom: null });
  }
}

function handleKey(event) {
  if (event.ctrlKey || event.metaKey) return;
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
    byId("search").select();
  } else if (event.key === "Escape") {
    reset();
  } else if (event.key === "Enter" && event.target === byId("search")) {
    const { tree } = currentScene();
    if (tree.isGathered && tree.below.length) select(tree.below[0].label);
  }
}

function showMemory() {
  const having = (key) => profiles.find(({ facts }) => facts[key]);
  const points = parseTimeline(having("timeline")?.facts.timeline ?? "");
  if (points.length) new Timeline(points, actionForType("peak_space"));
  const profile = having("rss") ?? having("resident");
  if (profile) showResident(profile, ({ type }) => actionForType(type));
}

document.title = `${data.title} · hprof`;
byId("title").textContent = data.title;
byId("search").oninput = ({ target }) => state.change({ search: target.value, select: null }, { isTyped: true });
byId("gather").onclick = () => state.change({ gather: state.isOn("gather") ? "0" : "1" });
byId("tall").onclick = () => {
  state.change({ tall: state.isOn("tall") ? "0" : "1" });
  byId("graph").scrollIntoView({ block: "nearest" });
};
byId("reset").onclick = reset;
addEventListener("keydown", handleKey);
darkScheme.onchange = () => keepingFocus(render);
showMemory();
render();
