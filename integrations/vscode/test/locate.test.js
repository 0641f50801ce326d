const assert = require("node:assert/strict");
const path = require("node:path");
const test = require("node:test");
const { needsScripts, scratchMachine } = require("../../support/machine.cjs");
const manifest = require("../package.json");
const { locateProgram } = require("../src/locate");
const { runCommand } = require("./editor");

test("prefers the setting, then PATH, then ~/.local/bin", needsScripts, (t) => {
  const machine = scratchMachine(t);
  const [chosen, onPath, local] = ["opt", "bin", ".local/bin"].map((dir) => machine.script(`${dir}/ai-history`, ""));
  process.env.PATH = path.dirname(onPath);
  assert.equal(locateProgram("~/opt/ai-history"), chosen);
  assert.equal(locateProgram(""), onPath);
  process.env.PATH = "";
  assert.equal(locateProgram(""), local);
});

test("never takes a program from a relative place", needsScripts, (t) => {
  const relative = path.relative(process.cwd(), scratchMachine(t).script("shop/ai-history", ""));
  process.env.PATH = path.dirname(relative);
  assert.equal(locateProgram(""), undefined);
  assert.equal(locateProgram(relative), undefined);
});

test("explains a missing command before asking anything", async (t) => {
  scratchMachine(t);
  process.env.PATH = "";
  const seen = await runCommand({ press: "Open Setting" });
  assert.match(seen.notifications[0].text, /not found on PATH or in ~\/\.local\/bin/);
  assert.deepEqual(seen.choices, []);
  assert.deepEqual(seen.commands, [["workbench.action.openSettings", { query: "aiHistory.path" }]]);
  const remote = await runCommand({ press: "Open Setting", remoteName: "wsl" });
  assert.equal(remote.commands[0][0], "workbench.action.openRemoteSettings");
});

test("a wrong setting is reported, not passed over", async (t) => {
  const seen = await runCommand({ setting: scratchMachine(t).folder("bin") });
  assert.match(seen.notifications[0].text, /aiHistory\.path is .*bin, which is not/);
});

test("a workspace cannot set the path", () => {
  assert.equal(manifest.contributes.configuration.properties["aiHistory.path"].scope, "machine");
});
