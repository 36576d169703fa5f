// Numbers as text, and text as elements. The scripts are joined into one module, in the order
// that meson.build gives. Text from a profile reaches the page only as text nodes or canvas text.

// For each unit, the sizes in which it is shown, ascending. They agree with --text.
const SCALES = new Map([
  ["bytes", [[1, "B"], [2 ** 10, "kB"], [2 ** 20, "MB"], [2 ** 30, "GB"], [2 ** 40, "TB"]]],
  ["nanoseconds", [[1, "ns"], [1e3, "us"], [1e6, "ms"], [1e9, "s"]]],
  ["microseconds", [[1, "us"], [1e3, "ms"], [1e6, "s"]]],
  ["milliseconds", [[1, "ms"], [1e3, "s"]]],
]);

function formatValue(value, unit) {
  const scales = SCALES.get(unit);
  if (!scales || value === 0) return value.toLocaleString("en-US");
  const [size, suffix] = scales.findLast(([size]) => Math.abs(value) >= size) ?? scales[0];
  return Number((value / size).toFixed(2)) + suffix;
}

// The reverse of formatValue, as exact as the text is.
function parseValue(text) {
  const scale = [...SCALES.values()].flat().find(([, suffix]) => suffix === text.replace(/^[-\d.]+/, ""));
  return parseFloat(text) * (scale?.[0] ?? 1);
}

function formatChange(change, unit) {
  return (change > 0 ? "+" : "") + formatValue(change, unit);
}

function formatShare(part, whole) {
  return (whole ? (100 * part) / whole : 0).toFixed(1) + "%";
}

function formatCount(count, noun) {
  return `${formatValue(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

// Where a frame is: its file and line, or else its library.
function formatPlace({ file, line, module }, shorten = baseName) {
  if (!file) return shorten(module);
  return line ? `${shorten(file)}:${line}` : shorten(file);
}

function formatFullPlace(frame) {
  return formatPlace(frame, (path) => path);
}

function byId(id) {
  return document.getElementById(id);
}

// Children that are false, null or empty are left out.
function element(tag, properties, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  return fill(node, children);
}

function fill(node, children) {
  node.replaceChildren();
  for (const child of children) if (child) node.append(child);
  return node;
}

function hint(text) {
  return text && element("span", { className: "hint" }, text);
}

// A cell whose background shows a share.
function barCell(text, part, whole, className = "") {
  const cell = element("td", { className: `bar ${className}` }, text);
  cell.style.setProperty("--share", formatShare(Math.abs(part), whole));
  return cell;
}

// Returns the map's value for the key, which `make` supplies at first.
function entryOf(map, key, make) {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}

function largest(items, measure) {
  return items.reduce((a, b) => (measure(b) > measure(a) ? b : a), items[0]);
}

function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
