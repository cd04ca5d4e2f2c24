// The top of the page: the verdict, the warnings and the findings.

/**
 * @typedef {object} Rate
 * @property {string} text
 * @property {number} perSecond
 * @property {?number} blocksPerIteration
 * @property {number} error at 95%, as a share of the rate; 0 unless sampled
 * @property {number} live
 *
 * @typedef {object} Holders
 * @property {{label: string, stack: ?number[]}[]} path
 * @property {?string} type
 * @property {?string} container the typed path to what grows
 * @property {?string} types a sentence on the objects that are kept
 * @property {?string} cause a sentence on why the lost is not freed
 * @property {?string} cycle
 * @property {number} share of the bytes, kept along the path
 * @property {number} lost
 *
 * @typedef {object} Finding a leak: the sum of the findings that have one cause
 * @property {"growing"|"inconclusive"|"kept"|"unexplained"} verdict
 * @property {string} domain
 * @property {number} device -1 for none
 * @property {boolean} handles
 * @property {string} summary
 * @property {Rate} growth
 * @property {number[]} stack indexes of frames, innermost first
 * @property {number[]} spark
 * @property {[number, number]} range when it grew, in seconds
 * @property {{pid: number, growth: Rate}[]} shares the first of `processes`
 * @property {number} processes
 * @property {?Holders} holders
 * @property {string[]} remarks
 * @property {string[]} parts
 */

const FIRST_FINDINGS = 5;

/** @param {Finding} finding @returns {boolean} whether the timeline and the flame graph have it */
function hasBlocks({ verdict, domain }) {
  return verdict !== "unexplained" && domain !== "copied" && domain !== "fragments";
}

/**
 * The frames worth a first look: the allocation, the user's lines, and where the way between them
 * enters each library.
 * @param {Frame[]} frames @returns {Set<number>} their indexes
 */
function tellingFrames(frames) {
  const named = d3.range(frames.length).filter((i) => frames[i].kind !== "plumbing");
  if (named.length <= 8) return new Set(named.length ? named : [0]);
  const users = named.filter((i) => frames[i].kind === "user");
  const entries = named.filter((i, place) =>
    frames[i].module && frames[named[place + 1]]?.module !== frames[i].module);
  return new Set([...named.slice(0, 4), ...entries.slice(0, 3), ...users.slice(0, 3)]);
}

/** @param {Selection} parent @param {number[]} stack @param {boolean} [whole] */
function drawStack(parent, stack, whole = false) {
  const frames = stack.map((index) => allFrames[index]);
  const telling = tellingFrames(frames);
  parent.text(frames.length ? "" : "(no stack)");
  let skipped = 0;
  const drawGap = () => {
    if (!skipped) return;
    parent.append("div").attr("class", "frame").append("button").attr("class", "link")
      .text(`… ${plural(skipped, "more frame")}`)
      .on("click", () => drawStack(parent, stack, true));
    skipped = 0;
  };
  frames.forEach((frame, index) => {
    if (!whole && !telling.has(index)) {
      skipped++;
      return;
    }
    drawGap();
    const row = parent.append("div").attr("class", `frame ${frame.kind}`);
    row.append("span").attr("title", frame.fullName).text(frame.name);
    row.append("span").attr("class", "place quiet").text(frame.place);
    row.append("span").attr("class", "module quiet").text(frame.module);
  });
  drawGap();
}

/** @param {Rate} rate @returns {number} */
function highestRate(rate) {
  return rate.perSecond * (1 + rate.error);
}

/** @param {Selection} parent @param {Rate} rate @param {number} longest @param {string} verdict */
function drawRateBar(parent, rate, longest, verdict) {
  const x = d3.scaleLinear([0, longest || 1], [1, 109]).clamp(true);
  const svg = parent.append("svg").attr("class", `rate-bar ${verdict}`).attr("width", 110).attr("height", 12);
  svg.append("rect").attr("y", 2).attr("height", 8).attr("width", x(rate.perSecond));
  if (!rate.error) return;
  const [low, high] = [x(rate.perSecond * (1 - rate.error)), x(highestRate(rate))];
  svg.append("path").attr("class", "error-bar").attr("d", `M${low} 0v12m0 -6H${high}m0 -6v12`);
}

