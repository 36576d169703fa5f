// The sortable tables. Rows are made a page at a time.

const PAGE_ROWS = 100;

// A column has an `id` for the URL, a `title`, a `key` to sort by and a `cell`. Narrow screens
// leave out those that are `isMinor`.
function valueColumn(id, title, key, unit) {
  return { id, title, key, cell: (row) => element("td", {}, formatValue(key(row), unit)) };
}

function functionColumns(view) {
  const columnsOf = (kind, help) => {
    const value = (row) => row[kind].value;
    if (!view.compares) {
      const share = (row) => barCell(formatShare(value(row), view.whole), value(row), view.whole);
      return [
        { ...valueColumn(kind, kind, value, view.unit), help },
        { id: `${kind}%`, title: `${kind}%`, key: value, cell: share, isMinor: true },
      ];
    }
    const change = ({ [kind]: part }) => {
      const title = part.isNoise(view.metric) ? "Within sampling noise" : "";
      return element("td", { className: view.toneOf(part), title }, view.brief(part));
    };
    const side = (name, key) => ({
      ...valueColumn(`${kind}-${name}`, `${kind} ${name}`, key, view.unit),
      isMinor: true,
    });
    return [
      { id: kind, title: `${kind} change`, key: (row) => Math.abs(row[kind].change), cell: change, help },
      ...(kind === "cum" ? [side("before", (row) => row[kind].base), side("after", value)] : []),
    ];
  };
  return [...columnsOf("flat", "In the function itself"), ...columnsOf("cum", "With its callees")];
}

// A long name breaks after one of its scopes.
function breakable(name) {
  return name.split(/(?<=::|\.)/).flatMap((part) => [part, element("wbr", {})]);
}

// A name that selects its function, and where that is.
function nameLink(name, place, key, onSelect) {
  const onclick = (event) => {
    event.stopPropagation();
    onSelect(name);
  };
  const button = element("button", { className: "name", onclick, "data-key": `${key} ${name}` });
  fill(button, breakable(name));
  const isNews = place && !name.includes(place);
  return element("div", { className: "named" }, button, isNews && hint(place));
}

class SortedTable {
  #rowLimit = PAGE_ROWS;
  #shown = null;
  #actions;

  // `select` gets the name in a row that was clicked, and `sort` a column's id.
  constructor(actions) {
    this.#actions = actions;
    byId("more").onclick = () => {
      const firstNew = this.#rowLimit;
      this.#rowLimit *= 2;
      this.#drawRows();
      byId("table").tBodies[0].rows[firstNew].querySelector("button").focus();
    };
  }

  // A row has a `name` and a `place`; ties stay in the order given. `sort` is a column's id, with
  // "-" before it for the opposite order. `contents` says what is listed, to tell when it changes.
  show({ columns, rows, sort, selected, contents }) {
    const name = {
      id: "name",
      title: "name",
      key: (row) => row.name,
      cell: (row) => element("td", {}, nameLink(row.name, row.place, "row", this.#actions.select)),
    };
    const sortedBy = [name, ...columns].find(({ id }) => id === sort.replace(/^-/, "")) ?? columns[0];
    const isReversed = sort === `-${sortedBy.id}`;
    const direction = isReversed === (sortedBy === name) ? -1 : 1;
    const { key } = sortedBy;
    rows.sort((a, b) => direction * ((key(a) > key(b)) - (key(a) < key(b))));

    if (`${contents} ${sort}` !== this.#shown?.contents) {
      this.#rowLimit = PAGE_ROWS;
      byId("list").scrollTop = 0;
    }
    this.#shown = { columns: [name, ...columns], rows, selected, contents: `${contents} ${sort}` };
    const headings = this.#shown.columns.map((column) => {
      const isSorted = column === sortedBy;
      const onclick = () => this.#actions.sort((isSorted && !isReversed ? "-" : "") + column.id);
      const properties = { onclick, title: column.help ?? "", "data-key": `sort ${column.id}` };
      const heading = element("th", {}, element("button", properties, column.title));
      heading.classList.toggle("minor", Boolean(column.isMinor));
      if (isSorted) heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      return heading;
    });
    fill(byId("table").tHead.rows[0], headings);
    this.#drawRows();
  }

  #drawRows() {
    const { columns, rows, selected } = this.#shown;
    const lines = rows.slice(0, this.#rowLimit).map((row) => {
      const cells = columns.map((column) => {
        const cell = column.cell(row);
        cell.classList.toggle("minor", Boolean(column.isMinor));
        return cell;
      });
      const onclick = () => {
        cells[0].querySelector("button").focus();
        this.#actions.select(row.name);
      };
      return element("tr", { onclick, "aria-current": row.name === selected }, ...cells);
    });
    makeOneTabStop(fill(byId("table").tBodies[0], lines));
    byId("more").hidden = rows.length <= this.#rowLimit;
    byId("more").textContent = `Show more (${formatValue(rows.length - this.#rowLimit)} left)`;
  }
}
