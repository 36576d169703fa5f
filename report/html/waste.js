// The list of waste: for each function that allocates, how its blocks were used.

function wasteMetrics({ metrics }) {
  const types = ["alloc_objects", "temporary_objects", "freed_objects", "regrown_space", "untouched_space"];
  const found = types.map((type) => metrics.find((metric) => metric.type === type));
  return found.every(Boolean) ? found : null;
}

// Of the median lifetimes of several stacks, the one that half their freed blocks do not exceed.
function middleLifetime(lifetimes) {
  lifetimes.sort((a, b) => a.ns - b.ns);
  let left = sum(lifetimes.map(({ blocks }) => blocks)) / 2;
  return lifetimes.find(({ blocks }) => (left -= blocks) <= 0)?.ns ?? 0;
}

// Rows follow the switches, so that hiding libraries charges their waste to the program.
function wasteRows(profile, shape) {
  const rows = new Map();
  for (const metric of wasteMetrics(profile)) {
    const view = new View(metric, { ...shape, compares: false });
    for (const { frames, index, value } of view.stacks) {
      const { name, frame } = view.functions[view.nameOf(frames.at(-1))];
      const row = entryOf(rows, name, () =>
        ({ name, frame, sums: {}, lifetimes: [], least: Infinity, most: 0 }));
      row.sums[metric.type] = (row.sums[metric.type] ?? 0) + value;
      const { min_size, max_size, lifetime } = profile.measures[index];
      row.least = Math.min(row.least, min_size ?? Infinity);
      row.most = Math.max(row.most, max_size ?? 0);
      if (lifetime && metric.type === "freed_objects") row.lifetimes.push({ ns: lifetime, blocks: value });
    }
  }
  const bytesOf = ({ sums }) => (sums.regrown_space ?? 0) + (sums.untouched_space ?? 0);
  return [...rows.values()]
    .filter((row) => row.sums.temporary_objects || bytesOf(row))
    .map((row) => ({ ...row, lifetime: middleLifetime(row.lifetimes) }))
    .sort((a, b) => bytesOf(b) - bytesOf(a));
}

function formatSizes(least, most) {
  if (!(least <= most)) return "";
  return [...new Set([least, most])].map((size) => formatValue(size, "bytes")).join("–");
}

// The card's own type comes first, since the first column is what rows are sorted by.
function wasteColumns({ type }) {
  const of = (wanted) => (row) => row.sums[wanted] ?? 0;
  const amount = (id, title, unit, help) => ({ ...valueColumn(id, title, of(id), unit), help });
  const temporary = of("temporary_objects");
  const text = (id, title, key, write, help) =>
    ({ id, title, key, help, isMinor: true, cell: (row) => element("td", {}, write(row)) });
  const amounts = [
    { ...amount("temporary_objects", "temporary", "count", "Blocks freed before their thread allocated another"),
      cell: (row) => barCell(formatValue(temporary(row)), temporary(row), of("alloc_objects")(row)) },
    amount("regrown_space", "copied", "bytes", "Bytes copied from smaller blocks to larger ones"),
    amount("untouched_space", "untouched", "bytes", "Bytes of large blocks that were never used"),
  ].sort((a, b) => (b.id === type) - (a.id === type));
  return [
    ...amounts.map((column, at) => ({ ...column, isMinor: at > 0 })),
    text("lifetime", "lifetime", (row) => row.lifetime,
      ({ lifetime }) => lifetime > 0 && `< ${formatValue(lifetime, "nanoseconds")}`, "Of half the freed blocks"),
    text("sizes", "sizes", (row) => row.most, ({ least, most }) => formatSizes(least, most), ""),
  ];
}
