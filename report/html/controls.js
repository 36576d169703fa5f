// The cards and switches. Each is drawn from the state, and offered only where it would do something.

const UNIT_TITLES = new Map([["bytes", "Bytes"], ["nanoseconds", "Time"], ["count", "Count"]]);
const LIBRARY_CHOICES = new Map([["all", "All frames"], ["entries", "Entry points"], ["hidden", "Hidden"]]);
const LANGUAGE_CHOICES = new Map([["both", "Both"], ["python", "Python"], ["native", "Native"]]);
const DIRECTIONS = ["all", "grew", "shrank"];
const REMOVALS = new Map([["merge", "merged"], ["fold", "folded"], ["drop", "dropped"]]);
const LABEL_VALUES_MAX = 200;

function pressedButton(key, isPressed, onclick, ...children) {
  return element("button", { onclick, "data-key": key, "aria-pressed": isPressed }, ...children);
}

// `choices` is from values to titles.
function buttonGroup(title, choices, chosen, onChoose) {
  const buttons = [...choices].map(([value, text]) =>
    pressedButton(`${title} ${value}`, value === chosen, () => onChoose(value), text));
  return element("span", { className: "choices", role: "group", "aria-label": title }, ...buttons);
}

function toggle(title, isOn, onChange) {
  return pressedButton(title, isOn, () => onChange(isOn ? "0" : "1"), title);
}

function menu(title, choices, chosen, onChoose) {
  const options = [...choices].map(([value, text]) => new Option(text, value, false, value === chosen));
  // Without autocomplete="off", Back and Forward put back what the browser remembers.
  const select = element("select", { autocomplete: "off", "data-key": `menu ${title}` }, ...options);
  select.onchange = () => onChoose(select.value);
  return element("label", {}, hint(title), select);
}

function cardButton(card, chosen, onChoose) {
  const metric = card.metrics.includes(chosen) ? chosen : card.metrics[0];
  const { total, unit, base, margin, whole, warnings, hasExactTotal } = metric;
  const mark = warnings.length > 0 &&
    element("span", { className: "caution", role: "img", "aria-label": "has warnings" }, "!");
  const remarks = [
    whole !== undefined && `of ${formatValue(whole, unit)}`,
    !hasExactTotal && margin > 0 && (margin > Math.abs(total.value)
      ? `up to ${formatValue(total.value + margin, unit)}` : `± ${formatValue(margin, unit)}`),
  ];
  return pressedButton(`card ${card.metrics[0].id}`, metric === chosen, () => onChoose(metric),
    element("span", { className: "hint" }, TYPE_TITLES.get(metric.type) ?? card.title, mark),
    element("strong", {}, (hasExactTotal ? "" : "≈ ") + formatValue(total.value, unit)),
    hint(remarks.filter(Boolean).join(", ")),
    base && element("span", { className: toneOfChange(total, metric) }, briefChange(total, metric)),
  );
}

// Which switches a metric can use, and for each label its values, largest first.
function surveyOf(metric) {
  const { profile, values } = metric;
  const frames = new Set();
  let hasRecursion = false;
  const labels = new Map(profile.labelKeys.map((key) => [key, new Map()]));
  profile.stacks.forEach((stack, index) => {
    if (!values[index] && !metric.base?.[index]) return;
    for (const frame of stack) frames.add(frame);
    hasRecursion ||= new Set(Array.from(stack, (at) => profile.frames[at].fn)).size < stack.length;
    for (const [key, totals] of labels) {
      const value = profile.labels[index].get(key) ?? "";
      totals.set(value, (totals.get(value) ?? 0) + values[index]);
    }
  });
  const code = [...frames].map((frame) => profile.frames[frame]);
  const used = [...labels].filter(([, totals]) => [...totals.keys()].some(Boolean));
  return {
    kinds: new Set(code.map(kindOf)),
    hasRecursion,
    hasFiles: code.some(({ file }) => file),
    hasNegatives: values.some((value) => value < 0),
    labels: new Map(used.map(([key, totals]) => [key, [...totals].sort((a, b) => b[1] - a[1])])),
  };
}

function labelMenu(state, view, key, totals) {
  const chosen = state.get(`label.${key}`);
  if (totals.length < 2 && chosen === null && view.split !== key) return null;
  const shown = totals.filter(([value], at) => at < LABEL_VALUES_MAX || value === chosen);
  if (chosen !== null && !shown.some(([value]) => value === chosen)) shown.push([chosen, 0]);
  const choices = new Map([
    ["all", "All"],
    ["apart", "All, side by side"],
    ...shown.map(([value, total]) => [`=${value}`, `${value || "none"} (${formatValue(total, view.unit)})`]),
  ]);
  const current = chosen !== null ? `=${chosen}` : view.split === key ? "apart" : "all";
  return menu(key.replaceAll("_", " "), choices, current, (choice) =>
    state.change({
      [`label.${key}`]: choice.startsWith("=") ? choice.slice(1) : null,
      split: choice === "apart" ? key : view.split === key ? "" : view.split,
      zoom: null,
    }),
  );
}

// A button for each function that was merged, folded or dropped, which brings it back.
function removalButtons(state, key, title) {
  return state.list(key).map((name, at, names) => {
    const onclick = () => state.change({ [key]: names.filter((each) => each !== name), zoom: null });
    const properties = { className: "chip", onclick, title: `Bring ${name} back`, "data-key": `${key} ${name}` };
    return element("button", properties, `× ${title}: ${name}`);
  });
}

function switchesFor(state, view, { survey, direction }) {
  const { metric, unit } = view;
  // Where names change, the zoomed path is no longer there.
  const set = (key) => (value) => state.change({ [key]: value, zoom: null });
  const units = new Map(metric.card.metrics.map(({ id, type, unit }) =>
    [id, TYPE_TITLES.get(type) ?? UNIT_TITLES.get(unit) ?? unit]));
  const groupings = new Map([...GROUPINGS]
    .filter(([by]) => by === view.by || ["functions", "libraries"].includes(by) ||
      (survey.hasFiles && ["lines", "files"].includes(by)))
    .map(([by, { title }]) => [by, title]));
  const isTime = unit.endsWith("seconds");
  const ways = isTime ? ["Both ways", "Slower", "Faster"] : ["Both ways", "Grew", "Shrank"];
  return [
    units.size > 1 && buttonGroup("Unit", units, metric.id, (type) => state.change({ type })),
    toggle("Inverted", state.isOn("inverted"), set("inverted")),
    survey.hasRecursion && toggle("Fold recursion", view.foldsRecursion, set("recursion")),
    metric.base && toggle("Difference", view.compares, set("difference")),
    (view.compares || survey.hasNegatives) &&
      buttonGroup("Changes", DIRECTIONS.map((way, at) => [way, ways[at]]), direction, set("changes")),
    hasPython(survey) && buttonGroup("Language", LANGUAGE_CHOICES, view.language, set("language")),
    !metric.card.hasPaths &&
      menu("by", groupings, view.by, (by) => state.change({ by, zoom: null, select: null })),
    hasLibraries(survey) && menu("libraries", LIBRARY_CHOICES, view.libraries, set("libraries")),
    ...[...survey.labels].map(([key, totals]) => labelMenu(state, view, key, totals)),
    ...[...REMOVALS].flatMap(([key, title]) => removalButtons(state, key, title)),
  ];
}

function hasPython({ kinds }) {
  return kinds.has("python") || kinds.has("pythonLibrary");
}

function hasLibraries({ kinds }) {
  return kinds.has("library") || kinds.has("pythonLibrary");
}
