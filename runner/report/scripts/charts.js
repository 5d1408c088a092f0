// What all charts share: colours, markers, axes and the frame.

const COLOURS = ["fast", "slow", "green", "pink", "gold", "soft"].map((name) => `var(--${name})`);
// Groups differ in shape too, for readers who cannot tell the colours apart.
const SHAPES = [
  "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  "M0-4.5L4.3 3.3H-4.3Z",
  "M-3.2-3.2h6.4v6.4h-6.4Z",
  "M0-4.6L4.6 0L0 4.6L-4.6 0Z",
  "M0 4.5L4.3-3.3H-4.3Z",
];
const MARGIN = { left: 60, right: 16, top: 22, bottom: 40 };

const marker = (group, x, y) =>
  svg("path", {
    d: SHAPES[group % SHAPES.length],
    transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})`,
    fill: COLOURS[group % COLOURS.length],
    "fill-opacity": 0.85,
  });

const cross = (x, y) => svg("path", { class: "cross", d: `M${x - 3.5} ${y - 3.5}l7 7m0-7l-7 7` });

const legendKey = (shape, name) => html("span", {}, svg("svg", { "aria-hidden": true }, shape), name);

const legend = (names) =>
  html("div", { class: "legend" }, names.map((name, group) => legendKey(marker(group, 7, 7), name)));

const extent = (values) => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];

function tickText(value) {
  const power = Math.min(5, Math.floor(Math.log10(value) / 3 + 1e-9));
  if (value >= 1e4) return `${Number((value / 1000 ** power).toPrecision(3))}${" kMGTP"[power]}`;
  return String(Number(value.toPrecision(6)));
}

/** An axis has `share(value)`, from 0 to 1 along it, and `ticks` as [value, text]. */
function logAxis(values, title) {
  const [least, most] = extent(values).map(Math.log10);
  const [low, high] = [least - 0.15, most + 0.15];
  const steps = high - low < 2.2 ? [1, 2, 5] : [1];
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power += Math.ceil((high - low) / 9)) {
    ticks.push(...steps.map((step) => step * 10 ** power));
  }
  const share = (value) => (Math.log10(value) - low) / (high - low);
  const inside = ticks.filter((value) => share(value) >= 0 && share(value) <= 1);
  return { title, share, ends: [10 ** low, 10 ** high], ticks: inside.map((value) => [value, tickText(value)]) };
}

function linearAxis(values, title, textOf = tickText) {
  const [least, most] = extent(values);
  // Never so close that a percent of noise fills the chart.
  const room = Math.max(0.12 * (most - least), 0.03 * most);
  const [low, high] = [Math.max(0, least - room), most + room];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => (high - low) / size <= 7);
  const ticks = [];
  for (let at = Math.ceil(low / step); at * step <= high; at++) ticks.push([at * step, textOf(at * step)]);
  return { title, ticks, share: (value) => (value - low) / (high - low) };
}

/** A chart's grid and labels. Gives the node, and functions from values to pixels. */
function frame(width, height, across, up) {
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = (value) => MARGIN.left + across.share(value) * (right - MARGIN.left);
  const y = (value) => bottom - up.share(value) * (bottom - MARGIN.top);
  const label = `${up.title} against ${across.title}`;
  const node = svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  const every = Math.ceil((34 * across.ticks.length) / (right - MARGIN.left));
  for (const [value, text] of across.ticks.filter((_, place) => place % every === 0)) {
    node.append(
      svg("path", { class: "grid", d: `M${x(value)} ${MARGIN.top}V${bottom}` }),
      svg("text", { x: x(value), y: bottom + 15, "text-anchor": "middle" }, text),
    );
  }
  for (const [value, text] of up.ticks) {
    node.append(
      svg("path", { class: "grid", d: `M${MARGIN.left} ${y(value)}H${right}` }),
      svg("text", { x: MARGIN.left - 6, y: y(value) + 4, "text-anchor": "end" }, text),
    );
  }
  node.append(
    svg("text", { x: (MARGIN.left + right) / 2, y: height - 6, "text-anchor": "middle" }, across.title),
    svg("text", { transform: `translate(11 ${(MARGIN.top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, up.title),
  );
  return { node, x, y, right, bottom };
}

const polyline = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}`;
