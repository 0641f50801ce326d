const assert = require("node:assert/strict");
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");
const test = require("node:test");
const { needsProgram, needsScripts, scratchMachine } = require("../../support/machine.cjs");
const { runCommand } = require("./editor");

/** A project with one Claude Code session. */
function project(machine, name, prompt = `Tidy ${name}`) {
  const cwd = machine.folder(name);
  const shared = { sessionId: randomUUID(), cwd, timestamp: "2026-05-01T09:00:00.000Z" };
  const reply = { role: "assistant", content: [{ type: "text", text: "Done." }] };
  machine.write(`.claude/projects/${cwd.replace(/[^a-z0-9]/gi, "-")}/${shared.sessionId}.jsonl`, [
    { ...shared, type: "user", uuid: "a", parentUuid: null, message: { role: "user", content: prompt } },
    { ...shared, type: "assistant", uuid: "b", parentUuid: "a", message: reply },
  ]);
  return cwd;
}

const hasTree = (folder) => fs.existsSync(path.join(folder, ".history"));

test("exports the workspace and opens its index", needsProgram, async (t) => {
  const machine = scratchMachine(t);
  const shop = project(machine, "my shop; $(echo é)", "Fix the basket");
  project(machine, "blog");
  const seen = await runCommand({ folders: [shop], press: "Open Index" });
  const text = `Exported 1 session to ${path.join(shop, ".history")}: 1 new, 0 updated, 0 unchanged.`;
  assert.deepEqual(seen.notifications, [{ level: "info", text, buttons: ["Open Index"] }]);
  const [[command, index]] = seen.commands;
  assert.equal(command, "markdown.showPreview");
  assert.match(fs.readFileSync(index.fsPath, "utf8"), /Fix the basket/);
  assert.doesNotMatch(fs.readFileSync(index.fsPath, "utf8"), /Tidy blog/);
});

test("exports one folder of a multi-root workspace, or each", needsProgram, async (t) => {
  const machine = scratchMachine(t);
  const folders = [project(machine, "shop"), project(machine, "blog")];
  await runCommand({ folders, pick: "Only blog" });
  assert.deepEqual(folders.map(hasTree), [false, true]);
  const seen = await runCommand({ folders });
  assert.deepEqual(seen.progress, ["shop (1 of 2)", "blog (2 of 2)"]);
  assert.match(seen.notifications[0].text, /shop.*1 new/);
  assert.match(seen.notifications[1].text, /blog.*1 unchanged/);
});

test("reports once for two folders of one repository", needsProgram, async (t) => {
  const machine = scratchMachine(t);
  machine.write("shop/.git/HEAD", "ref: refs/heads/main\n");
  const seen = await runCommand({ folders: [project(machine, "shop/front"), project(machine, "shop/back")] });
  assert.equal(seen.notifications.length, 1);
  assert.match(seen.notifications[0].text, /2 new/);
});

test("one folder's failure does not stop the next", needsProgram, async (t) => {
  const machine = scratchMachine(t);
  const folders = [project(machine, "shop"), path.join(machine.home, "gone"), project(machine, "blog")];
  machine.write("shop/.history", "in the way");
  const { notifications } = await runCommand({ folders });
  assert.deepEqual(notifications.map(({ level }) => level), ["error", "error", "info"]);
  assert.match(notifications[0].text, /\.history is a file/);
  assert.match(notifications[1].text, /cannot start .*gone/);
});

test("exports everything to the chosen folder, with no workspace open", needsProgram, async (t) => {
  const machine = scratchMachine(t);
  project(machine, "shop");
  project(machine, "blog");
  const destination = machine.folder("all my chats");
  const seen = await runCommand({ pick: "Everything", destination, press: "Open Index" });
  assert.deepEqual(seen.choices, ["Everything"]);
  assert.match(seen.notifications[0].text, /^Exported 2 sessions/);
  assert.equal(path.dirname(seen.commands[0][1].fsPath), destination);
});

test("backing out of either question runs nothing", needsProgram, async (t) => {
  const folders = [project(scratchMachine(t), "shop")];
  for (const pick of [null, "Everything"]) {
    const seen = await runCommand({ folders, pick });
    assert.deepEqual([seen.progress, seen.notifications], [[], []]);
  }
});

test("without history, offers the hints and no index", needsProgram, async (t) => {
  const machine = scratchMachine(t);
  const blog = project(machine, "blog");
  const seen = await runCommand({ folders: [machine.folder("new")], press: "Show Details" });
  const text = "No chat history found for new.";
  assert.deepEqual(seen.notifications, [{ level: "info", text, buttons: ["Show Details"] }]);
  assert.ok(seen.logShown && seen.log.some((line) => line.includes(blog)));
});

test("warns, and still offers the index, when something was unreadable", needsProgram, async (t) => {
  const machine = scratchMachine(t);
  machine.write("config.toml", `homes = [${JSON.stringify(path.join(machine.home, "unplugged"))}]\n`);
  const seen = await runCommand({ folders: [project(machine, "shop")] });
  const [{ level, text, buttons }] = seen.notifications;
  assert.deepEqual([level, buttons], ["warning", ["Open Index", "Show Details"]]);
  assert.match(text, /1 new.*could not be read/);
  assert.match(seen.log.join("\n"), /unplugged/);
});

test("a path never becomes a link", { skip: needsProgram.skip || needsScripts.skip }, async (t) => {
  const machine = scratchMachine(t);
  const folders = [project(machine, "[a](command:one)"), project(machine, "[b]](https:two)")];
  machine.write(path.join(folders[1], ".history"), "in the way");
  const seen = await runCommand({ folders });
  for (const shown of [seen.progress, seen.notifications.map(({ text }) => text)]) {
    assert.match(shown.join(), /command:one.*https:two/);
    assert.doesNotMatch(shown.join(), /\]\(/);
  }
});

test("cancelling interrupts the export and skips the other folders", needsScripts, async (t) => {
  const machine = scratchMachine(t);
  const setting = machine.script(
    "slow",
    `process.on("SIGINT", () => { require("fs").writeFileSync("interrupted", ""); process.exit(130); });
     console.error("Waiting");
     setTimeout(() => {}, 20000);`,
  );
  const folders = [machine.folder("shop"), machine.folder("blog")];
  const seen = await runCommand({ folders, setting, cancelAt: /Waiting/ });
  assert.deepEqual(folders.map((folder) => fs.readdirSync(folder)), [["interrupted"], []]);
  assert.equal(seen.notifications.length, 1);
  assert.match(seen.notifications[0].text, /^Cancelled/);
});

test("says so when the program is something else", needsScripts, async (t) => {
  const machine = scratchMachine(t);
  const seen = await runCommand({ folders: [machine.home], setting: machine.script("other", "console.log('hi')") });
  assert.match(seen.notifications[0].text, /printed no export report/);
});
