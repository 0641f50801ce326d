import assert from "node:assert/strict";
import test from "node:test";
import { parseArguments } from "../src/arguments.js";

const ACCEPTED = [
  ["", undefined, []],
  ["  chat.md  --annotated ", "chat.md", ["--annotated"]],
  ["--subs --with-subagents", undefined, ["--with-subagents"]],
  ['--verbose "my notes/a chat.md" --with-images', "my notes/a chat.md", ["--verbose", "--with-images"]],
  ["'Sam's chat.md'", "Sam's chat.md", []],
  ["it's.md", "it's.md", []],
  ["C:\\notes\\chat.md", "C:\\notes\\chat.md", []],
  ['"--verbose"', "--verbose", []],
];

const REFUSED = [
  ["--verbos", /Unknown option --verbos\./],
  ["-v", /Unknown option -v\./],
  ["--no-redact chat.md", /Unknown option --no-redact\./],
  ["--annotated --verbose", /not both/],
  ["--annotated --with-images", /needs --verbose/],
  ["my chat.md", /in quotes/],
  ['"my chat.md', /same quote/],
  ['""', /empty/],
];

for (const [text, path, options] of ACCEPTED) {
  test(`accepts /export-md ${text}`, () => assert.deepEqual(parseArguments(text), { path, options }));
}

for (const [text, reason] of REFUSED) {
  test(`refuses /export-md ${text}`, () => assert.throws(() => parseArguments(text), reason));
}
