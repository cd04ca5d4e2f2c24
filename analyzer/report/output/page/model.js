// The data that html.c and html_timeline.c write, and the sums that the charts take from it.

/**
 * @typedef {object} Frame
 * @property {string} name without template arguments and parameters
 * @property {string} fullName
 * @property {string} place "file:line", or ""
 * @property {string} module
 * @property {"user"|"python"|"library"|"plumbing"} kind
 *
 * @typedef {Float64Array} Changes a level over a lane's chart points, as pairs: how many points
 *   after the last change, and by how much. It is 0 at point 0, the lane's start.
 * @typedef {{key: number, changes: Changes}} Series
 *
 * @typedef {object} LaneDomain
 * @property {boolean} handles it counts blocks, not bytes
 * @property {Series[]} bands keyed by an index into `timeline.bands`
 * @property {Series[]} stacks keyed by KEYS_PER_NODE times a node of the call tree, plus the KEY_
 *   flags. A node comes after its parent, and node 0 is the root.
 * @property {Series[]} young keyed alike: the part of a growing stack that is too young to count
 *
 * @typedef {object} Lane one process, or the sum of the lesser ones
 * @property {string} label
 * @property {number} start in seconds
 * @property {number} end
 * @property {Changes} resident
 * @property {Map<string, LaneDomain>} domains
 *
 * @typedef {object} View what the filters let through, on one row of chart points
 * @property {Lane[]} lanes
 * @property {string} domain
 * @property {boolean} handles
 * @property {number[]} times of each point
 */

const KEY_MERGED = 1; // stacks that go on below the node, in frames that the page left out
const KEY_GROWS = 2; // stacks that were judged growing
const KEYS_PER_NODE = 4;

const report = JSON.parse(d3.select("#data").text());
const { points: POINTS, parents, nodeFrames } = report.timeline;

/** @type {Frame[]} */
const allFrames = report.frames.map(([name, place, module, kind, fullName = name]) => ({
  name, place, module, kind, fullName,
}));

/** @param {string} text @returns {Changes} */
function readChanges(text) {
  return Float64Array.from(text ? text.split(" ") : []);
}

/** @param {[number, string][]} rows @returns {Series[]} */
function readSeries(rows) {
  return rows.map(([key, text]) => ({ key, changes: readChanges(text) }));
}

/** @type {Lane[]} */
const allLanes = report.timeline.lanes.map((lane) => ({
  ...lane,
  resident: readChanges(lane.resident),
  domains: new Map(Object.entries(lane.domains).map(([name, { handles, bands, stacks, young }]) => [
    name,
    { handles, bands: readSeries(bands), stacks: readSeries(stacks), young: readSeries(young) },
  ])),
}));

/** @param {Changes} changes @param {number} point @returns {number} */
function levelAt(changes, point) {
  let level = 0;
  for (let i = 0, at = 0; i < changes.length && (at += changes[i]) <= point; i += 2)
    level += changes[i + 1];
  return level;
}

/** @param {Lane[]} lanes @param {string} domain @returns {View} */
function makeView(lanes, domain) {
  const start = d3.min(lanes, (lane) => lane.start);
  const span = Math.max(d3.max(lanes, (lane) => lane.end) - start, 1e-6);
  return {
    lanes,
    domain,
    handles: allLanes.some((lane) => lane.domains.get(domain)?.handles),
    times: d3.range(POINTS + 1).map((point) => start + (span * point) / POINTS),
  };
}

/**
 * The lane's own point at one of the view's. A process's last level lasts until the view's next
 * point; after that it holds nothing, as at its point 0.
 * @param {View} view @param {Lane} lane @param {number} point @returns {number}
 */
function lanePoint({ times }, lane, point) {
  if (!point || times[point] <= lane.start || times[point - 1] >= lane.end) return 0;
  const share = (times[point] - lane.start) / (lane.end - lane.start);
  return Math.min(POINTS, Math.floor(share * POINTS + 1e-6));
}

/**
 * Adds a lane's level at each of the view's points.
 * @param {View} view @param {Lane} lane @param {Changes} changes @param {Float64Array} levels
 */
function addLevels(view, lane, changes, levels) {
  for (let point = 1; point <= POINTS; point++)
    levels[point] += levelAt(changes, lanePoint(view, lane, point));
}

/** @typedef {{label: string, grows: boolean, place: number, levels: Float64Array}} Band */

/** @param {View} view @returns {Band[]} from the bottom up: bounded, then growing */
function bandsOf(view) {
  const bands = [];
  for (const lane of view.lanes)
    for (const { key, changes } of lane.domains.get(view.domain)?.bands ?? []) {
      bands[key] ??= { ...report.timeline.bands[key], levels: new Float64Array(POINTS + 1) };
      addLevels(view, lane, changes, bands[key].levels);
    }
  return bands.filter(Boolean);
}

/** @param {View} view @returns {Float64Array} */
function residentOf(view) {
  const levels = new Float64Array(POINTS + 1);
  for (const lane of view.lanes) addLevels(view, lane, lane.resident, levels);
  return levels;
}

/**
 * @typedef {object} Growth
 * @property {Float64Array} total for each node: what the stacks through it gained
 * @property {Float64Array} merged for each node: the part of that in stacks merged into it
 * @property {Float64Array} steady for each node: the part of `total` in stacks judged growing
 * @property {number} released what the stacks that shrank gave back
 */

/**
 * @param {View} view @param {number} from a point @param {number} to
 * @param {boolean} onlySteady @returns {Growth}
 */
function growthBetween(view, from, to, onlySteady) {
  const change = new Float64Array(KEYS_PER_NODE * parents.length);
  for (const lane of view.lanes) {
    const before = lanePoint(view, lane, from);
    const after = lanePoint(view, lane, to);
    const gain = (changes) => levelAt(changes, after) - levelAt(changes, before);
    const { stacks = [], young = [] } = lane.domains.get(view.domain) ?? {};
    for (const { key, changes } of stacks)
      if (key & KEY_GROWS || !onlySteady) change[key] += gain(changes);
    if (onlySteady) for (const { key, changes } of young) change[key] -= gain(changes);
  }
  const [total, merged, steady] = d3.range(3).map(() => new Float64Array(parents.length));
  let released = 0;
  change.forEach((amount, key) => {
    const node = Math.floor(key / KEYS_PER_NODE);
    if (amount <= 0) {
      released -= amount;
      return;
    }
    total[node] += amount;
    if (key & KEY_MERGED) merged[node] += amount;
    if (key & KEY_GROWS) steady[node] += amount;
  });
  for (let node = parents.length - 1; node > 0; node--) {
    total[parents[node]] += total[node];
    steady[parents[node]] += steady[node];
  }
  return { total, merged, steady, released };
}

/** @param {number} time @returns {number} the iterations that had ended by then */
function iterationsAt(time) {
  const ticks = report.marks.ticks;
  const passed = d3.bisector((tick) => tick[0]).right(ticks, time);
  return passed ? ticks[passed - 1][1] : 0;
}
