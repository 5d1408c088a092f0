// Lays out the page. A section appears only if the logs have something for it.

const main = document.querySelector("main");
const results = data.results.map((values) => {
  const result = Object.fromEntries(data.resultKeys.map((key, place) => [key, values[place]]));
  return Object.assign(result, {
    device: data.devices[result.device_number],
    name: data.cases[result.case_number][0],
    status: data.texts[result.status_number],
    verdict: data.texts[result.verdict_number],
    log: data.texts[result.log_number],
  });
});
const note = (text) => html("p", { class: "note" }, text);

function addHeatMap() {
  const views = [
    ["Time against like devices", (result) => result.over_peers],
    ["Time against earlier nights", (result) => result.over_earlier],
  ].filter(([, ratioOf]) => results.some((result) => ratioOf(result) !== null));
  if (!views.length) return;
  const titles = views.map(([title]) => title);
  panel(main, "map", "Heat map", titles, (width, view) => heatMap(width, results, views[view][1]));
}

function addTrends() {
  if (!data.trends.length) return;
  const names = data.trends.map((line) => `${line.marks.length ? `${change(line.marks[0][1])}  ` : ""}${line.name}`);
  panel(main, "trends", "Trends", names, (width, chosen) => trendChart(width, data.trends[chosen]));
}

function addSpeeds() {
  const points = data.speeds.flatMap((machine) =>
    machine.points.map(([name, precision, backend, flops, tflops, gbps]) => ({
      ...{ machine, precision, backend, flops, gbps },
      y: tflops,
      tip: `${name}\n${machine.model}\n${figure(tflops)} TFLOPS${gbps ? `, ${figure(gbps)} GB/s` : ""}`,
    })),
  );
  if (!points.length) return;
  const pair = main.appendChild(html("div", { class: "pair" }));
  const precisions = distinct(points.map((point) => point.precision));
  const filters = precisions.length > 1 ? ["All precisions", ...precisions] : precisions;
  panel(pair, "speed", "Speed against size", filters, (width, chosen) => {
    const all = precisions.length > 1 && !chosen;
    const kept = points.filter((point) => point.flops > 0 && (all || point.precision === filters[chosen]));
    function groupOf({ machine, precision, backend }) {
      const name = all ? precision : backend;
      return data.speeds.length > 1 ? `${machine.model} ${name}` : name;
    }
    const placed = kept.map((point) => ({ ...point, x: point.flops, group: groupOf(point) }));
    return placed.length ? scatter(width, placed, "operations in one call") : [];
  });

  const moving = points.filter((point) => point.gbps > 0);
  const titleOf = (point) => `${point.machine.model} ${point.precision}`;
  const roofs = distinct(moving.map(titleOf));
  if (!roofs.length) return;
  panel(pair, "roofline", "Roofline", roofs, (width, chosen) => {
    const kept = moving.filter((point) => titleOf(point) === roofs[chosen]);
    const { machine, precision } = kept[0];
    const roof = { tflops: machine.peaks[precision] || null, gbps: machine.gbps };
    const placed = kept.map((point) => ({ ...point, x: (1000 * point.y) / point.gbps, group: point.backend }));
    const [chart, key] = scatter(width, placed, "operations for each byte moved", roof);
    const peaks = [roof.tflops && `${figure(roof.tflops)} TFLOPS`, roof.gbps && `${figure(roof.gbps)} GB/s`];
    const known = peaks.filter(Boolean).join(" and ");
    key.append(html("span", {}, known ? `Dashed: the peak of ${known}` : "This device's peaks are not known"));
    return [chart, key];
  });
}

