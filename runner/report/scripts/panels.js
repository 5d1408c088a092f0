// The page's panels, and the controls that are bound to the state.

const main = document.querySelector("main");
/** What an A4 page leaves for a panel, in CSS pixels. Paper is not laid out until after drawing. */
const PAPER_WIDTH = 700;
let printing = false;

const widthOf = (node) => (printing ? PAPER_WIDTH : Math.max(240, node.clientWidth));

/** Replaces a node's content. The focus moves to the new control that has the old one's `data-key`. */
function refill(node, children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren(...children.flat().filter(Boolean));
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** The id of the panel that a key such as `results.sort` belongs to. */
const panelOf = (key) => key.split(".")[0];

/** Gives a menu that sets `key` to one of `texts`. The first is the default. */
function menu(key, label, texts, alsoSets = {}) {
  const node = html("select", { "aria-label": label }, texts.map((text) => html("option", { value: text }, text)));
  node.onchange = () => go({ ...alsoSets, [key]: node.selectedIndex ? node.value : "", at: panelOf(key) });
  watch(`menu ${key}`, [key], () => (node.selectedIndex = Math.max(0, texts.indexOf(setting(key)))));
  return node;
}

/** Gives a search box that sets `key`. */
function filterBox(key, label, alsoSets = {}) {
  const node = html("input", { type: "search", placeholder: label, "aria-label": label });
  node.oninput = () => go({ ...alsoSets, [key]: node.value, at: panelOf(key) }, key);
  watch(`filter ${key}`, [key], () => node.value === setting(key) || (node.value = setting(key)));
  return node;
}

/** Adds a titled panel, with its link in the header. Gives the node for its content. */
function panel(parent, id, title, ...controls) {
  const body = html("div");
  const heading = html("div", { class: "heading" }, html("h2", {}, title), controls);
  parent.append(html("section", { class: "panel", id }, heading, body));
  document.querySelector("nav").append(asLink(html("a", {}, title), { at: id }));
  return body;
}

/** Adds a panel that shows one of `views`, a Map by title, as `draw(width, view)` gives it. */
function choicePanel(parent, id, title, views, draw) {
  const choice = menu(`${id}.view`, title, [...views.keys()]);
  const body = panel(parent, id, title, choice);
  watch(id, [`${id}.view`], () => refill(body, draw(widthOf(body), views.get(choice.value))));
}
