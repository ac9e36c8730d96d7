// The lineage graph. It is drawn on a canvas, which stays quick with thousands of models.

const SHADES = {
  strong: "most stop a job",
  some: "some stop a job",
  ungated: "fail a test only",
  none: "none is caught",
  unknown: "not run or not scored",
};
const SMALLEST_LABELLED = 0.45;
const MOST_DATASETS_WITH_EDGES = 400;

function shade(dataset) {
  if (dataset.notRun === dataset.planted) return "unknown";
  if (dataset.stopped) return dataset.stopped * 2 > dataset.planted ? "strong" : "some";
  return dataset.ungated ? "ungated" : "none";
}

function lineageTab() {
  const panel = el("aside.panel");
  const graph = graphView(select);
  const search = searchBox("Find a model", () => describeMatches());

  function select(dataset) {
    graph.show(dataset ? relatives(dataset) : audit.datasets, dataset);
    if (dataset) panel.replaceChildren(...datasetDetails(dataset));
    else describeMatches();
  }

  function describeMatches() {
    const words = search.value.toLowerCase().trim();
    const matches = audit.datasets.filter((it) => (words ? it.name.toLowerCase().includes(words) : it.findings.length));
    matches.sort((a, b) => (words ? a.name.length - b.name.length : b.findings.length - a.findings.length));
    const rows = matches.slice(0, 30).map((it) => [datasetLink(it), it.findings.length]);
    panel.replaceChildren(
      el("h3", words ? counted(matches.length, "dataset") : "Most findings"),
      rows.length ? table([["dataset", "findings"], ...rows]) : "",
      el("p.muted", "Click a dataset for its own lineage. Drag to move, and scroll to zoom."),
    );
  }

  const reset = el("button", { onclick: () => ((search.value = ""), select(null)) }, "Whole graph");
  const legend = Object.entries(SHADES).map(([name, text]) => el("span.key", el(`i.${name}`), text));
  const filters = el("div.filters", search, reset, el("span.muted", "Of its planted faults:"), legend);
  return { node: el("section", filters, el("div.lineage", graph.canvas, panel)), select, start: () => select(null) };
}

function datasetDetails(dataset) {
  const faults = Object.entries(dataset.faults ?? {}).map(([hazard, result]) => [hazard, resultBadge(result)]);
  const tests = dataset.tests.map(([name, columns, verdict, runs]) => [`${name} ${columns}`, verdict, runs]);
  const list = (title, items) => items.length > 0 && [el("h4", title), el("ul", items.map((it) => el("li", it)))];
  return [
    el("h3", dataset.name),
    el("p.muted", [...new Set([dataset.kind, dataset.layer, dataset.owner, dataset.file])].filter(Boolean).join(" · ")),
    el("h4", `Protection: ${scoreText(dataset)}`, dataset.planted > 0 && `, ${dataset.notRun} not run`),
    faults.length > 0 && table([["planted fault", "result"], ...faults]),
    list("Findings", dataset.findings.map(findingLink)),
    el("h4", counted(tests.length, "test")),
    tests.length > 0 && table([["test", "verdict", "runs"], ...tests]),
    list("Reads", dataset.parents.map(datasetLink)),
    list("Read by", dataset.children.map(datasetLink)),
  ].flat().filter(Boolean);
}

