// Axes, scatter plots, the trend line and the bars, all as SVG.

const COLOURS = ["fast", "slow", "green", "pink", "gold", "soft"].map((name) => `var(--${name})`);
// Groups differ in shape too, for readers who cannot tell the colours apart.
const SHAPES = [
  "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  "M0-4.5L4.3 3.3H-4.3Z",
  "M-3.2-3.2h6.4v6.4h-6.4Z",
  "M0-4.6L4.6 0L0 4.6L-4.6 0Z",
  "M0 4.5L4.3-3.3H-4.3Z",
];
const MARGIN = { left: 58, right: 16, top: 22, bottom: 40 };

const marker = (group, x, y) =>
  svg("path", {
    d: SHAPES[group % SHAPES.length],
    transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})`,
    fill: COLOURS[group % COLOURS.length],
    "fill-opacity": 0.85,
  });

const legend = (names) =>
  html("div", { class: "legend" }, names.map((name, group) => html("span", {}, svg("svg", {}, marker(group, 7, 7)), name)));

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

function linearAxis(values, title) {
  const [least, most] = extent(values);
  // Never so close that a percent of noise fills the chart.
  const room = Math.max(0.12 * (most - least), 0.03 * most);
  const [low, high] = [Math.max(0, least - room), most + room];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => (high - low) / size <= 7);
  const ticks = [];
  for (let at = Math.ceil(low / step); at * step <= high; at++) ticks.push([at * step, tickText(at * step)]);
  return { title, ticks, share: (value) => (value - low) / (high - low) };
}

/** A chart's grid and labels. Gives the node, and functions from values to pixels. */
function frame(width, height, across, up) {
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = (value) => MARGIN.left + across.share(value) * (right - MARGIN.left);
  const y = (value) => bottom - up.share(value) * (bottom - MARGIN.top);
  const label = `${up.title} against ${across.title}`;
  const node = svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  for (const [value, text] of across.ticks) {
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

/** Gives a scatter plot and its legend. Points have x, y, group and tip.
 * A `roof` has the peak `tflops` and `gbps`, either optional. */
function scatter(width, points, title, roof = {}) {
  const ridge = roof.tflops && roof.gbps ? [(1000 * roof.tflops) / roof.gbps] : [];
  const across = logAxis([...points.map((point) => point.x), ...ridge], title);
  const limit = (x) => Math.min(roof.tflops ?? Infinity, roof.gbps ? (roof.gbps * x) / 1000 : Infinity);
  const corners = roof.tflops || roof.gbps ? [across.ends[0], ...ridge, across.ends[1]] : [];
  const up = logAxis([...points.map((point) => point.y), ...corners.map(limit)], "TFLOPS");
  const { node, x, y } = frame(width, 340, across, up);
  if (corners.length) {
    node.append(svg("path", { class: "rule", d: polyline(corners.map((at) => [x(at), y(limit(at))])) }));
  }
  const groups = distinct(points.map((point) => point.group));
  for (const point of points) {
    node.append(withTip(marker(groups.indexOf(point.group), x(point.x), y(point.y)), point.tip));
  }
  return [node, legend(groups)];
}

const stampOf = (night) => new Date(1000 * data.nights[night]).toISOString().slice(0, 16).replace("T", " ");

function trendChart(width, line) {
  const last = data.nights.length - 1;
  const daily = distinct(data.nights.map((_, night) => stampOf(night).slice(0, 10))).length > last;
  const every = Math.ceil((last + 1) / (width / 110));
  const nights = [...data.nights.keys()].filter((night) => night % every === 0);
  const across = {
    title: "night (UTC)",
    share: (night) => (night + 0.5) / (last + 1),
    ticks: nights.map((night) => [night, stampOf(night).slice(5, daily ? 10 : 16)]),
  };
  const times = [...line.points, ...(line.mover?.points ?? [])].flatMap((point) => point.slice(1));
  const { node, x, y, bottom } = frame(width, 280, across, linearAxis(times, "time, µs"));
  const trace = (points, column) => points.map((point) => [x(point[0]), y(point[column])]);
  const band = polyline([...trace(line.points, 2), ...trace(line.points, 3).reverse()]);
  node.append(svg("path", { d: band, fill: COLOURS[0], opacity: 0.15 }));
  line.marks.forEach(([since, ratio], rank) => {
    const night = data.nights.findIndex((seconds) => Math.abs(1000 * seconds - Date.parse(since)) <= 501);
    node.append(
      svg("path", { class: "rule", d: `M${x(night - 0.5)} ${MARGIN.top - 4}V${bottom}` }),
      svg("text", { class: "strong", x: x(night - 0.5) + 5, y: MARGIN.top - 7 + 13 * rank }, change(ratio)),
    );
  });
  const drawn = [line, line.mover].filter(Boolean);
  drawn.forEach(({ points }, group) => {
    node.append(svg("path", { d: polyline(trace(points, 1)), fill: "none", stroke: COLOURS[group], "stroke-width": 1.8 }));
    for (const [night, time] of points) {
      node.append(withTip(marker(group, x(night), y(time)), `${stampOf(night)} UTC\n${figure(time)} µs`));
    }
  });
  const names = [line.devices > 1 ? `median of ${line.devices} devices, with their range` : "median time of one call"];
  const notes = line.marks.map(([since, ratio, what]) =>
    html("p", {}, html("b", {}, `${since.slice(0, 10)}: ${change(ratio)}. `), what || "The logs show no other change."),
  );
  return [node, legend([...names, ...drawn.slice(1).map(({ name }) => name)]), ...notes];
}

/** Gives a chart with, for each problem, a bar from the middle, towards the side that is faster. */
function matchChart(width, match) {
  const problems = match.problems.filter((problem) => problem[4] !== null).slice(0, 20);
  const [left, step] = [Math.min(330, 0.45 * width), 20];
  const reach = Math.max(0.1, ...problems.map((problem) => Math.abs(Math.log(problem[4]))));
  const middle = (left + width) / 2;
  const height = 26 + step * problems.length;
  const node = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Which side is faster" },
    svg("text", { class: "strong", x: middle - 10, y: 13, "text-anchor": "end" }, `← ${match.base} faster`),
    svg("text", { class: "strong", x: middle + 10, y: 13 }, `${match.new} faster →`),
    svg("path", { class: "rule", d: `M${middle} 2V${height}` }),
  );
  problems.forEach(([name, calls, baseTime, newTime, ratio], row) => {
    const length = (Math.abs(Math.log(ratio)) / reach) * (middle - left - 52);
    const [top, toBase] = [24 + row * step, ratio > 1];
    const bar = { x: toBase ? middle - length : middle, y: top, width: Math.max(1, length), height: 14, rx: 2 };
    const end = { x: middle + (toBase ? -1 : 1) * (length + 5), y: top + 11, "text-anchor": toBase ? "end" : "start" };
    const tip = `${name}, ${calls} calls\n${match.base}: ${figure(baseTime)} µs\n${match.new}: ${figure(newTime)} µs`;
    node.append(
      svg("text", { x: 0, y: top + 11 }, shortened(name, Math.floor(left / 6.4))),
      withTip(svg("rect", { ...bar, fill: COLOURS[toBase ? 1 : 0] }), tip),
      svg("text", end, `${figure(Math.max(ratio, 1 / ratio))}×`),
    );
  });
  return node;
}
