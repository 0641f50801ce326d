const SESSIONS_PER_PAGE = 20;
const COUNT_DELAY_MILLISECONDS = 250;
const HITS_PER_SESSION = 3;
const EXCERPT_CONTEXT = 60; // characters before the first match
const EXCERPT_LENGTH = 220;
const WEEK_MILLISECONDS = 7 * 24 * 3600 * 1000;
const MIN_CHART_WEEKS = 8;

let site; // {sessions: [{page, title, project, byline, weeks, ...}], shards: [url]}
let project = null; // the selected project's id, or null for all
let searchIndex; // a promise that resolves to the number of shards that failed to load
let countTimer;
const searchEntries = new Map(); // page -> [[anchor, label, text]]

/** Called by the search shards: from file://, only a classic script can load data. */
function addSearchEntries(page, entries) {
  searchEntries.set(page, entries);
}

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const formatNumber = (value) => value.toLocaleString("en-US");
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatDollars = (value) => value.toLocaleString("en-US", { style: "currency", currency: "USD" });
const getSelectedSessions = () => site.sessions.filter((session) => project === null || session.project === project);

function loadShard(src) {
  return new Promise((resolve) => {
    document.head.append(createElement("script", { src, onload: () => resolve(0), onerror: () => resolve(1) }));
  });
}

function loadSearchIndex() {
  searchIndex ??= Promise.all(site.shards.map(loadShard)).then((failures) => failures.filter(Boolean).length);
  return searchIndex;
}

/** Yield the sessions with entries that match every one of `terms`, as {session, hits}. */
function* iterateMatches(terms) {
  const patterns = terms.map((term) => new RegExp(term, "i"));
  const isMatch = (text) => patterns.every((pattern) => pattern.test(text));
  for (const session of getSelectedSessions()) {
    const hits = (searchEntries.get(session.page) ?? []).filter((entry) => isMatch(entry[2]));
    if (hits.length || isMatch(session.title)) yield { session, hits };
  }
}

/** Return `text` as nodes, with the matches of `pattern` marked. `pattern` has one group. */
function markMatches(text, pattern) {
  return text.split(pattern).map((part, index) => (index % 2 ? createElement("mark", {}, part) : part));
}

function renderHit(session, [anchor, label, text], { query, pattern, phrase, longestTerm }) {
  const start = Math.max(0, text.search(phrase.test(text) ? phrase : longestTerm) - EXCERPT_CONTEXT);
  const end = start + EXCERPT_LENGTH;
  const excerpt = `${start ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
  return createElement(
    "a",
    { className: "hit", href: `${session.page}?q=${encodeURIComponent(query)}#${anchor}` },
    createElement("small", {}, label),
    createElement("span", {}, ...markMatches(excerpt, pattern)),
  );
}

/** Append the first `count` of `items` to `parent`, and a button that appends the next page of them. */
function appendPaged(parent, items, count, noun, render) {
  parent.append(...items.slice(0, count).map(render));
  appendMoreButton(parent, items.slice(count), noun, render);
}

function appendMoreButton(parent, remaining, noun, render) {
  if (!remaining.length) return;
  const button = createElement("button", {}, formatCount(remaining.length, `more ${noun}`));
  button.onclick = () => {
    const previous = button.previousElementSibling;
    button.remove();
    appendPaged(parent, remaining, SESSIONS_PER_PAGE, noun, render);
    const next = previous.nextElementSibling;
    (next.querySelector("a") ?? next).focus();
  };
  parent.append(button);
}

/** Render a session's hits. Those with the terms as a phrase come first. */
function renderResult({ session, hits }, search) {
  const phraseHits = new Set(hits.filter((hit) => search.phrase.test(hit[2])));
  const sortedHits = [...phraseHits, ...hits.filter((hit) => !phraseHits.has(hit))];
  const result = createElement(
    "div",
    { className: "result" },
    createElement("a", { className: "session-title", href: session.page }, ...markMatches(session.title, search.pattern)),
    createElement("p", { className: "byline" }, session.byline),
  );
  appendPaged(result, sortedHits, HITS_PER_SESSION, "hit", (hit) => renderHit(session, hit, search));
  return result;
}

/** Show the first page of results as soon as it is full, and count the others once typing pauses. */
async function updateSearch() {
  const query = select("#query").value;
  const terms = parseQuery(query);
  clearTimeout(countTimer);
  select("#browse").hidden = terms.length > 0;
  select("#search").hidden = !terms.length;
  if (!terms.length) return;
  select("#status").textContent = "Searching…";
  const failureCount = await loadSearchIndex();
  if (query !== select("#query").value) return;
  const longestFirst = terms.toSorted((first, second) => second.length - first.length);
  const search = {
    query,
    pattern: new RegExp(`(${longestFirst.join("|")})`, "i"),
    phrase: new RegExp(terms.join("\\s+"), "i"),
    longestTerm: new RegExp(longestFirst[0], "i"),
  };
  const iterator = iterateMatches(longestFirst);
  const matches = [];
  for (let next; matches.length < SESSIONS_PER_PAGE && !(next = iterator.next()).done; ) matches.push(next.value);
  select("#results").replaceChildren(...matches.map((match) => renderResult(match, search)));

  function finishSearch() {
    const remaining = [...iterator];
    appendMoreButton(select("#results"), remaining, "session", (match) => renderResult(match, search));
    const hitCount = [...matches, ...remaining].reduce((count, { hits }) => count + hits.length, 0);
    const warning = failureCount ? `. Incomplete: ${formatCount(failureCount, "file")} in search/ failed to load.` : "";
    select("#status").textContent =
      `${formatCount(hitCount, "hit")} in ${formatCount(matches.length + remaining.length, "session")}${warning}`;
  }
  clearTimeout(countTimer);
  countTimer = setTimeout(finishSearch, matches.length < SESSIONS_PER_PAGE ? 0 : COUNT_DELAY_MILLISECONDS);
}

