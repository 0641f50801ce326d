import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const PROGRAM = process.platform === "win32" ? "ai-history.exe" : "ai-history";

/** The command's full path. Relative places are passed over: they could name a file of the project. */
export function locateProgram() {
  // uv and pipx install to ~/.local/bin, which is not on everyone's PATH.
  const directories = [...(process.env.PATH ?? "").split(path.delimiter), path.join(os.homedir(), ".local", "bin")];
  const program = directories
    .filter((directory) => path.isAbsolute(directory))
    .map((directory) => path.join(directory, PROGRAM))
    .find(isExecutable);
  if (program) return program;
  throw new Error(
    "The ai-history command was not found on PATH or in ~/.local/bin. " +
      'Install it with "uv tool install ." in a clone of its repository.',
  );
}

function isExecutable(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}
