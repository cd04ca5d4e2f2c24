// The page's state, and the controls that change it.

const ALL_PROCESSES = -1;

const state = {
  /** @type {View} */
  view: makeView(allLanes, "heap"),
  /** @type {[number, number]} chart points */
  range: [0, POINTS],
  zoom: 0,
  /** @type {Set<string>} what is switched off in the legend */
  hidden: new Set(),
};

/** @param {string} id @returns {string} */
function valueOf(id) {
  return d3.select(id).property("value");
}

/**
 * The points inside a stretch of time: one just outside could fall in start-up or teardown.
 * @param {[number, number]} seconds @returns {[number, number]}
 */
function pointsWithin([start, end]) {
  const from = d3.bisectLeft(state.view.times, start - 1e-9);
  const to = d3.bisectRight(state.view.times, end + 1e-9) - 1;
  return from < to ? [from, to] : [0, POINTS];
}

/** @param {Growth} growth @param {boolean} live @returns {string} */
function rangeText({ total, released }, live) {
  const { times, handles } = state.view;
  const [start, end] = state.range.map((point) => times[point]);
  const amount = formatAmount(total[0], handles) + (handles ? " handles" : "");
  if (live) return `at ${formatSeconds(end)}: ${amount}`;
  const [first, last] = [start, end].map(iterationsAt);
  const marks = last > first ? ` (marks ${formatCount(first)} to ${formatCount(last)})` : "";
  const shrank = released ? `; other stacks −${formatAmount(released, handles)}` : "";
  return `from ${formatSeconds(start)} to ${formatSeconds(end)}${marks}: +${amount}${shrank}`;
}

function updateFlame() {
  const measure = valueOf("#measure");
  const live = measure === "live";
  const [from, to] = state.range;
  const growth = growthBetween(state.view, live ? 0 : from, to, measure === "steady");
  while (state.zoom && !growth.total[state.zoom]) state.zoom = parents[state.zoom];
  d3.select("#range").text(rangeText(growth, live));
  hideTip();
  drawFlame(growth, state.view.handles, state.zoom, zoomTo);
}

/** @param {number} node */
function zoomTo(node) {
  state.zoom = node;
  updateFlame();
}

function updateTimeline() {
  const onRange = (range) => {
    if (range[0] === state.range[0] && range[1] === state.range[1]) return;
    state.range = range;
    updateFlame();
  };
  drawTimeline(state.view, state.range, state.hidden, onRange, updateTimeline);
}

/** @param {[number, number]} [seconds] the range to choose; by default the one chosen now */
function applyFilters(seconds = state.range.map((point) => state.view.times[point])) {
  const process = Number(valueOf("#process"));
  state.view = makeView(process === ALL_PROCESSES ? allLanes : [allLanes[process]], valueOf("#domain"));
  state.range = pointsWithin(seconds);
  state.zoom = 0;
  state.hidden.clear();
  updateTimeline();
  updateFlame();
}

/** @param {Finding} finding */
function explore({ verdict, domain, stack, range }) {
  const frames = stack.map((index) => allFrames[index]).filter((frame) => frame.kind !== "plumbing");
  d3.select("#process").property("selectedIndex", 0);
  d3.select("#domain").property("value", domain);
  d3.select("#measure").property("value", verdict === "growing" ? "steady" : "grew");
  d3.select("#search").property("value", frames[0]?.place || frames[0]?.name || "");
  applyFilters(range);
  document.getElementById("explore").scrollIntoView();
}

/** @param {string} id @param {[string|number, string][]} options values and labels */
function fillSelect(id, options) {
  d3.select(id).on("change", () => applyFilters()).selectAll("option").data(options).join("option")
    .attr("value", (option) => option[0]).text((option) => option[1]);
}

function fillFilters() {
  const processes = allLanes.map((lane, index) => [index, lane.label]);
  fillSelect("#process", allLanes.length > 1 ? [[ALL_PROCESSES, "all"], ...processes] : processes);
  const names = new Set([
    ...report.findings.filter(hasBlocks).map((finding) => finding.domain),
    ...allLanes.flatMap((lane) => [...lane.domains.keys()]),
  ]);
  const label = (name) => (makeView(allLanes, name).handles ? `${name} (handles)` : name);
  fillSelect("#domain", [...(names.size ? names : ["heap"])].map((name) => [name, label(name)]));
}

/** @returns {string} */
function mergedText() {
  const { stacks, mergedStacks, mergedProcesses } = report.timeline;
  const merged = mergedStacks
    ? `To keep this page small, the ${formatCount(mergedStacks)} smallest are merged into their ` +
      "callers, as hatched boxes; totals include them."
    : "None is merged.";
  const summed = mergedProcesses
    ? ` The ${formatCount(mergedProcesses)} smallest processes are summed into one.` : "";
  return "Click a box to zoom in. A red underline is the part judged growing. " +
    `${plural(stacks, "stack")} held memory at the ${POINTS} charted times. ${merged}${summed}`;
}

function start() {
  drawVerdict();
  drawFindings(explore);
  fillFilters();
  d3.select("#merged").text(mergedText());
  d3.selectAll("#measure, #fold").on("change", updateFlame);
  d3.select("#search").on("input", updateFlame);
  d3.select("#reset-zoom").on("click", () => zoomTo(0));
  d3.select(window).on("resize", () => {
    updateTimeline();
    updateFlame();
    drawJob();
  });
  drawJob();
  drawChurn("calls");
  d3.select("#churn-order").on("change", function () { drawChurn(this.value); });
  if (report.at !== null) d3.select("#measure").property("value", "live");
  applyFilters(report.at !== null ? [0, report.at] : report.findings[0]?.range ?? report.range);
}

start();
