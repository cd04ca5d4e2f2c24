// The flame graph: callers at the top, each box as wide as what its stacks gained.

const ROW_HEIGHT = 18;
const NARROWEST_BOX = 2; // pixels
const MOST_BOXES = 2500;
const LIBRARY_HUES = [165, 95, 255, 208, 185, 290, 140, 225, 60, 330];

/** @type {number[][]} for each node; their order is fixed, so that boxes stay put during a drag */
const callees = parents.map(() => []);
parents.forEach((parent, node) => node && callees[parent].push(node));

/** Libraries get their hues in the order of the nodes, which is by weight. */
const libraryHue = d3.scaleOrdinal(LIBRARY_HUES).domain(
  nodeFrames.slice(1).map((index) => allFrames[index]).filter((frame) => frame.kind === "library")
    .map((frame) => frame.module));

/**
 * @typedef {object} Box
 * @property {number[]} nodes outermost first; several where a library's frames are folded
 * @property {"frame"|"above"|"merged"} role "above" is a caller of the zoomed box
 * @property {number} amount
 * @property {number} left in the units of `amount`
 * @property {number} row
 */

/** @param {number} node @returns {Frame|undefined} nothing for the root */
function frameOf(node) {
  return allFrames[nodeFrames[node]];
}

/** @param {string} query @returns {(node: number) => boolean} */
function matcher(query) {
  const wanted = query.trim().toLowerCase();
  const matches = allFrames.map(({ name, fullName, place, module }) =>
    wanted !== "" && [name, fullName, place, module].some((text) => text.toLowerCase().includes(wanted)));
  return (node) => node > 0 && matches[nodeFrames[node]];
}

/**
 * A stack counts once, however many of its frames match.
 * @param {Float64Array} total @param {(node: number) => boolean} matches @returns {number}
 */
function matchedAmount(total, matches) {
  const counted = new Uint8Array(parents.length);
  let amount = 0;
  for (let node = 1; node < parents.length; node++) {
    counted[node] = counted[parents[node]] || matches(node);
    if (counted[node] && !counted[parents[node]]) amount += total[node];
  }
  return amount;
}

/**
 * The node, and the run of callees in the same library that take all of its amount.
 * @param {number} node @param {Float64Array} total @returns {number[]}
 */
function foldedRun(node, total) {
  const run = [node];
  const inLibrary = (other) =>
    frameOf(other)?.kind === "library" && frameOf(other).module === frameOf(node).module;
  while (inLibrary(run.at(-1))) {
    const next = callees[run.at(-1)].find((callee) => total[callee] === total[node]);
    if (next === undefined || !inLibrary(next)) break;
    run.push(next);
  }
  return run;
}

/**
 * @param {Growth} growth @param {number} zoom the node that fills the width
 * @param {number} least the amount of the narrowest box @param {boolean} fold
 * @returns {Box[]}
 */
function layOut({ total, merged }, zoom, least, fold) {
  const runOf = (node) => (fold ? foldedRun(node, total) : [node]);
  const path = [];
  for (let node = parents[zoom]; node >= 0; node = parents[node]) path.unshift(node);
  const boxes = [];
  while (path.length) {
    const nodes = path.splice(0, runOf(path[0]).length);
    boxes.push({ nodes, role: "above", amount: total[nodes[0]], left: 0, row: boxes.length });
  }
  const place = (node, left, row) => {
    const nodes = runOf(node);
    const last = nodes.at(-1);
    boxes.push({ nodes, role: "frame", amount: total[node], left, row });
    for (const callee of callees[last]) {
      if (total[callee] >= least) place(callee, left, row + 1);
      left += total[callee];
    }
    if (merged[last] >= least)
      boxes.push({ nodes: [last], role: "merged", amount: merged[last], left, row: row + 1 });
  };
  place(zoom, 0, boxes.length);
  if (boxes.length <= MOST_BOXES) return boxes;
  const smallest = boxes.map((box) => box.amount).sort(d3.descending)[MOST_BOXES];
  return boxes.filter((box) => box.amount > smallest);
}