/** @param {Selection} parent @param {Finding} finding */
function drawSpark(parent, { spark, verdict }) {
  const x = d3.scaleLinear([0, spark.length - 1], [1, 63]);
  const y = d3.scaleLinear(d3.extent(spark), [15, 1]);
  parent.append("svg").attr("class", `spark ${verdict}`).attr("width", 64).attr("height", 16)
    .append("path").attr("d", d3.line().x((_, i) => x(i)).y((level) => y(level || 0))(spark));
}

/** @param {Selection} parent @param {Holders} holders */
function drawHolders(parent, { path, type, container, types, cause, cycle, share, lost }) {
  const box = parent.append("div").attr("class", "holders");
  if (container) box.append("p").text("Kept in ").append("b").text(container);
  if (cycle) box.append("p").text("Cycle: ").append("b").text(cycle);
  for (const sentence of [types, cause]) if (sentence) box.append("p").text(sentence);
  if (path.length) box.append("h3").text("Held by");
  const list = box.append("ol");
  for (const hop of path) {
    const item = list.append("li");
    if (!hop.stack?.length) {
      item.append("b").text(hop.label);
      continue;
    }
    const details = item.append("details");
    details.append("summary").text(hop.label);
    drawStack(details.append("div"), hop.stack);
  }
  if (path.length && share < 0.8) box.append("p").text(`That path keeps ${formatShare(share)} of it.`);
  if (type && !types) box.append("p").text(`The blocks are of type ${type}.`);
  if (lost > 0)
    box.append("p").append("b").text(`Lost: nothing points to ${formatAmount(lost, false)} of it.`);
}

/** @param {Selection} parent @param {Finding} finding */
function drawShares(parent, { shares, processes, verdict }) {
  const box = parent.append("div");
  box.append("h3").text(`In ${plural(processes, "process")}`);
  const longest = d3.max(shares, (share) => highestRate(share.growth));
  for (const { pid, growth } of shares) {
    const row = box.append("div").attr("class", "share");
    row.append("span").text(`pid ${pid}`);
    drawRateBar(row, growth, longest, verdict);
    row.append("span").text(growth.text);
  }
  if (processes > shares.length) box.append("p").text(`and ${processes - shares.length} more`);
}

/** @param {Selection} parent @param {Finding} finding @param {(finding: Finding) => void} explore */
function drawAbout(parent, finding, explore) {
  const { growth, handles } = finding;
  const about = parent.append("div").attr("class", "about");
  const unexplained = finding.verdict === "unexplained";
  if (hasBlocks(finding) || finding.stack.length) {
    const stack = about.append("div");
    stack.append("h3").text(unexplained ? "Reserved at" : "Allocated at");
    drawStack(stack.append("div"), finding.stack);
  }

  const aside = about.append("aside");
  const rates = aside.append("div");
  rates.append("h3").text("Growth");
  const blocks = growth.blocksPerIteration > 0 && !handles
    ? `, ${plural(growth.blocksPerIteration, "block")} per iteration` : "";
  rates.append("div").text(`+${formatAmount(growth.perSecond, handles)}/s${blocks}, ` +
    `from ${finding.range.map(formatSeconds).join(" to ")}.`);
  for (const remark of finding.remarks) rates.append("div").text(remark);
  if (finding.holders) drawHolders(aside, finding.holders);
  if (finding.parts.length) {
    const parts = aside.append("div").attr("class", "parts");
    parts.append("h3").text("Parts");
    parts.selectAll("div").data(finding.parts).join("div").text((part) => part);
  }
  if (allLanes.length > 1 && (finding.processes > 1 || finding.shares[0].pid !== report.pid))
    drawShares(aside, finding);
  if (!hasBlocks(finding)) return;
  aside.append("button").attr("class", "link explore").text("Show in the flame graph")
    .on("click", () => explore(finding));
}

