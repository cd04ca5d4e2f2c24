// The stacked timeline, with marks, resident memory, and the range that the reader drags out. What
// grows is drawn again above it on a scale of its own, since a leak is often a sliver of the whole.

const GROWING_COLOURS = ["#d9482b", "#f08c3a", "#f3c14b", "#b8336a", "#ec8fa3", "#a5642c", "#e9b99b"];
const BOUNDED_COLOURS = ["#8fa6c4", "#b0c4dc", "#7fb1b0", "#b7d6d0", "#cdd2da"];
const RESIDENT = "resident";
const PLOT = { left: 62, right: 14, top: 24, panel: 100, between: 18, below: 22 };

/** @param {Band} band @returns {string} */
function bandColour({ grows, place }) {
  return (grows ? GROWING_COLOURS : BOUNDED_COLOURS)[place];
}

/** @param {Band} band @returns {string} */
function bandKey({ grows, place }) {
  return `${grows} ${place}`;
}

/**
 * @param {Band[]} bands @param {boolean} hasResident @param {Set<string>} hidden
 * @param {() => void} redraw
 */
function drawLegend(bands, hasResident, hidden, redraw) {
  const legend = d3.select("#legend").text("");
  const add = (key, label) => {
    const button = legend.append("button").attr("aria-pressed", !hidden.has(key)).attr("title", label);
    const swatch = button.append("span").attr("class", "swatch");
    button.append("span").text(label);
    button.on("click", () => {
      if (!hidden.delete(key)) hidden.add(key);
      redraw();
    });
    return swatch;
  };
  const twins = (band) => bands.some((other) => other !== band && other.label === band.label);
  for (const band of [...bands].sort((a, b) => b.grows - a.grows))
    add(bandKey(band), band.grows || !twins(band) ? band.label : `bounded: ${band.label}`).style("background", bandColour(band));
  if (hasResident) add(RESIDENT, "resident memory").classed("resident", true);
}

/** @param {Selection} svg @param {d3.ScaleLinear<number, number>} x */
function drawMarks(svg, x) {
  const [start, end] = x.domain();
  const inView = ([time]) => time >= start && time <= end;
  const spaced = (marks, room) => {
    let free = -Infinity;
    return marks.filter(inView).filter((mark) => {
      if (x(mark[0]) < free) return false;
      free = x(mark[0]) + room(mark);
      return true;
    });
  };
  const ticks = spaced(report.marks.ticks, () => 3);
  if (!ticks.length) return;
  svg.append("path").attr("class", "marks").attr("d", ticks.map(([time]) => `M${x(time)} 12v5`).join(""));
  svg.append("text").attr("x", PLOT.left - 8).attr("y", 12).attr("text-anchor", "end").text("marks");
  svg.append("g").selectAll("text").data(spaced(report.marks.labels, (mark) => 7 * mark[1].length + 10))
    .join("text").attr("class", "mark-label").attr("x", ([time]) => x(time)).attr("y", 9)
    .text((mark) => mark[1]);
}

/** @param {View} view @param {number} point @param {Band[]} bands @param {?Float64Array} resident */
function showPointTip({ times, handles }, point, bands, resident) {
  const marks = report.marks.ticks.length ? `, mark ${formatCount(iterationsAt(times[point]))}` : "";
  const live = d3.sum(bands, (band) => band.levels[point]);
  showTip([
    `${formatSeconds(times[point])}${marks}: ${formatAmount(live, handles)} live`,
    resident && `${formatAmount(resident[point], false)} resident`,
    ...bands.filter((band) => band.levels[point]).reverse()
      .map((band) => `${formatAmount(band.levels[point], handles)} – ${band.label}`),
  ]);
}

/**
 * @param {Selection} svg
 * @param {{name: string, bands: Band[], line: ?Float64Array, top: number, bottom: number}} panel
 * @param {d3.ScaleLinear<number, number>} pointX @param {boolean} handles
 */
