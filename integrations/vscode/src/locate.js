const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const PROGRAM = process.platform === "win32" ? "ai-history.exe" : "ai-history";

/** The command's full path, or undefined. Relative places are passed over: they could name a workspace's file. */
function locateProgram(setting) {
  const candidates = setting ? [setting.replace(/^~(?=[\\/])/, () => os.homedir())] : listCandidatePaths();
  return candidates.filter((candidate) => path.isAbsolute(candidate)).find(isExecutable);
}

function listCandidatePaths() {
  // uv and pipx install to ~/.local/bin, which an editor started from the desktop often lacks on PATH.
  const directories = [...(process.env.PATH ?? "").split(path.delimiter), path.join(os.homedir(), ".local", "bin")];
  return directories.map((directory) => path.join(directory, PROGRAM));
}

function isExecutable(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

module.exports = { locateProgram };
