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

function formatChange(change, unit) {
  return (change > 0 ? "+" : "") + formatValue(change, unit);
}

function formatShare(part, whole) {
  return (whole ? (100 * part) / whole : 0).toFixed(1) + "%";
}

function byId(id) {
  return document.getElementById(id);
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
