// A table that sorts, filters and downloads.

const FIRST_ROWS = 100;
const PAPER_ROWS = 500;
const collator = new Intl.Collator("en", { numeric: true });
const isBlank = (value) => value === null || value === undefined || value === "";

/** Gives the rows in the order of a sort such as `time_us`, or `-time_us` for the largest first. */
function sortedRows(rows, columns, sort) {
  const column = columns.find(({ key }) => key === sort.replace(/^-/, ""));
  if (!column) return rows;
  const sign = sort.startsWith("-") ? -1 : 1;
  return [...rows].sort((one, other) => {
    const [a, b] = [column.value(one), column.value(other)];
    if (isBlank(a) || isBlank(b)) return isBlank(a) - isBlank(b);
    return sign * (column.format ? a - b : collator.compare(a, b));
  });
}

const classOf = (column) => column.kind ?? (column.format ? "number" : "");

function tableCell(column, row) {
  const value = column.value(row);
  const content = isBlank(value) ? "" : (column.cell?.(row) ?? (column.format ?? String)(value));
  return html("td", { class: `${classOf(column)} ${column.tone?.(value, row) ?? ""}` }, content);
}

/**
 * Gives a table whose state is under `id`. A column has a `key` for links and the CSV, and a
 * `value(row)`. It is drawn if it has a `title`, with a `format` for numbers, or else a `cell(row)`.
 * One with no key is only drawn. `open(row, node)` is called for a row that is clicked.
 * A row that has `failed` is marked at its start, where a narrow screen shows it.
 */
function table(id, allColumns, rows, open) {
  const [filterKey, sortKey, limitKey] = ["filter", "sort", "rows"].map((name) => `${id}.${name}`);
  const isDrawn = (column) =>
    column.title && rows.some((row) => !isBlank(column.value(row)) && (column.tells?.(row) ?? true));
  const [columns, named] = [allColumns.filter(isDrawn), allColumns.filter(({ key }) => key)];
  const [count, body] = [html("span", { class: "note count", role: "status" }), html("tbody")];
  const limit = () => Math.max(Number(setting(limitKey)) || 0, printing ? PAPER_ROWS : FIRST_ROWS);
  const more = button("Show more", () => go({ [limitKey]: 4 * limit(), at: id }), { class: "show-more" });
  let [kept, sorted, searchable] = [rows, { by: "", rows }, null];

  function filtered(ordered) {
    if (!setting(filterKey)) return ordered;
    const wordy = named.filter((column) => !column.format);
    searchable ??= new Map(rows.map((row) => [row, wordy.map((column) => column.value(row)).join(" ")]));
    const matches = matcher(setting(filterKey));
    return ordered.filter((row) => matches(searchable.get(row)));
  }

  function line(row) {
    const node = html("tr", { class: `${open ? "opens" : ""} ${row.failed ? "failed" : ""}` }, columns.map((column) => tableCell(column, row)));
    // Its links do the same for the keyboard. A drag that selects text is no click.
    if (open) node.onclick = (event) => event.target.closest("a") || String(getSelection()) || open(row, node.querySelector("a"));
    return node;
  }

  const heads = columns.map((column) => {
    const orders = column.format ? [`-${column.key}`, column.key] : [column.key, `-${column.key}`];
    const sort = () => go({ [sortKey]: orders[orders.indexOf(setting(sortKey)) + 1], at: id });
    const content = column.key ? [button(column.title, sort), html("span", { class: "on-paper" }, column.title)] : column.title;
    return html("th", { class: classOf(column), scope: "col", title: column.meaning ?? false }, content);
  });

  watch(`table ${id}`, [filterKey, sortKey, limitKey], () => {
    const by = setting(sortKey);
    if (by !== sorted.by) sorted = { by, rows: sortedRows(rows, columns, by) };
    columns.forEach(({ key }, place) => {
      heads[place].setAttribute("aria-sort", { [key]: "ascending", [`-${key}`]: "descending" }[by] ?? "none");
    });
    kept = filtered(sorted.rows);
    body.replaceChildren(...kept.slice(0, limit()).map(line));
    more.hidden = kept.length <= limit();
    const first = more.hidden ? "" : `The first ${whole(body.rows.length)} of `;
    const among = setting(filterKey) ? `, filtered from ${whole(rows.length)}` : "";
    count.textContent = `${first}${counted(kept.length, "row")}${among}`;
  });
  const save = button("Download CSV", () => downloadCsv(id, named, kept));
  const grid = html("table", { class: "rows" }, html("thead", {}, html("tr", {}, heads)), body);
  const controls = html("div", { class: "heading" }, filterBox(filterKey, "Filter"), count, save);
  return html("div", {}, controls, html("div", { class: "scroll" }, grid), more);
}
