export const SYNOPSIS = "[path] [--annotated | --verbose] [--with-subagents] [--with-images]";

const OPTIONS = new Map([
  ["--annotated", "--annotated"],
  ["--verbose", "--verbose"],
  ["--with-subagents", "--with-subagents"],
  ["--subs", "--with-subagents"],
  ["--with-images", "--with-images"],
]);

// Only a whole word is quoted, and a backslash is no escape, so `it's.md` and `C:\notes` need no care.
const WORD = /(?<quote>["'])(?<quoted>.*?)\k<quote>(?=\s|$)|(?<bare>\S+)/gs;

/** From the text after `/export-md` to `{path, options}`. Throws when it makes no sense. */
export function parseArguments(text) {
  const options = new Set();
  const paths = [];
  for (const { groups } of text.matchAll(WORD)) {
    const { quoted, bare } = groups;
    if (bare === undefined) paths.push(quoted);
    else if (OPTIONS.has(bare)) options.add(OPTIONS.get(bare));
    else if (bare.startsWith("-")) rejectArguments(`Unknown option ${bare}.`);
    else if (/^["']/.test(bare)) rejectArguments("A quoted path must end with the same quote.");
    else paths.push(bare);
  }
  if (paths.length > 1) rejectArguments("Give one path, in quotes if it has spaces.");
  if (paths[0]?.trim() === "") rejectArguments("The path is empty.");
  if (options.has("--annotated") && options.has("--verbose")) rejectArguments("Choose --annotated or --verbose, not both.");
  if (options.has("--with-images") && !options.has("--verbose")) rejectArguments("--with-images needs --verbose.");
  return { path: paths[0], options: [...options] };
}

function rejectArguments(reason) {
  throw new Error(`${reason}\nUsage: /export-md ${SYNOPSIS}`);
}
