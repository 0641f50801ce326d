// A scratch home for one test, with none of the agents' variables and the real command on PATH.
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { locateProgram } = require("../vscode/src/locate");

const KEPT_VARIABLES = ["PATHEXT", "SYSTEMROOT", "COMSPEC", "TEMP", "TMP", "TMPDIR", "LD_LIBRARY_PATH"];

const named = process.env.AI_HISTORY_BIN && path.resolve(process.env.AI_HISTORY_BIN);
const program = named ? locateProgram(named) : withHome(os.devNull, locateProgram);
if (named && !program) throw new Error(`AI_HISTORY_BIN is ${named}, which is not a program`);

const needsProgram = { skip: !program && "neither AI_HISTORY_BIN nor PATH gives ai-history" };
const needsScripts = { skip: process.platform === "win32" && "needs executable scripts" };

function withHome(home, action) {
  const restore = replaceEnvironment({ ...process.env, HOME: home, USERPROFILE: home });
  try {
    return action();
  } finally {
    restore();
  }
}

/** In place, since `os.homedir()` would not see a new `process.env` object. Returns what undoes it. */
function replaceEnvironment(variables) {
  const before = { ...process.env };
  for (const name of Object.keys(before)) delete process.env[name];
  Object.assign(process.env, variables);
  return () => replaceEnvironment(before);
}

function scratchMachine(t) {
  const home = fs.realpathSync.native(fs.mkdtempSync(path.join(os.tmpdir(), "ai-history-")));
  fs.writeFileSync(path.join(home, "config.toml"), "");
  const kept = Object.entries(process.env).filter(([name]) => KEPT_VARIABLES.includes(name.toUpperCase()));
  const restore = replaceEnvironment({
    ...Object.fromEntries(kept),
    HOME: home,
    USERPROFILE: home,
    PATH: program ? path.dirname(program) : "",
    AI_HISTORY_CACHE_DIR: path.join(home, "own", "cache"),
    AI_HISTORY_DATA_DIR: path.join(home, "own", "data"),
    AI_HISTORY_CONFIG: path.join(home, "config.toml"),
  });
  t.after(() => {
    restore();
    fs.rmSync(home, { recursive: true, force: true });
  });

  function folder(name) {
    fs.mkdirSync(path.resolve(home, name), { recursive: true });
    return path.resolve(home, name);
  }

  /** Text, or a list of records as JSONL. */
  function write(name, content, options) {
    const file = path.join(folder(path.dirname(name)), path.basename(name));
    const text = Array.isArray(content) ? content.map((record) => `${JSON.stringify(record)}\n`).join("") : content;
    fs.writeFileSync(file, text, options);
    return file;
  }

  /** Stands in for the command where it must misbehave. */
  const script = (name, source) => write(name, `#!${process.execPath}\n${source}\n`, { mode: 0o755 });

  return { home, folder, write, script };
}

module.exports = { needsProgram, needsScripts, program, scratchMachine };