/** @param {Box} box @returns {string} */
function boxLabel({ nodes, role }) {
  const frame = frameOf(nodes[0]);
  if (role === "merged") return "smaller stacks, merged";
  if (!frame) return "all";
  if (nodes.length === 1) return frame.place ? `${frame.name} (${frame.place})` : frame.name;
  const between = nodes.length > 2 ? ` › ${nodes.length - 2} more` : "";
  return `${frame.name}${between} › ${frameOf(nodes.at(-1)).name}`;
}

/** @param {Box} box @returns {?string} */
function boxColour({ nodes, role }) {
  const frame = frameOf(nodes[0]);
  if (role === "merged") return null;
  if (!frame || frame.kind === "plumbing") return "#d9dde3";
  if (frame.kind === "user") return "#fbc490";
  if (frame.kind === "python") return "#f5dc8c";
  return `hsl(${libraryHue(frame.module)}, 50%, ${77 + 2.5 * (nodeFrames[nodes[0]] % 4)}%)`;
}

/** @param {Box} box @param {number} steady @param {number} whole @param {boolean} handles */
function showBoxTip(box, steady, whole, handles) {
  const amount = `${formatAmount(box.amount, handles)}, ${formatShare(box.amount / whole)} of all` +
    (steady ? `; ${formatAmount(steady, handles)} judged growing` : "");
  const frames = box.role === "merged" || !box.nodes[0] ? [] : box.nodes.map(frameOf);
  const names = frames.map((frame) => `${frames.length > 1 ? frame.name : frame.fullName} ${frame.place}`);
  if (names.length > 16) names.splice(8, names.length - 15, "…");
  showTip([amount, ...(frames.length ? names : [boxLabel(box)]), frames[0]?.module]);
}

/**
 * @param {Growth} growth @param {boolean} handles @param {number} zoom
 * @param {(node: number) => void} onZoom
 */
function drawFlame(growth, handles, zoom, onZoom) {
  const { total } = growth;
  const query = d3.select("#search").property("value").trim();
  const matches = matcher(query);
  const matched = matchedAmount(total, matches);
  const found = `${formatAmount(matched, handles)} matches (${formatShare(matched / total[0])})`;
  d3.select("#matches").text(!query ? "" : matched ? found : "No match");
  d3.select("#reset-zoom").property("disabled", !zoom);

  const flame = d3.select("#flame").classed("searching", query !== "").text("");
  if (!total[0]) {
    flame.style("height", null).append("p").attr("class", "quiet").text("Nothing to draw in this range.");
    return;
  }
  const width = flame.node().clientWidth || 1;
  const least = (total[zoom] * NARROWEST_BOX) / width;
  const boxes = layOut(growth, zoom, least, d3.select("#fold").property("checked"));
  const steadyAmount = (box) => (box.role === "merged" ? 0 : growth.steady[box.nodes[0]]);
  const share = (amount) => Math.min(1, amount / total[zoom]);
  flame.style("height", `${(d3.max(boxes, (box) => box.row) + 1) * ROW_HEIGHT}px`)
    .selectAll("div").data(boxes).join("div")
    .attr("class", (box) => `box ${box.role === "frame" ? frameOf(box.nodes[0])?.kind ?? "" : box.role}`)
    .classed("match", (box) => box.role !== "merged" && box.nodes.some(matches))
    .style("left", (box) => `${100 * share(box.left)}%`)
    .style("width", (box) => `${100 * share(box.amount)}%`)
    .style("top", (box) => `${box.row * ROW_HEIGHT}px`)
    .style("background-color", boxColour)
    .style("--steady", (box) => `${(100 * steadyAmount(box)) / box.amount}%`)
    .text((box) => (share(box.amount) * width > 24 ? boxLabel(box) : ""))
    .on("click", (box) => onZoom(box.nodes[0]))
    .on("mousemove", (box) => showBoxTip(box, steadyAmount(box), total[0], handles))
    .on("mouseleave", hideTip);
}
