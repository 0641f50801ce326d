const LONGEST_NOTIFICATION = 600;

/** Notifications turn `[label](command:…)` into a link, and paths and warnings can hold such text. */
function escapeText(text) {
  const line = text.replace(/\s+/g, " ").replaceAll("](", "] (");
  return line.length > LONGEST_NOTIFICATION ? `${line.slice(0, LONGEST_NOTIFICATION)}…` : line;
}

function formatCount(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** What became of one target, as `{level, text}`. */
function describeOutcome({ name, report, incomplete, error, cancelled }) {
  if (cancelled) return { level: "info", text: `Cancelled the export for ${name}. The next one carries on from here.` };
  if (error) return { level: "error", text: `The export for ${name} failed: ${error.replace(/^ai-history: /, "")}` };
  const text = describeReport(name, report);
  return incomplete ? { level: "warning", text: `${text} Some history could not be read.` } : { level: "info", text };
}

function describeReport(name, report) {
  const total = report.new + report.updated + report.unchanged;
  if (total) {
    const tally = `${report.new} new, ${report.updated} updated, ${report.unchanged} unchanged`;
    return `Exported ${formatCount(total, "session")} to ${report.out}: ${tally}.`;
  }
  if (report.index) return `Nothing to add for ${name}; ${report.out} keeps what was exported before.`;
  return `No chat history found for ${name}.`;
}

module.exports = { describeOutcome, escapeText };
