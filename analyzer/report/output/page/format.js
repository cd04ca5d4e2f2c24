// Figures as the text report writes them, and the tooltip. Whatever comes from a trace enters the
// page as text, through `.text()`, and never as markup.

/** @typedef {d3.Selection<any, any, any, any>} Selection */

/** @param {number} count @returns {string} */
function formatCount(count) {
  return Math.abs(count) < 100 ? String(+count.toPrecision(3)) : d3.format(",.0f")(count);
}

/** @param {number} amount @param {boolean} handles @returns {string} */
function formatAmount(amount, handles) {
  if (handles) return formatCount(amount);
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let unit = 0;
  for (; Math.abs(amount) >= 999.5 && unit + 1 < units.length; unit++) amount /= 1000;
  return `${unit ? amount.toPrecision(3) : Math.round(amount)} ${units[unit]}`;
}

/** @param {number} seconds @returns {string} */
function formatSeconds(seconds) {
  if (seconds < 0.9995) return seconds ? `${+(seconds * 1000).toPrecision(3)} ms` : "0";
  if (seconds < 59.95) return `${+seconds.toFixed(2)} s`;
  const whole = Math.round(seconds);
  const two = d3.format("02d");
  if (whole < 3600) return `${Math.floor(whole / 60)}m${two(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h${two(Math.floor(whole / 60) % 60)}m`;
}

/** @param {number} share @returns {string} */
function formatShare(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${+(100 * share).toFixed(1)}%`;
}

/** @param {number} count @param {string} noun @returns {string} */
function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/**
 * Shows lines beside the pointer of the current event, on the side that has room.
 * @param {string[]} lines
 */
function showTip(lines) {
  const tip = d3.select("#tip").attr("hidden", null);
  tip.selectAll("div").data(lines.filter(Boolean)).join("div").text((line) => line);
  const { clientX, clientY } = d3.event;
  const { width, height } = tip.node().getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const top = clientY + 18 + height < clientHeight ? clientY + 18 : clientY - 10 - height;
  tip.style("left", `${Math.max(0, Math.min(clientX + 14, clientWidth - width - 8))}px`);
  tip.style("top", `${Math.max(0, top)}px`);
}

function hideTip() {
  d3.select("#tip").attr("hidden", "");
}
