// All that a reader chooses lives in the URL's fragment, so a link, a reload and Back restore it.
// `at` names the part of the page that a link opens at.

let state = new URLSearchParams(location.hash.slice(1));
const setting = (key) => state.get(key) ?? "";

/** By name, each thing that is drawn from the state. */
const watchers = new Map();

/** Runs `draw` now, and whenever one of `keys` changes. It replaces an earlier one of this name. */
function watch(name, keys, draw) {
  const values = () => JSON.stringify(keys.map(setting));
  watchers.set(name, { draw, values, drawn: values() });
  draw();
}

/** Draws what the state has changed or, after a change of width or medium, `everything`. */
function redraw(everything = false) {
  showTip("");
  for (const watcher of watchers.values()) {
    if (!everything && watcher.drawn === watcher.values()) continue;
    watcher.drawn = watcher.values();
    watcher.draw();
  }
}

function fragment(changes, from = "") {
  const next = new URLSearchParams(from);
  for (const [key, value] of Object.entries(changes)) {
    if (value) next.set(key, value);
    else next.delete(key);
  }
  // These need no escape in a fragment, and links are easier to read with them.
  return `#${String(next).replace(/%3A|%2F|%2C/g, decodeURIComponent)}`;
}

/** Changes the state. An empty value removes its key. Changes with one `streak` are one step back. */
function go(changes, streak = null) {
  const next = fragment(changes, state);
  if (next === location.hash) return;
  const isSameStep = streak && history.state?.streak === streak;
  history[isSameStep ? "replaceState" : "pushState"]({ streak }, "", next);
  state = new URLSearchParams(next.slice(1));
  redraw();
}

/** Scrolls to the part that the state names, and moves the keyboard's focus there. */
function arrive() {
  const isSelected = setting("device") || setting("case");
  // The first key is a plain anchor in a link such as #results.
  const id = setting("at") || setting("finding") || (isSelected ? "detail" : state.keys().next().value);
  const target = document.getElementById(id ?? "");
  if (!target) return;
  target.closest("details")?.setAttribute("open", "");
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

function jump(changes) {
  go(changes);
  arrive();
}

/** Makes a link change the state and keep the rest of it. In a new tab, it has `changes` alone. */
function asLink(node, changes, follow = jump) {
  node.setAttribute("href", fragment(changes));
  node.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(changes, node);
  };
  return node;
}

addEventListener("popstate", () => {
  state = new URLSearchParams(location.hash.slice(1));
  redraw();
  // For a step that this page made, the browser restores the scrolling.
  if (!history.state) arrive();
});
