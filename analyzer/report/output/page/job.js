// The resident memory of the whole job, stacked by kind. A page that processes share counts once.

const JOB_COLOURS = ["#8fa6c4", "#d9482b", "#f3c14b", "#cdd2da"];
const JOB_HEIGHT = 150;

function drawJob() {
  /** @type {{seconds: number, text: string, parts: {name: string, levels: number[]}[]}} */
  const { seconds, text, parts } = report.job;
  const points = d3.range(parts[0].levels.length);
  const layers = d3.stack().keys(parts).value((point, part) => part.levels[point])(points);
  const highest = d3.max(layers.at(-1), (span) => span[1]);
  d3.select("#job").attr("hidden", highest ? null : "");
  if (!highest) return;
  d3.select("#job-text").text(text);

  const svg = d3.select("#job-chart").attr("height", JOB_HEIGHT).text("");
  const right = Math.max(svg.node().getBoundingClientRect().width - PLOT.right, PLOT.left + 1);
  const bottom = JOB_HEIGHT - PLOT.below;
  const x = d3.scaleLinear([0, seconds], [PLOT.left, right]);
  const y = d3.scaleLinear([0, highest * 1.04], [bottom, 6]);
  const timeOf = (point) => (seconds * (point + 1)) / points.length;
  svg.append("g").attr("transform", `translate(${PLOT.left})`).call(
    d3.axisLeft(y).ticks(3).tickSize(PLOT.left - right).tickPadding(8)
      .tickFormat((amount) => formatAmount(amount, false).replace(/\.0+ /, " ")));
  svg.append("g").selectAll("path").data(layers).join("path").attr("class", "job-part")
    .attr("fill", (_, index) => JOB_COLOURS[index])
    .attr("d", d3.area().x((_, point) => x(timeOf(point))).y0((span) => y(span[0])).y1((span) => y(span[1])));
  svg.append("g").attr("transform", `translate(0 ${bottom})`)
    .call(d3.axisBottom(x).ticks(right / 110).tickFormat(formatSeconds));

  const keys = d3.select("#job-legend").text("").selectAll("span").data(parts).join("span");
  keys.append("span").attr("class", "swatch").style("background", (_, index) => JOB_COLOURS[index]);
  keys.append("span").text((part) => part.name);
  svg.on("mouseleave", hideTip).on("mousemove", () => {
    const share = x.invert(d3.mouse(svg.node())[0]) / seconds;
    const point = Math.max(0, Math.min(points.length - 1, Math.floor(share * points.length)));
    showTip([
      `${formatSeconds(timeOf(point))}: ${formatAmount(layers.at(-1)[point][1], false)} resident`,
      ...parts.filter((part) => part.levels[point]).reverse()
        .map((part) => `${formatAmount(part.levels[point], false)} – ${part.name}`),
    ]);
  });
}
