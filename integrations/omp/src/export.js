import { execFile } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseArguments } from "./arguments.js";
import { locateProgram } from "./locate.js";

const DONE = 0;
const DONE_WITH_UNREADABLE = 3;

/** Writes the session's current branch. Resolves to `{level, message}`, and throws what the user must put right. */
export async function exportBranch(text, ctx) {
  const request = parseArguments(text);
  const program = locateProgram();
  await ctx.waitForIdle(); // a reply reaches the file only when it ends
  const session = ctx.sessionManager;
  const file = session.getSessionFile();
  if (!file) throw new Error("This session is not saved (--no-session), so there is nothing to export from.");
  if (!fs.existsSync(file)) throw new Error("Nothing to export yet: OMP saves a session after the first reply.");
  const id = session.getSessionId();
  const output = path.resolve(ctx.cwd, expandHome(request.path ?? buildDefaultName(id)));
  const args = [
    ...["show", id, "--agent", "omp", "--root", path.dirname(path.resolve(file))],
    `--leaf=${session.getLeafId() ?? ""}`, // after /tree, the file's last line is not the leaf
    ...["--format", "markdown", `--output=${output}`, ...request.options],
  ];
  const { status, message } = await runProgram(program, args, ctx.cwd);
  if (status === DONE) return { level: "info", message };
  if (status === DONE_WITH_UNREADABLE) return { level: "warning", message };
  throw new Error(message || `${program} failed (${status})`);
}

function buildDefaultName(id) {
  return `omp-session-${id.replace(/[^\w.-]/g, "_")}.md`;
}

function expandHome(typed) {
  return typed.replace(/^~(?=[\\/]|$)/, () => os.homedir());
}

function runProgram(program, args, cwd) {
  const env = { ...process.env, PYTHONIOENCODING: "utf-8" };
  return new Promise((resolve) => {
    execFile(program, args, { cwd, env, windowsHide: true }, (error, _, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : DONE, message: stderr.trim() }),
    );
  });
}
