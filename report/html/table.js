// The sortable table of functions. Rows are made a page at a time.

const PAGE_ROWS = 100;

function valueColumn(title, values, unit) {
  const cell = (name) => element("td", {}, formatValue(values[name], unit));
  return { title, key: (name) => values[name], cell };
}

function shareColumn(title, values, total) {
  const cell = (name) => {
    const share = formatShare(values[name], total);
    const node = element("td", { className: "share" }, share);
    node.style.setProperty("--share", share);
    return node;
  };
  return { title, key: (name) => values[name], cell };
}

function changeColumn(title, after, before, squaredMargins, view) {
  const { unit } = view;
  const cell = (name) => {
    const change = after[name] - before[name];
    if (isNoise(change, squaredMargins[name], view))
      return element("td", { title: "Within sampling noise" }, `~ ${formatChange(change, unit)}`);
    const className = change > 0 ? "grew" : change < 0 ? "shrank" : "";
    return element("td", { className }, formatChange(change, unit));
  };
  return { title, key: (name) => Math.abs(after[name] - before[name]), cell };
}

function nameColumn(names) {
  const cell = (name) => element("td", {}, names[name]);
  return { title: "name", key: (name) => names[name], cell, startsAscending: true };
}

class FunctionTable {
  #columns = [];
  #present = [];
  #names = [];
  #matches = null;
  #sortedBy = 0;
  #ascending = false;
  #rowLimit = PAGE_ROWS;
  #onPick;

  // `onPick` gets the name in a row that was clicked.
  constructor(onPick) {
    this.#onPick = onPick;
    byId("more").onclick = () => {
      this.#rowLimit *= 2;
      this.#drawRows();
    };
  }

  show(view) {
    const { stacks, values, base, squaredMargins, unit } = view;
    const after = stacks.sumByName(values);
    const before = base && stacks.sumByName(base);
    const noise = base && stacks.sumByName(squaredMargins);
    const total = sum(values);
    const columnsOf = (kind) =>
      base
        ? [
            changeColumn(`${kind} change`, after[kind], before[kind], noise[kind], view),
            valueColumn(`${kind} before`, before[kind], unit),
            valueColumn(`${kind} after`, after[kind], unit),
          ]
        : [valueColumn(kind, after[kind], unit), shareColumn(`${kind}%`, after[kind], total)];
    const columns = [...columnsOf("flat"), ...columnsOf("cum"), nameColumn(stacks.names)];
    if (columns.length !== this.#columns.length) [this.#sortedBy, this.#ascending] = [0, false];
    this.#columns = columns;
    this.#names = stacks.names;
    const isPresent = (name) => after.cum[name] || after.flat[name] || before?.cum[name];
    this.#present = [...stacks.names.keys()].filter(isPresent);
    this.#present.sort((a, b) => after.cum[b] - after.cum[a]); // The order of ties.
    this.#sort();
  }

  // `matches` is indexed by name, or null.
  filter(matches) {
    this.#matches = matches;
    this.#drawRows();
  }

  #sort() {
    const { key } = this.#columns[this.#sortedBy];
    const direction = this.#ascending ? 1 : -1;
    this.#present.sort((a, b) => direction * ((key(a) > key(b)) - (key(a) < key(b))));
    this.#rowLimit = PAGE_ROWS;
    const headings = this.#columns.map((column, index) => this.#heading(column, index));
    byId("table").tHead.rows[0].replaceChildren(...headings);
    this.#drawRows();
  }

  #heading(column, index) {
    const isSorted = index === this.#sortedBy;
    const onclick = () => {
      this.#ascending = isSorted ? !this.#ascending : Boolean(column.startsAscending);
      this.#sortedBy = index;
      this.#sort();
    };
    const heading = element("th", { onclick }, element("button", {}, column.title));
    if (isSorted) heading.setAttribute("aria-sort", this.#ascending ? "ascending" : "descending");
    return heading;
  }

  #drawRows() {
    const names = this.#present.filter((name) => !this.#matches || this.#matches[name]);
    const body = element("tbody", {});
    for (const name of names.slice(0, this.#rowLimit)) {
      const onclick = () => this.#onPick(this.#names[name]);
      body.append(element("tr", { onclick }, ...this.#columns.map(({ cell }) => cell(name))));
    }
    byId("table").tBodies[0].replaceWith(body);
    byId("more").hidden = names.length <= this.#rowLimit;
    byId("more").textContent = `Show more (${formatValue(names.length - this.#rowLimit)} left)`;
  }
}
