// The grid of models against planted faults.

const LAYERS = ["mart", "other", "intermediate", "staging", "source"];

function resultBadge(result) {
  return el(`span.badge.${result}`, RESULTS[result]);
}

function gridTab() {
  const scored = audit.datasets.filter((it) => it.planted);
  const weakness = (it) => (it.stopped + it.ungated / 10) / it.planted;
  scored.sort((a, b) => LAYERS.indexOf(a.layer) - LAYERS.indexOf(b.layer) || weakness(a) - weakness(b));
  const body = el("tbody");
  const pages = pager(body, gridRow, 100);
  const total = el("p.muted.count");
  const search = searchBox("Filter by model or path", update);
  const layers = menu("All layers", scored.map((it) => it.layer), update);
  const owners = menu("All owners", scored.map((it) => it.owner), update);

  function update() {
    const words = search.value.toLowerCase().trim();
    const matches = scored.filter(
      (it) =>
        `${it.name} ${it.file}`.toLowerCase().includes(words) &&
        (!layers.value || it.layer === layers.value) &&
        (!owners.value || it.owner === owners.value),
    );
    total.textContent = `${counted(matches.length, "dataset")}: marts first, and the least protected first.`;
    pages.show(matches);
  }

  update();
  const header = el(
    "tr",
    ["dataset", "layer", ...audit.hazards].map((title) => el("th", title)),
    ["score", "tests"].map((title) => el("th.number", title)),
  );
  const grid = el("div.scroll.card", el("table.grid", el("thead", header), body));
  return { node: el("section", el("div.filters", search, layers, owners), total, grid, pages.more) };
}

function gridRow(dataset) {
  return el(
    "tr",
    el("td", datasetLink(dataset)),
    el("td.muted", dataset.layer),
    audit.hazards.map((hazard) => el("td", dataset.faults[hazard] && resultBadge(dataset.faults[hazard]))),
    el("td.number", scoreText(dataset)),
    el("td.number", dataset.tests.length),
  );
}