/** @param {Finding} finding @param {boolean} open @param {(finding: Finding) => void} explore */
function drawFinding(finding, open, explore) {
  const { verdict, growth, domain, device } = finding;
  const rivals = report.findings.filter((other) => other.domain === domain);
  const details = d3.select("#findings").append("details").attr("class", "finding").property("open", open);
  const row = details.append("summary");
  const domainText = device < 0 ? domain : `${domain} ${device}`;
  row.append("span").attr("class", `verdict ${verdict}`).text(verdict);
  row.append("span").attr("title", domainText).text(domainText);
  row.append("span").attr("class", "rate").text(growth.text);
  drawRateBar(row, growth, d3.max(rivals, (other) => highestRate(other.growth)), verdict);
  row.append("span").attr("class", "where").attr("title", finding.summary).text(finding.summary);
  row.append("span").attr("class", "live quiet").text(`${formatAmount(growth.live, finding.handles)} live`);
  drawSpark(row, finding);
  drawAbout(details, finding, explore);
}

/** @param {(finding: Finding) => void} explore @param {boolean} [all] */
function drawFindings(explore, all = false) {
  /** @type {Finding[]} */
  const findings = report.findings;
  // The largest of each domain is never hidden behind the smaller ones of another.
  const leads = (finding) => finding.verdict === "growing" &&
    findings.find((other) => other.domain === finding.domain) === finding;
  const shown = findings.filter((finding, index) => all || index < FIRST_FINDINGS || leads(finding));
  d3.select("#findings").text("");
  shown.forEach((finding, index) => drawFinding(finding, !index, explore));

  const more = d3.select("#more-findings").text("");
  const leftOut = report.growing + report.inconclusive -
    findings.filter((finding) => finding.verdict !== "unexplained").length;
  if (shown.length < findings.length)
    more.append("button").attr("class", "link")
      .text(`Show ${plural(findings.length - shown.length, "smaller leak")}`)
      .on("click", () => drawFindings(explore, true));
  else if (leftOut)
    more.text(`${plural(leftOut, "smaller leak")} left out; seep report --top 0 lists all.`);
}

/** @returns {[string, string]} the text, and its class */
function headline() {
  const { growing, inconclusive, judged, notices } = report;
  const unsure = inconclusive ? `, ${formatCount(inconclusive)} inconclusive` : "";
  const found = growing ? `${plural(growing, "growing leak")}${unsure}` : "";
  if (report.findings[0]?.verdict === "unexplained")
    return [`Unexplained resident growth${found && `, and ${found}`}`, growing ? "growing" : "inconclusive"];
  if (growing) return [found, "growing"];
  if (notices.some((notice) => notice.kind === "incomplete"))
    return [`The trace is incomplete${unsure}`, "inconclusive"];
  if (!judged) return ["Too short to judge", "inconclusive"];
  if (report.inDoubt) return [`Something may grow${unsure}`, "inconclusive"];
  if (report.hidesGrowth) return [`All that grows is suppressed${unsure}`, "inconclusive"];
  return inconclusive ? [`Nothing grows steadily${unsure}`, "inconclusive"] : ["Nothing live grows", "calm"];
}

/** @param {boolean} all or only the gravest warning, so that the findings stay in sight */
function drawNotices(all) {
  const ofKind = (kind) => report.notices.filter((notice) => notice.kind === kind);
  const warnings = [...ofKind("incomplete"), ...ofKind("warning")];
  const rows = d3.select("#notices").text("").selectAll("p")
    .data([...ofKind("remark"), ...(all ? warnings : warnings.slice(0, 1))]).join("p")
    .attr("class", (notice) => `notice ${notice.kind}`).text((notice) => notice.text);
  if (!all && warnings.length > 1)
    rows.filter((notice) => notice === warnings[0]).append("button").attr("class", "link")
      .text(plural(warnings.length - 1, "more warning")).on("click", () => drawNotices(true));
}

function drawVerdict() {
  document.title = `seep: ${report.command}`;
  d3.select("#command").text(report.command);
  d3.select("#version").text(report.version);
  d3.select("#facts").selectAll("li").data(report.facts).join("li").text((fact) => fact);
  d3.select("#scope").text(report.scope);
  const [text, mood] = headline();
  d3.select("#headline").attr("class", mood).text(text);

  drawNotices(false);
}
