// Devices by cases, on a canvas, since a fleet has tens of thousands of cells.

const FULL_COLOUR = Math.log(1.15);
// Changes this small are noise, and stay grey.
const NO_COLOUR = Math.log(1.015);
const MOST_PIXELS = 16000;

function themeColour(name) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

const rgb = (channels) => `rgb(${channels.map(Math.round).join()})`;

function heatColours() {
  const [fast, even, slow] = ["fast", "even", "slow"].map(themeColour);
  return (ratio) => {
    const size = (Math.abs(Math.log(ratio)) - NO_COLOUR) / (FULL_COLOUR - NO_COLOUR);
    const [far, share] = [ratio > 1 ? slow : fast, Math.max(0, Math.min(1, size))];
    return rgb(even.map((channel, index) => channel + share * (far[index] - channel)));
  };
}

/** Gives the map and its legend. `ratioOf(result)` is what the colour shows. */
function heatMap(width, allResults, ratioOf) {
  const results = allResults.filter((result) => result.failed || ratioOf(result) !== null);
  const places = (key) =>
    new Map(distinct(results.map((result) => result[key])).sort((a, b) => a - b).map((number, at) => [number, at]));
  const [rows, columns] = [places("device_number"), places("case_number")];
  const devices = [...rows.keys()].map((number) => data.devices[number]);
  const canvas = html("canvas", { role: "img", "aria-label": "Devices by cases. The table of results has the figures." });
  const pen = canvas.getContext("2d");
  const font = "11px system-ui, sans-serif";
  pen.font = font;
  const labels = devices.map((device) => `${device.drain ? "▲ " : ""}${shortened(device.name, 24)}`);
  const left = Math.ceil(Math.max(...labels.map((label) => pen.measureText(label).width))) + 14;
  const across = Math.max(2, Math.min(72, (width - left - 18) / columns.size));
  const down = Math.max(1, Math.min(24, Math.max(12, 560 / labels.length), MOST_PIXELS / labels.length));
  const [wide, high] = [Math.ceil(left + across * columns.size), Math.ceil(down * labels.length)];
  const density = Math.min(devicePixelRatio, MOST_PIXELS / Math.max(wide, high));
  Object.assign(canvas, { width: wide * density, height: high * density });
  Object.assign(canvas.style, { width: `${wide}px`, height: `${high}px` });
  pen.scale(density, density);
  Object.assign(pen, { font, textAlign: "right", textBaseline: "middle" });
  const [soft, ink, alarm, paper] = ["soft", "text", "slow", "panel"].map((name) => rgb(themeColour(name)));
  labels.forEach((label, row) => {
    pen.fillStyle = devices[row].drain ? alarm : soft;
    if (down >= 10 || devices[row].drain) pen.fillText(label, left - 8, (row + 0.5) * down);
  });

  const [colour, cells, gap] = [heatColours(), new Map(), across > 6 ? 1 : 0];
  pen.textAlign = "center";
  for (const result of results) {
    const [column, row] = [columns.get(result.case_number), rows.get(result.device_number)];
    const { failed } = result;
    const [x, next] = [column, column + 1].map((at) => Math.round(left + at * across));
    const ratio = ratioOf(result);
    cells.set(`${column} ${row}`, result);
    pen.fillStyle = failed ? ink : colour(ratio);
    pen.fillRect(x, Math.round(row * down), next - x - gap, Math.floor(down) - (down > 6 ? 1 : 0));
    pen.fillStyle = failed || Math.abs(Math.log(ratio)) > 0.09 ? paper : ink;
    const text = failed ? across > 8 && "×" : across > 46 && change(ratio);
    if (text && down >= 12) pen.fillText(text, (x + next) / 2, (row + 0.5) * down);
  }
  canvas.onpointermove = (event) => {
    const result = cells.get(`${Math.floor((event.offsetX - left) / across)} ${Math.floor(event.offsetY / down)}`);
    const timing = result?.time ? `${figure(result.time)} µs ${change(ratioOf(result))}, ` : "";
    showTip(event, result && `${result.device.name}\n${result.name}\n${timing}${result.status}`);
  };
  canvas.onpointerleave = (event) => showTip(event, "");
  const key = html(
    "div",
    { class: "legend" },
    html("span", {}, "15% faster", html("span", { class: "scale" }), "15% slower"),
    html("span", {}, "■ wrong or failed"),
    html("span", {}, "A row that stands out is hardware; a column is software. Point at a cell for its case."),
  );
  return [html("div", { class: "scroll" }, canvas), html("p", {}, key)];
}
