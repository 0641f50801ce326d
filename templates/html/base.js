"use strict";

const root = document.documentElement;
const select = (selector) => document.querySelector(selector);
const selectAll = (selector) => [...document.querySelectorAll(selector)];

// Browsers may deny localStorage to file:// pages; settings then last until the page closes.
function loadSetting(name) {
  try {
    return localStorage.getItem(`ai-history.${name}`);
  } catch {
    return null;
  }
}

function saveSetting(name, value) {
  try {
    localStorage.setItem(`ai-history.${name}`, value);
  } catch {}
}

function toggleTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  saveSetting("theme", root.dataset.theme);
}

function toggleSidebar(isOpen) {
  select("#sidebar-toggle").ariaExpanded = select(".sidebar").classList.toggle("open", isOpen);
}

/** Mark `link` as the sidebar's current entry. */
function setCurrentLink(link) {
  select(".sidebar [aria-current]")?.removeAttribute("aria-current");
  link?.setAttribute("aria-current", "true");
}

/** Call `actions[key]` when a key is pressed outside a text field. */
function bindKeys(actions) {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/** Return a RegExp source for each word or "quoted phrase" in `query`. */
function parseQuery(query) {
  return [...query.matchAll(/"([^"]+)"|[^\s"]+/g)]
    .map((match) => (match[1] ?? match[0]).trim())
    .filter(Boolean)
    .map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"));
}

root.classList.add("scripted");
if (loadSetting("theme")) root.dataset.theme = loadSetting("theme");

addEventListener("DOMContentLoaded", () => {
  select("#theme-toggle").onclick = toggleTheme;
  select("#sidebar-toggle").onclick = () => toggleSidebar();
  select(".sidebar").onclick = (event) => event.target.closest("a") && toggleSidebar(false);
  bindKeys({ d: toggleTheme });
});
