const READING_OFFSET = 80; // pixels below the top of the window; just past `scroll-padding`

/** Show or hide the blocks of `kind`, "reasoning" or "tools". */
function setVisible(kind, isVisible) {
  root.classList.toggle(`hide-${kind}`, !isVisible);
  select(`#${kind}-toggle`).ariaPressed = isVisible;
}

function toggleVisible(kind) {
  const isVisible = root.classList.contains(`hide-${kind}`);
  setVisible(kind, isVisible);
  saveSetting(kind, isVisible ? "shown" : "hidden");
}

/** Open or close every run of tool calls, with its edits. */
function toggleExpanded() {
  const button = select("#expand-toggle");
  const isExpanded = button.ariaPressed !== "true";
  button.ariaPressed = isExpanded;
  for (const details of selectAll("details.run, details.tool.edit")) details.open = isExpanded;
}

function highlightQuery(element) {
  const terms = parseQuery(new URLSearchParams(location.search).get("q") ?? "");
  if (!terms.length || !CSS.highlights) return;
  const pattern = new RegExp(terms.join("|"), "gi");
  const highlight = new Highlight();
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    for (const match of walker.currentNode.data.matchAll(pattern)) {
      const range = new Range();
      range.setStart(walker.currentNode, match.index);
      range.setEnd(walker.currentNode, match.index + match[0].length);
      highlight.add(range);
    }
  }
  CSS.highlights.set("search", highlight);
}

/** Unfold and scroll to the block that the URL fragment names. */
function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target) return;
  if (target.closest(".run, .tool")) setVisible("tools", true);
  if (target.closest(".reasoning")) setVisible("reasoning", true);
  for (let details = target.closest("details"); details; details = details.parentElement.closest("details")) {
    details.open = true;
  }
  highlightQuery(target);
  target.scrollIntoView();
}

addEventListener("DOMContentLoaded", () => {
  const links = selectAll(".sidebar a[href^='#']");
  const getTop = (link) => document.getElementById(link.hash.slice(1)).getBoundingClientRect().top;
  let selectedIndex = -1; // The last prompts of a page cannot scroll to the top, so position alone cannot select them.

  function getCurrentIndex() {
    const isAtEnd = scrollY + innerHeight >= root.scrollHeight - 1;
    const index = Math.max(0, links.findLastIndex((link) => getTop(link) <= READING_OFFSET));
    return isAtEnd ? Math.max(index, selectedIndex) : index;
  }

  function updateOutline() {
    const link = links[getCurrentIndex()];
    if (link.ariaCurrent) return;
    setCurrentLink(link);
    const sidebar = select(".sidebar");
    const offset = link.offsetTop - sidebar.scrollTop;
    if (offset < 0 || offset + link.offsetHeight > sidebar.clientHeight) {
      sidebar.scrollTop = link.offsetTop - sidebar.clientHeight / 2;
    }
  }

  function navigate() {
    selectedIndex = links.findIndex((link) => link.hash === location.hash);
    revealTarget();
    updateOutline();
  }

  function moveToPrompt(step) {
    const link = links[getCurrentIndex() + step];
    if (!link) return;
    location.replace(link.hash);
    navigate();
  }

  for (const kind of ["reasoning", "tools"]) {
    setVisible(kind, loadSetting(kind) !== "hidden");
    select(`#${kind}-toggle`).onclick = () => toggleVisible(kind);
  }
  const showHelp = () => select("#help").showModal();
  select("#expand-toggle").onclick = toggleExpanded;
  select("#help-toggle").onclick = showHelp;
  bindKeys({
    j: () => moveToPrompt(1),
    k: () => moveToPrompt(-1),
    r: () => toggleVisible("reasoning"),
    t: () => toggleVisible("tools"),
    e: toggleExpanded,
    i: () => select("#index-link")?.click(),
    "?": showHelp,
  });
  addEventListener("hashchange", navigate);
  addEventListener("scroll", updateOutline, { passive: true });
  navigate();
});