function drawPanel(svg, { name, bands, line, top, bottom }, pointX, handles) {
  const layers = d3.stack().keys(bands).value((point, band) => band.levels[point])(d3.range(POINTS + 1));
  const highest = Math.max(1, d3.max(layers.at(-1) ?? [], (span) => span[1]) ?? 0, ...(line ?? []));
  const y = d3.scaleLinear([0, highest * 1.04], [bottom, top]);
  const x = (_, point) => pointX(point);
  const panel = svg.append("g").attr("class", name);
  panel.append("g").attr("transform", `translate(${PLOT.left})`).call(
    d3.axisLeft(y).tickValues(y.ticks(3).filter(Number.isInteger)).tickSize(PLOT.left - pointX(POINTS))
      .tickPadding(8).tickFormat((amount) => formatAmount(amount, handles).replace(/\.0+ /, " ")));
  panel.append("g").selectAll("path").data(layers).join("path").attr("class", "band")
    .attr("fill", (layer) => bandColour(layer.key))
    .attr("d", d3.area().x(x).y0((span) => y(span[0])).y1((span) => y(span[1])));
  if (line) panel.append("path").attr("class", "resident").attr("d", d3.line().x(x).y(y)(Array.from(line)));
  panel.append("text").attr("class", "panel-name").attr("x", PLOT.left + 16).attr("y", top + 14)
    .text(name.replace("-", " "));
}

/**
 * Redraws the chart. `onRange` gets the points that the reader drags out, or all after a click.
 * @param {View} view @param {[number, number]} range @param {Set<string>} hidden bands
 * @param {(range: [number, number]) => void} onRange @param {() => void} redraw
 */
function drawTimeline(view, range, hidden, onRange, redraw) {
  const { times, handles } = view;
  const offered = bandsOf(view);
  const bands = offered.filter((band) => !hidden.has(bandKey(band)));
  const resident = handles || hidden.has(RESIDENT) ? null : residentOf(view);
  drawLegend(offered, !handles, hidden, redraw);

  const bottom = PLOT.top + 2 * PLOT.panel + PLOT.between;
  const growing = bands.filter((band) => band.grows);
  const panels = [{ name: "everything", bands, line: resident, top: PLOT.top, bottom }];
  if (growing.length) {
    panels[0].top = bottom - PLOT.panel;
    const { top, panel } = PLOT;
    panels.push({ name: "what-grows", bands: growing, line: null, top, bottom: top + panel });
  }
  const svg = d3.select("#timeline").attr("height", bottom + PLOT.below).text("");
  const right = Math.max(svg.node().getBoundingClientRect().width - PLOT.right, PLOT.left + 1);
  const x = d3.scaleLinear([times[0], times[POINTS]], [PLOT.left, right]);
  const pointX = d3.scaleLinear([0, POINTS], x.range()).clamp(true);
  const pointAt = (pixel) => Math.round(pointX.invert(pixel));
  for (const panel of panels) drawPanel(svg, panel, pointX, handles);
  svg.append("g").attr("transform", `translate(0 ${bottom})`)
    .call(d3.axisBottom(x).ticks(right / 110).tickFormat(formatSeconds));
  drawMarks(svg, x);

  const brush = d3.brushX().extent([[PLOT.left, PLOT.top], [right, bottom]]);
  const dragged = svg.append("g").call(brush).call(brush.move, range.map(pointX));
  brush.on("brush end", () => {
    const { type, selection, sourceEvent } = d3.event;
    if (!sourceEvent || sourceEvent.type === "end") return; // the snap below, not the reader
    const [from, to] = selection ? selection.map(pointAt) : [0, 0];
    if (from === to && type === "brush") return;
    const chosen = from < to ? [from, to] : [0, POINTS];
    onRange(chosen);
    if (type === "end") dragged.call(brush.move, chosen.map(pointX));
  });
  svg.on("mousemove", () => showPointTip(view, pointAt(d3.mouse(svg.node())[0]), bands, resident));
  svg.on("mouseleave", hideTip);
}
