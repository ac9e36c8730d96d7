// Places datasets in columns by their depth in the lineage.

const BOX = { width: 190, height: 26, across: 250, down: 34, wrapped: 200 };

/** A map from each dataset to its top left corner. */
function layOut(datasets) {
  const columns = byDepth(datasets);
  const rank = new Map();
  const mean = (others, otherwise) => {
    const known = others.filter((it) => rank.has(it));
    return known.length ? known.reduce((sum, it) => sum + rank.get(it), 0) / known.length : otherwise;
  };
  // Sorting each column by where its neighbours sit, there and back, uncrosses most edges.
  for (const [sweep, side] of [[columns, "parents"], [columns.toReversed(), "children"], [columns, "parents"]]) {
    for (const column of sweep) {
      const pull = new Map(column.map((it) => [it, mean(it[side], rank.get(it) ?? 0.5)]));
      column.sort((a, b) => pull.get(a) - pull.get(b));
      column.forEach((it, index) => rank.set(it, (index + 0.5) / column.length));
    }
  }
  // A tall column wraps, so that thousands of models still make a picture about as wide as a screen.
  const tallest = Math.max(24, Math.ceil(Math.sqrt(datasets.length * 3.6)));
  const places = new Map();
  let left = 0;
  for (const column of columns) {
    const strips = Math.ceil(column.length / tallest);
    const rows = Math.ceil(column.length / strips);
    column.forEach((dataset, index) => {
      const y = (Math.floor(index / strips) - rows / 2) * BOX.down;
      places.set(dataset, { x: left + (index % strips) * BOX.wrapped, y });
    });
    left += (strips - 1) * BOX.wrapped + BOX.across;
  }
  return places;
}

/** Each dataset goes one column past its deepest parent. Those in a cycle keep the depth they had reached. */
function byDepth(datasets) {
  const depth = new Map(datasets.map((it) => [it, 0]));
  const waiting = new Map(datasets.map((it) => [it, it.parents.filter((parent) => depth.has(parent)).length]));
  const ready = datasets.filter((it) => waiting.get(it) === 0);
  for (const dataset of ready) {
    for (const child of dataset.children.filter((it) => depth.has(it))) {
      depth.set(child, Math.max(depth.get(child), depth.get(dataset) + 1));
      waiting.set(child, waiting.get(child) - 1);
      if (waiting.get(child) === 0) ready.push(child);
    }
  }
  const columns = [];
  for (const dataset of datasets) (columns[depth.get(dataset)] ??= []).push(dataset);
  return columns.filter(Boolean);
}

/** The dataset with all that it reads and all that reads it. */
function relatives(dataset) {
  const reach = (side) => {
    const found = new Set([dataset]);
    for (const member of found) for (const other of member[side]) found.add(other);
    return found;
  };
  return [...new Set([...reach("parents"), ...reach("children")])];
}
