// The chart of heap size over time.

const CHART_MARGINS_PX = { left: 68, right: 8, top: 8, bottom: 20 };
const AXIS_GAP_PX = 6;

// Takes the profile's `timeline` fact: MILLISECONDS:BYTES pairs.
function parseTimeline(text) {
  const pairs = [...text.matchAll(/(\d+):(\d+)/g)];
  return pairs.map(([, ms, bytes]) => ({ ms: Number(ms), bytes: Number(bytes) }));
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS(byId("timeline").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function drawTimeline(points) {
  const chart = byId("timeline");
  const { left, top } = CHART_MARGINS_PX;
  const right = chart.clientWidth - CHART_MARGINS_PX.right;
  const bottom = chart.clientHeight - CHART_MARGINS_PX.bottom;
  const highest = points.reduce((a, b) => (b.bytes > a.bytes ? b : a));
  const endMs = points.at(-1).ms;
  const xOf = (ms) => left + ((right - left) * ms) / (endMs || 1);
  const yOf = (bytes) => bottom - ((bottom - top) * bytes) / (highest.bytes || 1);

  chart.replaceChildren();
  for (const [share, anchor] of [[0, "start"], [0.5, "middle"], [1, "end"]]) {
    const y = yOf(highest.bytes * share);
    const size = formatValue(highest.bytes * share, "bytes");
    const time = formatValue(endMs * share, "milliseconds");
    chart.append(
      shape("line", { x1: left, x2: right, y1: y, y2: y }),
      shape("text", { x: left - AXIS_GAP_PX, y, dy: "0.35em", "text-anchor": "end" }, size),
      shape("text", { x: xOf(endMs * share), y: bottom, dy: "1.4em", "text-anchor": anchor }, time),
    );
  }
  const curve = points.map(({ ms, bytes }) => `${xOf(ms)},${yOf(bytes)}`).join(" ");
  const marker = shape("circle", { r: 3.5 });
  chart.append(
    shape("polygon", { points: `${xOf(points[0].ms)},${bottom} ${curve} ${xOf(endMs)},${bottom}` }),
    shape("polyline", { points: curve }),
    marker,
  );

  const mark = ({ ms, bytes }, prefix) => {
    marker.setAttribute("cx", xOf(ms));
    marker.setAttribute("cy", yOf(bytes));
    const reading = `${formatValue(bytes, "bytes")} at ${formatValue(ms, "milliseconds")}`;
    byId("timeline-reading").textContent = prefix + reading;
  };
  chart.onmousemove = (event) => {
    const x = event.clientX - chart.getBoundingClientRect().left;
    const distance = (point) => Math.abs(xOf(point.ms) - x);
    mark(points.reduce((a, b) => (distance(b) < distance(a) ? b : a)), "");
  };
  chart.onmouseleave = () => mark(highest, "highest: ");
  chart.onmouseleave();
}

function showTimeline(text) {
  const points = parseTimeline(text);
  if (points.length === 0) return;
  byId("timeline-section").hidden = false;
  drawTimeline(points);
  addEventListener("resize", () => drawTimeline(points));
}
