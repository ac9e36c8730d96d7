// The headline, and the tabs below it. A tab is built when it is first opened.

const TABS = { Findings: findingsTab, Lineage: lineageTab, "Models by fault": gridTab, "Jobs and coverage": detailsTab };
const built = new Map();
const content = el("div");
const tabButtons = Object.keys(TABS).map((name) => el("button", { role: "tab", onclick: () => openTab(name) }, name));

function openTab(name) {
  const fresh = !built.has(name);
  if (fresh) built.set(name, TABS[name]());
  const tab = built.get(name);
  if (!tab.node.isConnected) content.replaceChildren(tab.node);
  for (const button of tabButtons) button.ariaSelected = button.textContent === name;
  if (fresh) tab.start?.();
  return tab;
}

function detailsTab() {
  const card = (title, ...body) => el("div.card", el("h3", title), ...body);
  const classes = audit.classes.map((it) => [`${it.id} ${it.label}`, it.state, it.detail]);
  const tables = Object.entries(audit.tables).map(([title, grid]) =>
    card(title, grid.length > 1 ? table(grid) : el("p.muted", "None found.")),
  );
  const remarks = Object.entries(audit.remarks).map(([title, lines]) => {
    const list = el("ul");
    const pages = pager(list, (line) => el("li", line), 25);
    pages.show(lines);
    return card(title, list, pages.more);
  });
  const facts = Object.entries(audit.facts).map(([label, text]) => el("p", el("strong", `${label}: `), text));
  const lanes = card("Projects", el("ul", audit.lanes.map((lane) => el("li", lane))));
  return { node: el("section.stack", tables, card("Classes", table([["class", "state", ""], ...classes]), facts), remarks, lanes) };
}

/** A large figure over a bar of `parts`, each of them [count, label, shade]. */
function headline(title, figure, caption, parts) {
  const slices = parts.map(([count, , name]) => {
    const slice = el(`i.${name}`);
    slice.style.flexGrow = count;
    return slice;
  });
  const keys = parts.map(([count, label, name]) => el("span.key", el(`i.${name}`), `${number(count)} ${label}`));
  const big = el("p.figure", el("strong", figure), el("span.muted", caption));
  return el("div.card.headline", el("h2", title), big, el("div.bar", slices), el("div.keys", keys));
}

function headlines() {
  const { verdicts, runs } = audit;
  const faults = audit.score.counts;
  const sum = (counts) => Object.values(counts).reduce((total, count) => total + count, 0);
  const count = (status) => audit.findings.filter((it) => it.status === status && (it.new || !audit.onlyNew)).length;
  const ofTests = `of ${counted(sum(verdicts), "test")}`;
  const stopping = `of ${counted(sum(faults), "fault")} would stop a job`;
  return [
    headline(audit.onlyNew ? "New findings" : "Findings", count("confirmed"), "confirmed", [
      [count("confirmed"), "confirmed", "none"],
      [count("flagged"), "flagged", "some"],
    ]),
    headline("Can the tests fail?", verdicts.effective, `${ofTests} proved effective`, [
      [verdicts.effective, "effective", "strong"],
      [verdicts.weakened, "weakened", "some"],
      [verdicts.inert, "inert", "none"],
      [verdicts.unproven, "unproven", "unknown"],
    ]),
    headline("Do they run?", runs.gating, `${ofTests} known to gate a job`, [
      [runs.gating, "gating", "strong"],
      [runs.ignored, "ignored", "some"],
      [runs.never, "never", "none"],
      [runs.unknown, "unknown", "unknown"],
    ]),
    headline("Protection", audit.unscored ? "n/a" : audit.score.text, audit.unscored || stopping, [
      [faults.stopped, "stopped", "strong"],
      [faults.ungated, "fail a test only", "ungated"],
      [faults.survived, "get through", "none"],
      [faults.not_run, "not run", "unknown"],
    ]),
  ];
}

function classTile({ id, label, state, detail }) {
  const count = audit.findings.filter((it) => it.defect === id && ["confirmed", "flagged"].includes(it.status)).length;
  const onclick = () => openTab("Findings").filter({ defect: id });
  const judged = count > 0 || state === "checked" || state === "partial";
  return el(
    "button.tile",
    { title: detail, onclick },
    el("span", el("strong", id), ` ${label}`),
    el("span.muted", judged && `${counted(count, "finding")} · `, el(`span.${state.replace("/", "")}`, state)),
  );
}

document.body.append(
  el(
    "main",
    el(
      "header",
      el("div", el("p.brand", `dq-scan ${audit.version}`), el("h1", audit.name)),
      el(`p.gate.${audit.gate}`, audit.verdict),
    ),
    el("p.muted.lanes", [...audit.lanes.slice(0, 3), ...(audit.lanes.length > 3 ? [`${audit.lanes.length - 3} more`] : [])].join(" · ")),
    audit.notes.map((note) => el("p.lanes", note)),
    el("div.headlines", headlines()),
    el("div.tiles", audit.classes.map(classTile)),
    el("nav", { role: "tablist" }, tabButtons),
    content,
  ),
);
openTab("Findings");
