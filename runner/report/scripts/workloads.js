// Where each workload's time goes, and the workloads of several machines or precisions side by side.

/** Gives a total, which is marked if it lacks some GEMMs. */
const totalText = (time, isComplete) => `${isComplete ? "" : "> "}${figure(time)}`;

const TOTAL_COLUMNS = [
  field("calls", "calls", "calls", { format: whole }),
  field("total_us", "total, µs", "total_us", { format: figure, cell: (row) => totalText(row.total_us, row.complete), meaning: "Calls × time" }),
  field("share", "share", "share", { format: percent, tells: (row) => row.share !== 1 }),
  field("roofline_us", "roofline, µs", "roofline_us", { format: figure, meaning: "The least time that arithmetic and memory allow" }),
  field("lost_us", "lost, µs", "lost_us", { format: figure, meaning: "The part of the total that kernels at the roofline would save" }),
  field("roofline_fraction", "of limit", "roofline_fraction", { format: percent }),
  field("limit", "limit", "limit"),
  field("advice", "would save most", "advice", { kind: "name" }),
  { key: "complete", value: (row) => row.complete },
];

/** Gives a chart with a bar for each GEMM: the roofline's time, and then what is lost against it. */
function workloadChart(width, workload) {
  const gemms = workload.gemms.filter((gemm) => gemm.total_us).slice(0, 16);
  if (!gemms.length) return null;
  // On a narrow page, each name goes above its bar.
  const [left, step, drop] = width < 560 ? [0, 34, 14] : [Math.min(240, 0.35 * width), 20, 0];
  const scale = (width - left - 48) / gemms[0].total_us;
  const box = `0 0 ${width} ${4 + step * gemms.length}`;
  const node = svg("svg", { class: "chart", viewBox: box, role: "img", "aria-label": "Each GEMM's share of the time" });
  const spots = gemms.map((gemm, row) => {
    const [top, length, lost] = [2 + row * step + drop, scale * gemm.total_us, scale * (gemm.lost_us ?? 0)];
    node.append(
      svg("text", { x: 0, y: top + 11 - drop }, shortened(gemm.name, Math.floor((left || width) / 6.4))),
      svg("rect", { x: left, y: top, width: Math.max(1, length - lost), height: 14, fill: COLOURS[0] }),
      svg("rect", { x: left + length - lost, y: top, width: lost, height: 14, fill: COLOURS[1] }),
      svg("text", { x: left + length + 5, y: top + 11 }, percent(gemm.share)),
    );
    const tip = `${gemm.name}, ${counted(gemm.calls, "call")}\n${gemm.shape}\n${figure(gemm.total_us)} µs`;
    return { x: left + length / 2, y: top + 7, tip };
  });
  return pointable(node, spots);
}

function workloadView(width, workload) {
  const columns = [
    field("label", "GEMM", "name", { kind: "name" }),
    field("problem", "shape", "shape", { kind: "name", tells: (gemm) => gemm.shape !== gemm.name }),
    ...TOTAL_COLUMNS,
    { key: "workload", value: () => workload.name },
  ];
  const colours = workload.lost_us === null ? "" : "Each bar starts with the roofline's time, and ends with what is lost against it. ";
  const listed = workload.gemms.length < workload.count ? `the costliest ${whole(workload.gemms.length)} of` : "all";
  return [
    html("p", {}, html("b", {}, workload.line)),
    workloadChart(width, workload),
    note(`${colours}The table has ${listed} ${counted(workload.count, "GEMM")}.`),
    table("gemms", columns, workload.gemms),
  ];
}

function sideColumns(name, place) {
  const cell = (line) => line.cells[place];
  const total = { key: `total_us_${place}`, title: `${name}, µs`, value: (line) => cell(line)[0], format: figure };
  const ratio = { key: `ratio_${place}`, title: "ratio", value: (line) => cell(line)[2], format: figure };
  return [
    { ...total, cell: (line) => totalText(...cell(line)) },
    { key: `side_${place}`, value: () => name },
    { key: `complete_${place}`, value: (line) => cell(line)[1] },
    ...(place ? [{ ...ratio, cell: (line) => `${figure(cell(line)[2])}${cell(line)[3] ? "" : "*"}` }] : []),
  ];
}

function addWorkloads() {
  if (!data.workloads) return;
  const { each, count, notes, sides } = data.workloads;
  const name = field("workload", "workload", "name", { kind: "name" });
  const cut = each.length < count ? [`These are the largest ${whole(each.length)} of ${whole(count)} workloads; gemm-runner show --by workload has all.`] : [];
  const body = panel(main, "workloads", "Workloads");
  body.append(table("workloads", [name, ...TOTAL_COLUMNS], each), ...[...cut, ...notes].map((text) => note(text)));
  if (sides) {
    const told = [`Each device model and precision has a column. A ratio is its time divided by that of ${sides.names[0]}.`, ...sides.notes];
    const columns = [name, ...sides.names.flatMap(sideColumns)];
    panel(main, "machines", "Workloads side by side").append(table("machines", columns, sides.lines), ...told.map((text) => note(text)));
  }
  choicePanel(main, "gemms", "Where the time goes", new Map(each.map((workload) => [workload.name, workload])), workloadView);
}