function addMatches() {
  if (!data.matches.length) return;
  const titleOf = (match) =>
    `${match.base} against ${match.new}${[match.base, match.new].includes(match.model) ? "" : `, on ${match.model}`}`;
  panel(main, "matches", "Side by side", data.matches.map(titleOf), (width, chosen) => {
    const match = data.matches[chosen];
    const columns = [
      { title: "problem", value: (row) => row[0] },
      { title: "calls", value: (row) => row[1], format: String },
      { title: `${match.base}, µs`, value: (row) => row[2], format: figure },
      { title: `${match.new}, µs`, value: (row) => row[3], format: figure },
      { title: "ratio", value: (row) => row[4], format: figure },
      { title: "backends, or why not", value: (row) => row[5] },
    ];
    const listed = match.problems.length < match.count ? `The heaviest ${match.problems.length} of` : "All";
    const summary = html("summary", {}, `${listed} ${match.count} problems. The chart has up to 20, heaviest first.`);
    return [
      ...match.lines.map((line, index) => (index ? note(line) : html("p", {}, html("b", {}, line)))),
      matchChart(width, match),
      html("details", { class: "more" }, summary, table(columns, match.problems)),
    ];
  });
}

function addDevices() {
  if (data.devices.length < 2) return;
  const columns = [
    { title: "device", value: (device) => device.name },
    { title: "model", value: (device) => device.model },
    { title: "against peers", value: (device) => device.ratio, format: change, tone },
    { title: "MHz", value: (device) => device.clock, format: figure },
    { title: "limit, W", value: (device) => device.power_limit, format: figure },
    { title: "clock held down", value: (device) => device.held_by },
    ...["cases", "wrong", "failed"].map((key) => ({ title: key, value: (device) => device[key], format: String })),
    { title: "advice", value: (device) => (device.drain ? "drain" : ""), tone: () => "slow" },
    { title: "driver", value: (device) => device.driver },
    { title: "UUID", value: (device) => device.device_uuid },
  ];
  const slowestFirst = [...data.devices].sort((a, b) => b.drain - a.drain || b.ratio - a.ratio);
  panel(main, "devices", "Devices", []).append(table(columns, slowestFirst));
}

function rerunCommand(result) {
  const device = result.device.gpu === null ? "" : ` --devices ${result.device.gpu}`;
  const chosen = `${result.log} --case ${data.cases[result.case_number][1]}`;
  return `gemm-runner export ${chosen} --to job --force -o case.yaml && gemm-runner run case.yaml${device}`;
}

function addResults() {
  if (!results.length) return;
  const percent = (share) => (share === null ? "" : `${Math.round(100 * share)}%`);
  const whole = (count) => (count === null ? "" : count.toLocaleString("en"));
  const verdictTone = (verdict) => ({ slower: "slow", broken: "slow", faster: "fast" })[verdict];
  const columns = [
    { title: "device", value: (result) => result.device.name },
    { title: "case", value: (result) => result.name },
    { title: "time, µs", value: (result) => result.time, format: figure },
    { title: "TFLOPS", value: (result) => result.tflops, format: figure },
    { title: "GB/s", value: (result) => result.gbps, format: figure },
    { title: "of peak", value: (result) => result.peak, format: percent },
    { title: "against peers", value: (result) => result.over_peers, format: change, tone },
    { title: "against earlier", value: (result) => result.over_earlier, format: change, tone },
    { title: "verdict", value: (result) => result.verdict, tone: verdictTone },
    { title: "calls checked", value: (result) => result.calls_checked, format: whole },
    { title: "calls wrong", value: (result) => result.calls_wrong || null, format: whole, tone: () => "slow" },
    { title: "status", value: (result) => result.status, tone: (_, result) => (result.failed ? "slow" : "") },
  ];
  const part = results.length < data.resultCount;
  const cut = `These are the most remarkable of ${data.resultCount.toLocaleString("en")} results; gemm-runner show has all. `;
  panel(main, "results", "Results", []).append(
    note(`${part ? cut : ""}Click a heading to sort, and a row for the command that runs it again.`),
    table(columns, results, rerunCommand),
  );
}

function redraw() {
  for (const draw of drawings) draw();
}

function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
  redraw();
}

for (const add of [addHeatMap, addTrends, addSpeeds, addMatches, addDevices, addResults]) add();

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setDark(prefersDark.matches);
document.getElementById("theme").onclick = () => setDark(!document.documentElement.classList.contains("dark"));
let drawnWidth = innerWidth;
onresize = () => {
  if (innerWidth !== drawnWidth) redraw();
  drawnWidth = innerWidth;
};
setDark(prefersDark.matches);
document.body.dataset.ready = "";