/** Sum `field` by week over `sessions`. Return [[monday, value]] for every week from the first to the last. */
function sumByWeek(sessions, field) {
  const sums = new Map();
  for (const session of sessions) {
    for (const [monday, week] of Object.entries(session.weeks)) {
      sums.set(Date.parse(monday), (sums.get(Date.parse(monday)) ?? 0) + (week[field] ?? 0));
    }
  }
  const last = Math.max(...sums.keys());
  const first = Math.min(...sums.keys(), last - (MIN_CHART_WEEKS - 1) * WEEK_MILLISECONDS);
  const series = [];
  for (let time = first; time <= last; time += WEEK_MILLISECONDS) {
    series.push([new Date(time).toISOString().slice(0, 10), sums.get(time) ?? 0]);
  }
  return series;
}

function drawChart(chart, series, format) {
  const peak = Math.max(0, ...series.map(([, value]) => value));
  chart.hidden = !peak;
  if (!peak) return;
  const bars = series.map(([monday, value]) => {
    const bar = createElement("i", {});
    bar.style.height = value ? `max(2px, ${(100 * value) / peak}%)` : 0;
    const title = `Week of ${monday}: ${format(value)}`;
    return createElement("div", { title, role: "img", ariaLabel: title }, bar);
  });
  chart.querySelector(".bars").replaceChildren(...bars);
  chart.querySelector(".peak").textContent = `peak ${format(peak)}`;
  chart.querySelector(".axis").replaceChildren(...[series[0], series.at(-1)].map(([day]) => createElement("span", {}, day)));
}

function updateOverview() {
  const sessions = getSelectedSessions();
  const [prompts, toolCalls, cost] = ["prompts", "toolCalls", "cost"].map((field) => sumByWeek(sessions, field));
  const sum = (series) => series.reduce((total, [, value]) => total + value, 0);
  const unpricedModels = [...new Set(sessions.flatMap((session) => session.unpricedModels))].sort();
  const isPartial = sessions.some((session) => Object.values(session.weeks).some((week) => week.isPartial));
  select("#session-total").textContent = formatNumber(sessions.filter((session) => !session.isChild).length);
  select("#prompt-total").textContent = formatNumber(sum(prompts));
  select("#call-total").textContent = formatNumber(sum(toolCalls));
  select("#cost-total").textContent = formatDollars(sum(cost)) + (isPartial ? "+" : "");
  select("#cost-total").parentElement.hidden = !sum(cost);
  select("#cost-note").textContent = [
    sum(cost) ? "Cost is an estimate at list prices." : "",
    sum(cost) && isPartial ? "It is partial; the stats command says what it omits." : "",
    unpricedModels.length ? `Models without a price: ${unpricedModels.join(", ")}.` : "",
  ].join(" ");
  drawChart(select("#activity-chart"), prompts, (value) => formatCount(value, "prompt"));
  drawChart(select("#cost-chart"), cost, formatDollars);
  for (const row of selectAll(".session")) row.hidden = project !== null && row.dataset.project !== project;
  for (const month of selectAll(".month")) month.hidden = !month.querySelector(".session:not([hidden])");
}

/** Apply the URL fragment, which holds the state so that the Back button restores it. */
function restoreState() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const links = selectAll(".sidebar a");
  const link = links.find((candidate) => candidate.dataset.project === parameters.get("project")) ?? links[0];
  project = link.dataset.project ?? null;
  setCurrentLink(link);
  select("h1").textContent = link.firstElementChild.textContent;
  select("#query").value = parameters.get("q") ?? "";
  updateOverview();
  updateSearch();
}

function saveState() {
  const parameters = Object.entries({ project, q: select("#query").value }).filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(parameters)}`);
}

function moveFocus(step) {
  const links = selectAll(select("#search").hidden ? ".session:not([hidden]) .session-title" : "#results :is(a, button)");
  (links[links.indexOf(document.activeElement) + step] ?? (step < 0 ? select("#query") : null))?.focus();
}

addEventListener("DOMContentLoaded", () => {
  site = JSON.parse(select("#site").textContent);
  const input = select("#query");
  input.onfocus = loadSearchIndex;
  input.oninput = () => {
    updateSearch();
    saveState();
  };
  input.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    moveFocus(1);
  };
  bindKeys({ "/": () => input.select() || input.focus(), j: () => moveFocus(1), k: () => moveFocus(-1) });
  addEventListener("hashchange", restoreState);
  restoreState();
});
