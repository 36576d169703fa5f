// One function: its totals, all its callers and callees, and its source with costs by line.

const NEIGHBOURS_AT_FIRST = 5;
const CONTEXT_LINES = 8; // As in code.c
const CALLEES_ON_A_LINE = 3;

// Stands in for a line's source.
function calleesText(line) {
  const names = [...line.calls].sort((a, b) => b[1].weight - a[1].weight).map(([name]) => name);
  const more = names.length > CALLEES_ON_A_LINE ? ", …" : "";
  return names.length > 0 && hint(`calls ${names.slice(0, CALLEES_ON_A_LINE).join(", ")}${more}`);
}

class Details {
  #code;
  #onSelect;
  #shown = null;
  #opened = new Set();

  // `code` is from a file's path to its embedded lines, or null if the page has no source.
  constructor(code, onSelect) {
    this.#code = code;
    this.#onSelect = onSelect;
  }

  // `entry` is of view.functions.
  show(view, entry) {
    byId("details").hidden = !entry;
    if (!entry || entry === this.#shown?.entry) return;
    this.#shown = { view, entry };
    this.#opened.clear();
    this.#drawCalls();

    const { frame, flat, cum, name } = entry;
    const isCode = !view.grouping.joinsRuns;
    fill(byId("function"), breakable(name));
    const places = [isCode && frame.file && formatFullPlace(frame), !frame.isPython && baseName(frame.module)];
    byId("place").textContent = places.filter(Boolean).join(" in ");
    const total = (title, part) => element("span", {}, hint(title), " ", view.describe(part));
    fill(byId("totals"), [total("flat", flat), total("cum", cum)]);
    this.#drawSource(isCode ? view.linesOf(frame.fn) : new Map());
  }

  #drawCalls() {
    const { view, entry } = this.#shown;
    const titles = view.metric.card.hasPaths ? ["Held by", "Holds"] : ["Callers", "Callees"];
    [["callers", -1], ["callees", 1]].forEach(([id, step], side) => {
      const all = view.neighbours(entry.number, step);
      const isWhole = this.#opened.has(id) || all.length <= NEIGHBOURS_AT_FIRST + 1;
      const rows = all.slice(0, isWhole ? Infinity : NEIGHBOURS_AT_FIRST).map((other) =>
        element("tr", {},
          barCell(view.brief(other.sum), other.sum.weight, entry.cum.weight, view.toneOf(other.sum)),
          element("td", {}, nameLink(other.name, formatPlace(other.frame), id, this.#onSelect)),
        ),
      );
      if (!isWhole) rows.push(this.#moreRow(id, all));
      const body = makeOneTabStop(fill(element("tbody", {}), rows));
      fill(byId(id), [
        element("h3", {}, titles[side]),
        rows.length ? element("table", {}, body) : hint("None"),
      ]);
    });
  }

  #moreRow(id, all) {
    const onclick = () => {
      this.#opened.add(id);
      keepingFocus(() => this.#drawCalls());
    };
    const key = `${id} ${all[NEIGHBOURS_AT_FIRST].name}`;
    const text = `${all.length - NEIGHBOURS_AT_FIRST} more`;
    const button = element("button", { className: "link", onclick, "data-key": key }, text);
    return element("tr", {}, element("td", {}), element("td", {}, button));
  }

  #drawSource(files) {
    const cost = ([, lines]) => sum([...lines.values()].map(({ cum }) => Math.abs(cum.value)));
    const parts = [...files].sort((a, b) => cost(b) - cost(a)).map((file) => this.#listing(...file));
    const source = fill(byId("source"), parts);
    for (const window of source.querySelectorAll(".listing")) {
      const hottest = window.querySelector(".hottest");
      window.scrollTop = hottest.offsetTop - window.clientHeight / 2;
    }
  }

  #remarkOn(code) {
    if (!this.#code) return "hprof --html --embed_source puts the source here.";
    if (!code) return "The file was not found; --source_path=DIR says where it is.";
    return code.isNewer ? "The file is newer than the profile, so lines may have moved." : "";
  }

  #listing(path, lines) {
    const { view } = this.#shown;
    const code = this.#code?.get(path);
    const numbers = new Set(lines.keys());
    for (const line of lines.keys())
      for (let near = line - CONTEXT_LINES; line && near <= line + CONTEXT_LINES; near++)
        if (code && near in code.lines) numbers.add(near);

    const costs = [...lines.values()];
    const hottest = largest(costs, ({ cum }) => Math.abs(cum.value));
    const cell = (part) =>
      barCell(part?.value ? formatValue(part.value, view.unit) : "", part?.value ?? 0,
        Math.abs(hottest.cum.value));
    const rows = [...numbers].sort((a, b) => a - b).map((number, at, sorted) => {
      const line = lines.get(number);
      const row = element("tr", {}, cell(line?.flat), cell(line?.cum),
        element("td", { className: "hint" }, number ? `${number}` : "?"),
        element("td", { className: "code" }, code?.lines[number] ?? calleesText(line)));
      row.classList.toggle("hottest", line === hottest);
      row.classList.toggle("after-gap", Boolean(code) && at > 0 && sorted[at - 1] !== number - 1);
      return row;
    });

    const titles = ["flat", "cum", "line", ""].map((title) => element("th", {}, title));
    const table = element("table", {},
      element("thead", {}, element("tr", {}, ...titles)), fill(element("tbody", {}), rows));
    const remark = (view.compares ? "Values are those after the change. " : "") + this.#remarkOn(code);
    return element("div", {},
      element("h3", { title: path }, baseName(path), " ", hint(remark)),
      element("div", { className: "listing", tabIndex: 0, role: "group", "aria-label": path }, table));
  }
}
