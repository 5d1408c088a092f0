// Devices by cases. It draws as many as can be read and named, and pages through the rest.

const FULL_COLOUR = Math.log(1.15);
// Changes this small are noise, and stay grey.
const NO_COLOUR = Math.log(1.015);
const MAP_ROWS = 48;
const MAP_PAPER_BANDS = 6;
const MAP_VIEWS = new Map([
  ["Time against peers", (result) => result.over_peers],
  ["Time against earlier nights", (result) => result.over_earlier],
]);

function heatCell(result, ratio, isWide) {
  if (!result) return html("td", { class: "none" });
  const timing = result.time === null ? "" : `${figure(result.time)} µs${ratio === null ? "" : ` ${change(ratio)}`}, `;
  const age = result.run.old ? `\nMeasured on ${day(result.run.measured)}` : "";
  const tip = `${result.device.name}\n${result.case.name}\n${timing}${shortened(result.status, 200)}${age}`;
  const link = filled(selectionLink(result.device, result.case), { "aria-label": tip }, []);
  const cell = html("td", { class: result.run.old ? "old" : "" }, link);
  if (result.failed || ratio === null) {
    cell.classList.add(result.failed ? "failed" : "none");
    link.append(result.failed ? "×" : "·");
    return cell;
  }
  const share = Math.max(0, Math.min(1, (Math.abs(Math.log(ratio)) - NO_COLOUR) / (FULL_COLOUR - NO_COLOUR)));
  cell.style.backgroundColor = `color-mix(in srgb, var(--${ratio > 1 ? "slow" : "fast"}) ${percent(share)}, var(--even))`;
  cell.classList.toggle("deep", share > 0.7);
  cell.classList.toggle("quiet", share < 0.15);
  if (isWide) link.append(change(ratio));
  else if (tone(ratio)) link.append(ratio > 1 ? "+" : "−");
  return cell;
}

/** Gives the map of some devices and cases, each with its `label`. */
function heatGrid(rows, columns, ratioOf, { left, across }) {
  const isWide = across >= 52;
  const isLevel = columns.every(({ label }) => 6.8 * label.split(" ")[0].length < across - 4);
  const head = (link, name, scope) => html("th", { scope }, filled(link, { "aria-label": name }, []));
  const heads = columns.map(({ item, label }) => head(selectionLink(null, item, label), item.name, "col"));
  const lines = rows.map(({ item: device, label }) => {
    const own = new Map(device.results.map((result) => [result.case, result]));
    const cells = columns.map(({ item }) => heatCell(own.get(item), own.has(item) ? ratioOf(own.get(item)) : null, isWide));
    const name = [device.name, adviceOn(device), device.old && `measured on ${day(device.measured)}`].filter(Boolean).join(", ");
    const link = selectionLink(device, null, `${device.drain ? "▲ " : ""}${label}`);
    link.className = `${adviceOn(device) ? "slow" : ""} ${device.old ? "old" : ""}`;
    return html("tr", {}, head(link, name, "row"), cells);
  });
  const style = `width: ${left + across * columns.length}px; --left: ${left}px; --down: ${rows.length > 16 ? 18 : 24}px`;
  const attributes = { class: `heat ${isLevel ? "" : "upright"}`, style, role: "grid", "aria-label": "Devices by cases" };
  return withArrowKeys(html("table", attributes, html("thead", {}, html("tr", {}, html("td"), heads)), html("tbody", {}, lines)));
}

/** Gives the devices or the cases that a filter leaves, each with its label, the worst first if asked. */
function heatAxis(items, labels, filter, scoreOf) {
  const matches = matcher(filter);
  const kept = items.map((item, place) => ({ item, label: labels[place] })).filter(({ item }) => matches(item.name));
  return scoreOf ? highestFirst(kept, ({ item }) => scoreOf(item)) : kept;
}

