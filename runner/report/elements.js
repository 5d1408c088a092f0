// Building blocks. Text from logs only ever becomes a text node, so it cannot become markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const distinct = (values) => [...new Set(values)];
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function figure(value) {
  if (value === null) return "";
  return value >= 999.5 ? Math.round(value).toLocaleString("en") : value.toPrecision(3);
}

function change(ratio) {
  if (ratio === null) return "";
  if (ratio >= 3) return `${ratio.toFixed(1)}×`;
  return `${ratio < 0.9995 ? "−" : "+"}${Math.abs(100 * (ratio - 1)).toFixed(1)}%`;
}

/** Gives the class that colours a ratio of times. */
function tone(ratio) {
  if (ratio > 1.05) return "slow";
  return ratio && ratio < 0.95 ? "fast" : "";
}

function showTip(event, text) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
}

function withTip(node, text) {
  node.onpointermove = (event) => showTip(event, text);
  node.onpointerleave = (event) => showTip(event, "");
  return node;
}

/** What must be drawn again when the theme or the width changes. */
const drawings = [];

/** A titled panel. `draw(width, chosen)` gives its content for the option that is chosen. */
function panel(parent, id, title, options, draw) {
  const choices = options.map((text, index) => html("option", { value: index }, text));
  const select = html("select", { "aria-label": title }, choices);
  const body = html("div");
  const heading = html("div", { class: "heading" }, html("h2", {}, title), options.length > 0 && select);
  parent.append(html("section", { class: "panel", id }, heading, body));
  document.querySelector("nav").append(html("a", { href: `#${id}` }, title));
  if (!draw) return body;
  select.onchange = () =>
    body.replaceChildren(...draw(body.clientWidth, Number(select.value)).filter(Boolean));
  drawings.push(select.onchange);
  return body;
}

const PAGE_ROWS = 100;

/**
 * A table that sorts and filters. A column has a `title`, a `value(row)` to sort by and, for
 * numbers, a `format`. `detail(row)` gives a command to show under a row that is clicked.
 */
function table(allColumns, rows, detail) {
  const columns = allColumns.filter(({ value }) => rows.some((row) => ![null, ""].includes(value(row))));
  const text = (column, row) => (column.format ?? String)(column.value(row) ?? (column.format ? null : ""));
  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  const [count, body, more] = [html("span", { class: "note" }), html("tbody"), html("button", {}, "Show more")];
  const collator = new Intl.Collator("en", { numeric: true });
  let [ordered, limit, searchable] = [rows, PAGE_ROWS, null];

  function line(row) {
    const cells = columns.map((column) => {
      const kind = `${column.format ? "number" : ""} ${column.tone?.(column.value(row), row) ?? ""}`;
      return html("td", { class: kind }, text(column, row));
    });
    const node = html("tr", detail ? { class: "opens", tabindex: 0 } : {}, cells);
    if (!detail) return node;
    const command = html("tr", {}, html("td", { colspan: columns.length }, html("code", {}, detail(row))));
    node.onclick = () => (command.isConnected ? command.remove() : node.after(command));
    node.onkeydown = (event) => event.key === "Enter" && node.onclick();
    return node;
  }

  function refresh() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length && !searchable) {
      const wordy = columns.filter((column) => !column.format);
      const whole = (row) => wordy.map((column) => text(column, row)).join(" ").toLowerCase();
      searchable = new Map(rows.map((row) => [row, whole(row)]));
    }
    const kept = ordered.filter((row) => words.every((word) => searchable.get(row).includes(word)));
    body.replaceChildren(...kept.slice(0, limit).map(line));
    count.textContent = `${kept.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
    more.hidden = kept.length <= limit;
  }

  const heads = columns.map((column) => {
    const head = html("th", { class: column.format ? "number" : "" }, html("button", {}, column.title));
    head.onclick = () => {
      const down = head.getAttribute("aria-sort") === "ascending";
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", down ? "descending" : "ascending");
      ordered = [...ordered].sort((one, other) => {
        const [a, b] = [column.value(one), column.value(other)];
        if (a === null || b === null) return (a === null) - (b === null);
        return (down ? -1 : 1) * (column.format ? a - b : collator.compare(a, b));
      });
      refresh();
    };
    return head;
  });
  filter.oninput = refresh;
  more.onclick = () => {
    limit *= 4;
    refresh();
  };
  refresh();
  const grid = html("table", {}, html("thead", {}, html("tr", {}, heads)), body);
  return html("div", {}, html("div", { class: "heading" }, filter, count), html("div", { class: "scroll" }, grid, more));
}
