// The list of findings and its filters.

const STATUSES = ["confirmed", "flagged", "enabler", "hardening", "refuted", "waived"];

function findingsTab() {
  const list = el("div.findings");
  const pages = pager(list, findingCard, 40);
  const total = el("p.muted.count");
  const search = searchBox("Filter by model, path or words", update);
  const classes = menu("All classes", audit.classes.map((it) => it.id), update);
  const owners = menu("All owners", audit.datasets.map((it) => it.owner), update);
  const onlyNew = el("input", { type: "checkbox", checked: audit.onlyNew, onchange: update });
  const boxes = STATUSES.map((value) =>
    el("input", { type: "checkbox", value, checked: audit.statuses.includes(value), onchange: update }),
  );
  const chips = boxes.map((box) => {
    const count = audit.findings.filter((it) => it.status === box.value).length;
    return el("label.chip", box, box.value, el("span.muted", count));
  });

  function update() {
    const statuses = boxes.filter((box) => box.checked).map((box) => box.value);
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = audit.findings.filter(
      (it) =>
        statuses.includes(it.status) &&
        (!onlyNew.checked || it.new || !["confirmed", "flagged"].includes(it.status)) &&
        (!classes.value || [it.defect, ...it.also].includes(classes.value)) &&
        (!owners.value || it.datasets.some((dataset) => dataset.owner === owners.value)) &&
        words.every((word) => searchText(it).includes(word)),
    );
    total.textContent = matches.length ? counted(matches.length, "finding") : "No finding matches these filters.";
    pages.show(matches);
    if (matches.length) list.firstChild.open = true;
  }

  function filter({ defect = "", words = "" }) {
    classes.value = defect;
    search.value = words;
    owners.value = "";
    if (words) onlyNew.checked = false;
    update();
  }

  update();
  const filters = el("div.filters", search, classes, owners, chips, audit.compared && el("label.chip", onlyNew, "only new"));
  return { node: el("section", filters, total, list, pages.more), filter };
}

function searchText(finding) {
  finding.text ??= [
    finding.id,
    finding.rule,
    finding.title,
    ...finding.subjects,
    ...finding.locations.map((place) => place.file),
    ...finding.datasets.flatMap((dataset) => [dataset.name, dataset.file]),
  ].join(" ").toLowerCase();
  return finding.text;
}

function findingCard(finding) {
  const place = finding.locations[0];
  const summary = el(
    "summary",
    el(`span.badge.${finding.status}`, finding.status),
    el("span.class", finding.defect),
    el("span.title", finding.title),
    place && el("span.place", { title: place.file }, `${place.file.split("/").pop()}:${place.line}`),
    el("span.severity", finding.severity),
  );
  const card = el("details.finding", summary);
  card.addEventListener("toggle", () => card.append(findingBody(finding)), { once: true });
  return card;
}

function findingBody(finding) {
  const rest = (total, shown) => total > shown.length && el("span.muted", ` and ${number(total - shown.length)} more`);
  const facts = [
    ["Where", finding.locations.map(excerpt), rest(finding.locationCount, finding.locations)],
    ["Affects", finding.subjects.join(", "), rest(finding.subjectCount, finding.subjects)],
    ["Job", finding.job],
    ...finding.proofs.map((proof) => ["Proof", proof.text, proof.rows && plantedRows(proof.rows)]),
    ["Why", finding.reason],
    ["Under", finding.under && findingLink({ id: finding.under, title: `${finding.under}, to be fixed first` })],
    ["Fix", finding.fix, finding.patch && patch(finding.patch)],
    ...finding.cautions.map((caution) => ["Caution", caution]),
    ["Settle", finding.settle && ["If it is so, add to dq-scan.toml:", el("pre", finding.settle)]],
    ["Lineage", finding.datasets.length > 0 && el("span.links", finding.datasets.slice(0, 5).map(datasetLink))],
    ["Id", el("code", `${finding.id} (${finding.rule})`)],
  ];
  const told = facts.filter(([, first]) => first && first.length !== 0);
  return el("dl", told.map(([label, ...content]) => [el("dt", label), el("dd", ...content)]));
}

function findingLink(finding) {
  return el("button.link", { onclick: () => openTab("Findings").filter({ words: finding.id }) }, finding.title);
}

function excerpt(place) {
  const heading = el("div", el("code", `${place.file}:${place.line}`), el("span.muted", ` ${place.note}`));
  return el("div.excerpt", heading, place.excerpt && el("pre", place.excerpt.trim()));
}

function plantedRows({ dataset, columns, rows }) {
  const cells = rows.map((row) => row.map((cell) => cell ?? el("em", "NULL")));
  return el("figure.planted", el("figcaption.muted", `Planted in ${dataset}`), table([columns, ...cells]));
}

function patch(diff) {
  const kind = (line) => ({ "+": "added", "-": "removed" })[line[0]] ?? "muted";
  return el("pre.patch", diff.trimEnd().split("\n").map((line) => el(`div.${kind(line)}`, line)));
}