/** Gives the items on the page that `key` names, and the buttons that turn it. */
function paged(key, noun, items, size, isRanked) {
  const last = Math.ceil(items.length / size) - 1;
  const page = printing ? 0 : Math.max(0, Math.min(last, Math.floor(Number(setting(key))) || 0));
  const shown = items.slice(page * size, (page + 1) * size);
  const turn = (text, label, to) =>
    button(text, () => to >= 0 && to <= last && go({ [key]: to, at: "map" }), {
      "aria-label": `${label} ${noun}`,
      "aria-disabled": to < 0 || to > last ? "true" : false,
      "data-key": `${key} ${label}`,
    });
  const span = `${whole(page * size + 1)} to ${whole(page * size + shown.length)} of ${whole(items.length)} ${noun}${isRanked ? ", worst first" : ""}`;
  return [shown, last > 0 && html("span", { class: "pager" }, turn("‹", "Previous", page - 1), turn("›", "Next", page + 1), span)];
}

function heatLegend(shared) {
  return html(
    "div",
    { class: "legend" },
    html("span", {}, "15% faster", html("span", { class: "scale" }), "15% slower"),
    html("span", {}, "× wrong or failed"),
    html("span", {}, "· nothing to compare"),
    html("span", {}, results.length < data.resultCount ? "Blank: no result, or left out as unremarkable" : "Blank: no result"),
    results.some((result) => result.run.old) && html("span", {}, "Striped: older than the newest night"),
    shared.length > 0 && html("span", {}, `Every case is ${shared.join(" ")}`),
    html("span", { class: "hint" }, "Select a name or a cell for its history."),
  );
}

function heatMap(width, ratioOf, order) {
  const isNarrow = width < 560;
  const drawn = cases.filter((each) => each.results.length);
  const [rowLabels, { labels, shared }] = [deviceLabels(devices, isNarrow ? 14 : 26), caseLabels(drawn, 40)];
  const left = 26 + 7 * extent(rowLabels.map((label) => label.length))[1];
  const fit = Math.max(1, Math.floor((width - left) / (isNarrow ? 24 : 15)));
  const excess = (result) => (result.failed ? 10 : Math.max(0, Math.log(ratioOf(result) ?? 1) - NO_COLOUR));
  const trouble = (item) => (item.drain || item.down ? 1e6 : 0) + item.results.reduce((sum, result) => sum + excess(result), 0);
  const scoreFor = (doesFit) => (order === "Worst first" || (order !== "In order" && !doesFit) ? trouble : null);
  const [rowScore, columnScore] = [devices.length <= MAP_ROWS, drawn.length <= fit].map(scoreFor);
  const allRows = heatAxis(devices, rowLabels, setting("map.devices"), rowScore);
  const allColumns = heatAxis(drawn, labels, setting("map.cases"), columnScore);
  if (!allRows.length || !allColumns.length) return [note("No device or no case matches these filters.")];
  const [rows, rowPager] = paged("map.down", "devices", allRows, MAP_ROWS, rowScore);
  const [columns, columnPager] = paged("map.across", "cases", allColumns, printing ? fit * MAP_PAPER_BANDS : fit, columnScore);
  const across = Math.min(200, Math.floor((width - left) / Math.min(fit, allColumns.length)));
  const bands = grouped(columns.keys(), (place) => Math.floor(place / fit)).values();
  return [
    html("div", { class: "heading" }, rowPager, columnPager),
    ...[...bands].map((band) => heatGrid(rows, band.map((place) => columns[place]), ratioOf, { left, across })),
    heatLegend(shared),
  ];
}

function addHeatMap() {
  const titles = [...MAP_VIEWS].filter(([, ratioOf]) => results.some((result) => ratioOf(result) !== null)).map(([title]) => title);
  if (!titles.length) return;
  const firstPage = { "map.down": "", "map.across": "" };
  const view = menu("map.view", "Colour", titles, firstPage);
  const order = menu("map.order", "Order", ["Automatic order", "Worst first", "In order"], firstPage);
  const filters = ["devices", "cases"].map((noun) => filterBox(`map.${noun}`, `Filter ${noun}`, firstPage));
  const body = panel(main, "map", "Heat map", filters, order, view);
  const keys = ["view", "order", "devices", "cases", "down", "across"].map((name) => `map.${name}`);
  watch("map", keys, () => refill(body, heatMap(widthOf(body), MAP_VIEWS.get(view.value), order.value)));
}
