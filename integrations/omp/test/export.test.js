import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { needsProgram, needsScripts, scratchMachine } from "../../support/machine.cjs";
import register from "../index.js";

const ID = "0199aa00-0000-7000-8000-000000000002";
const STEM = `my sessions/2026-09-01T09-00-00-000Z_${ID}`; // as with --session-dir: only --root can find it
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const timestamp = "2026-09-01T09:00:00.000Z";

const text = (words) => ({ type: "text", text: words });
const entry = (id, parentId, role, content, more) => ({
  type: "message",
  id,
  parentId,
  timestamp,
  message: { role, content, ...more },
});

/** A session that forks after its first reply, with one child. */
function openSession(t) {
  const machine = scratchMachine(t);
  const cwd = machine.folder("shop");
  const header = (id) => ({ type: "session", version: 3, id, timestamp, cwd });
  const file = machine.write(`${STEM}.jsonl`, [
    { type: "title", v: 1, title: "Basket", source: "auto", updatedAt: timestamp, pad: "" },
    header(ID),
    entry("a", null, "user", [text("Fix the basket"), { type: "image", data: PIXEL, mimeType: "image/png" }]),
    entry("b", "a", "assistant", [
      { type: "thinking", thinking: "Totals look off" },
      { type: "toolCall", id: "call", name: "bash", arguments: { command: "make check" } },
    ]),
    entry("c", "b", "toolResult", [text("2 failures")], { toolCallId: "call", toolName: "bash", isError: false }),
    entry("d", "c", "assistant", [text("It rounds twice")]),
    entry("e", "d", "user", [text("Use floats")]),
    entry("f", "d", "user", [text("Use cents")]),
  ]);
  machine.write(`${STEM}/Scout.jsonl`, [
    header("0199aa00-0000-7000-8000-000000000003"),
    entry("a", null, "user", [text("Find callers")], { attribution: "agent" }),
    entry("b", "a", "assistant", [text("Three callers")]),
  ]);
  const state = { file, leaf: "f", hasUI: true, onIdle() {} };

  async function exportMd(typed) {
    const commands = new Map();
    const notifications = [];
    register({ registerCommand: (name, command) => commands.set(name, command) });
    await commands.get("export-md").handler(typed, {
      cwd,
      hasUI: state.hasUI,
      waitForIdle: async () => state.onIdle(),
      ui: { notify: (message, level) => notifications.push({ message, level }) },
      sessionManager: { getSessionId: () => ID, getSessionFile: () => state.file, getLeafId: () => state.leaf },
    });
    return notifications[0];
  }

  async function exported(typed, name = `omp-session-${ID}.md`) {
    const output = path.resolve(cwd, name);
    assert.deepEqual(await exportMd(typed), { level: "info", message: `Wrote session ${ID} to ${output}` });
    return fs.readFileSync(output, "utf8");
  }

  async function refused(typed, reason) {
    const { level, message } = await exportMd(typed);
    assert.match(message, reason);
    assert.deepEqual([level, fs.readdirSync(cwd)], ["error", []]);
  }

  return { machine, state, exportMd, exported, refused };
}

const SPOKEN = ["Fix the basket", "It rounds twice", "Use cents"];
const DETAILS = ["Totals look off", "2 failures", "Three callers", PIXEL];
const found = (page, phrases) => phrases.filter((phrase) => page.includes(phrase));

for (const [options, details] of [
  ["", []],
  ["--annotated", ["Totals look off"]],
  ["--subs", ["Three callers"]],
  ["--verbose", ["Totals look off", "2 failures", "Three callers"]],
  ["--verbose --with-images", DETAILS],
]) {
  test(`/export-md ${options} writes that much to the default name`, needsProgram, async (t) => {
    const page = await openSession(t).exported(options);
    assert.deepEqual(found(page, [...SPOKEN, ...DETAILS]), [...SPOKEN, ...details]);
  });
}

test("follows the leaf, not the file's last line", needsProgram, async (t) => {
  const { state, exported, exportMd } = openSession(t);
  const prompts = ["Fix the basket", "Use floats", "Use cents"];
  assert.deepEqual(found(await exported(""), prompts), ["Fix the basket", "Use cents"]);
  state.leaf = "e";
  assert.deepEqual(found(await exported(""), prompts), ["Fix the basket", "Use floats"]);
  assert.deepEqual(found(await exported("--verbose"), prompts), ["Fix the basket", "Use floats"]);
  state.leaf = null;
  assert.match((await exportMd("")).message, /selected branch .* has no turns/);
});

test("reads the leaf after a running turn has ended", needsProgram, async (t) => {
  const { state, exported } = openSession(t);
  state.leaf = "a";
  state.onIdle = () => (state.leaf = "d");
  assert.match(await exported(""), /It rounds twice/);
});

test("takes a path as it is typed, with no shell", needsProgram, async (t) => {
  const { exported } = openSession(t);
  assert.match(await exported('"-my chat; $(echo é).txt"', "-my chat; $(echo é).txt"), /Use cents/);
  assert.match(await exported("~/chat.md", "../chat.md"), /Use cents/);
});

test("passes on why a file could not be written", needsProgram, (t) =>
  openSession(t).refused("absent/chat.md", /cannot write .*absent/));

test("an unknown option is not taken for a path", (t) => openSession(t).refused("--verbos", /Unknown option.*\nUsage/));

test("explains a session without a file, or with none yet", needsProgram, async (t) => {
  const { state, refused } = openSession(t);
  fs.rmSync(state.file);
  await refused("", /Nothing to export yet/);
  state.file = undefined;
  await refused("", /--no-session/);
});

test("explains a missing command", async (t) => {
  const { refused } = openSession(t);
  process.env.PATH = "";
  await refused("", /not found on PATH or in ~\/\.local\/bin/);
});

test("finds the command in ~/.local/bin, and tells its endings apart", needsScripts, async (t) => {
  const { machine, exportMd, refused } = openSession(t);
  process.env.PATH = "";
  machine.script(".local/bin/ai-history", "console.error('unreadable: Scout.jsonl'); process.exitCode = 3;");
  assert.deepEqual(await exportMd(""), { level: "warning", message: "unreadable: Scout.jsonl" });
  machine.script(".local/bin/ai-history", "process.kill(process.pid, 'SIGKILL');");
  await refused("", /failed \(SIGKILL\)/);
});

test("speaks on standard error when OMP has no interface", async (t) => {
  const { state, exportMd } = openSession(t);
  const printed = t.mock.method(console, "error", () => {});
  state.hasUI = false;
  await exportMd("--verbos");
  assert.match(printed.mock.calls[0].arguments[0], /Unknown option/);
});
