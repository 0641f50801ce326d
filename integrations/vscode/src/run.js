const { spawn } = require("node:child_process");
const { once } = require("node:events");
const readline = require("node:readline");
const { text } = require("node:stream/consumers");

const DONE = 0;
const DONE_WITH_UNREADABLE = 3;
const GRACE_MILLISECONDS = 5000;

/** Runs one export. Resolves to `{report, incomplete}`, `{error}` or `{cancelled: true}`, once the process is gone. */
async function runExport(program, { args, cwd }, cancellation, onNote) {
  const env = { ...process.env, PYTHONIOENCODING: "utf-8" };
  const options = { cwd, env, stdio: ["ignore", "pipe", "pipe"], windowsHide: true };
  const notes = [];
  let listener, killer;
  try {
    const child = spawn(program, ["export", "--json", ...args], options);
    await once(child, "spawn");
    readline.createInterface({ input: child.stderr }).on("line", (line) => {
      notes.push(line);
      onNote(line);
    });
    listener = cancellation.onCancellationRequested(() => {
      child.kill("SIGINT"); // lets it record what it has written
      killer = setTimeout(() => child.kill("SIGKILL"), GRACE_MILLISECONDS);
    });
    const [output, [status, signal]] = await Promise.all([text(child.stdout), once(child, "close")]);
    if (status === DONE || status === DONE_WITH_UNREADABLE) return readReport(program, output, status);
    if (cancellation.isCancellationRequested) return { cancelled: true };
    return { error: notes.join("\n").trim() || `ai-history ended with ${signal ?? `status ${status}`}` };
  } catch (error) {
    return { error: `cannot start ${program} in ${cwd} (${error.code ?? error.message})` };
  } finally {
    listener?.dispose();
    clearTimeout(killer);
  }
}

function readReport(program, output, status) {
  let report;
  try {
    report = JSON.parse(output);
  } catch {
    report = null;
  }
  if (!Array.isArray(report?.warnings)) return { error: `${program} printed no export report; is it ai-history?` };
  return { report, incomplete: status === DONE_WITH_UNREADABLE };
}

module.exports = { runExport };
