// The stacks that allocate most often, whether or not they keep anything.

const CHURN_ROWS = 10;

/** @param {"calls" | "shortLived"} order */
function drawChurn(order) {
  /** @type {{summary: string, stack: number[], calls: number, shortLived: number, bytes: number}[]} */
  const rows = report.churn.slice();
  rows.sort((a, b) => b[order] - a[order]);
  d3.select("#churn").attr("hidden", rows.length ? null : "");
  const entries = d3.select("#churn-rows").text("").selectAll("details")
    .data(rows.slice(0, CHURN_ROWS)).join("details");
  const count = d3.format(",");
  entries.append("summary").text((row) =>
    `${count(row.calls)} calls, ${count(row.shortLived)} short-lived, ` +
    `${formatAmount(row.bytes, false)} in all: ${row.summary}`);
  entries.append("div").each(function (row) { drawStack(d3.select(this), row.stack); });
}