function graphView(onselect) {
  const canvas = el("canvas", { role: "img", ariaLabel: "Lineage, coloured by protection" });
  const camera = { x: 0, y: 0, scale: 1 };
  let places = new Map();
  let [selected, hovered, drag, pending] = [null, null, null, false];

  function show(datasets, chosen) {
    [places, selected, hovered] = [layOut(datasets), chosen, null];
    const corners = [...places.values()];
    const width = corners.reduce((most, it) => Math.max(most, it.x), 0) + BOX.width;
    const height = corners.reduce((most, it) => Math.max(most, -it.y), BOX.down) * 2;
    const fitting = Math.min(1.1, (canvas.clientWidth - 40) / width, (canvas.clientHeight - 40) / height);
    // A chosen dataset is worth reading, even if its lineage then runs off the edge.
    camera.scale = chosen ? Math.max(fitting, 0.6) : fitting;
    const centre = camera.scale > fitting ? places.get(chosen) : { x: (width - BOX.width) / 2, y: 0 };
    camera.x = canvas.clientWidth / 2 - (centre.x + BOX.width / 2) * camera.scale;
    camera.y = canvas.clientHeight / 2 - centre.y * camera.scale;
    redraw();
  }

  function redraw() {
    if (pending) return;
    pending = true;
    requestAnimationFrame(() => {
      pending = false;
      paint(canvas, camera, places, hovered ?? selected);
    });
  }

  function datasetAt(event) {
    const [x, y] = [(event.offsetX - camera.x) / camera.scale, (event.offsetY - camera.y) / camera.scale];
    const inside = (at) => x >= at.x && x <= at.x + BOX.width && y >= at.y && y <= at.y + BOX.height;
    for (const [dataset, at] of places) if (inside(at)) return dataset;
    return null;
  }

  canvas.onpointerdown = (event) => {
    drag = { x: event.clientX, y: event.clientY, from: { ...camera }, moved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (drag) {
      const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
      drag.moved ||= Math.hypot(right, down) > 4;
      Object.assign(camera, { x: drag.from.x + right, y: drag.from.y + down });
    } else if (hovered === (hovered = datasetAt(event))) return;
    canvas.title = hovered ? `${hovered.name}: ${scoreText(hovered)}` : "";
    canvas.classList.toggle("pointing", hovered !== null);
    redraw();
  };
  canvas.onpointerup = (event) => {
    const clicked = drag && !drag.moved && datasetAt(event);
    drag = null;
    if (clicked) onselect(clicked);
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    const factor = Math.min(3, Math.max(0.01, camera.scale * Math.exp(-event.deltaY / 400))) / camera.scale;
    camera.x = event.offsetX - (event.offsetX - camera.x) * factor;
    camera.y = event.offsetY - (event.offsetY - camera.y) * factor;
    camera.scale *= factor;
    redraw();
  };
  new ResizeObserver(redraw).observe(canvas);
  return { canvas, show };
}

function paint(canvas, camera, places, lit) {
  const styles = getComputedStyle(canvas);
  const names = [...Object.keys(SHADES).flatMap((name) => [name, `${name}-soft`]), "ink", "edge", "accent"];
  const colours = Object.fromEntries(names.map((name) => [name, styles.getPropertyValue(`--${name}`)]));
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.transform(camera.scale, 0, 0, camera.scale, camera.x, camera.y);

  const edgesInto = (dataset) => dataset.parents.map((parent) => [parent, dataset]);
  if (places.size <= MOST_DATASETS_WITH_EDGES) {
    paintEdges(pen, [...places.keys()].flatMap(edgesInto), places, colours.edge, 1 / camera.scale);
  }
  const labelled = camera.scale >= SMALLEST_LABELLED;
  pen.font = `12px ${styles.fontFamily}`;
  for (const [dataset, at] of places) {
    const [x, y] = [at.x * camera.scale + camera.x, at.y * camera.scale + camera.y];
    if (x > canvas.clientWidth || y > canvas.clientHeight || Math.min(x, y) < -BOX.width * camera.scale) continue;
    pen.fillStyle = colours[labelled ? `${shade(dataset)}-soft` : shade(dataset)];
    pen.fillRect(at.x, at.y, BOX.width, BOX.height);
    if (!labelled) continue;
    pen.fillStyle = colours[shade(dataset)];
    pen.fillRect(at.x, at.y, 5, BOX.height);
    pen.fillStyle = colours.ink;
    const label = dataset.name.length > 30 ? `${dataset.name.slice(0, 12)}…${dataset.name.slice(-17)}` : dataset.name;
    pen.fillText(label, at.x + 11, at.y + 17, BOX.width - 16);
  }
  if (!lit) return;
  const own = [...edgesInto(lit), ...lit.children.map((child) => [lit, child])];
  paintEdges(pen, own, places, colours.accent, 1.5 / camera.scale);
  pen.strokeRect(places.get(lit).x, places.get(lit).y, BOX.width, BOX.height);
}

function paintEdges(pen, edges, places, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  for (const [from, to] of edges.map((ends) => ends.map((it) => places.get(it)))) {
    if (!from || !to) continue;
    const [start, half] = [from.x + BOX.width, BOX.height / 2];
    const middle = (start + to.x) / 2;
    pen.moveTo(start, from.y + half);
    pen.bezierCurveTo(middle, from.y + half, middle, to.y + half, to.x, to.y + half);
  }
  pen.stroke();
}
