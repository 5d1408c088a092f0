// The tables of results and of devices.

const field = (key, title, name, more = {}) => ({ key, title, value: (row) => row[name], ...more });
const VERDICT_TONES = { slower: "slow", broken: "slow", faster: "fast" };

/** The night of a row's evidence. It is drawn only if some is older than tonight. */
const measuredColumn = (datesOf) => ({
  key: "measured",
  title: "measured",
  value: (row) => `${stamp(datesOf(row).measured)} UTC`,
  cell: (row) => day(datesOf(row).measured),
  tells: (row) => datesOf(row).old,
  tone: (_, row) => (datesOf(row).old ? "old" : ""),
});

function resultLink(result) {
  const link = selectionLink(result.device, result.case, result.line === null ? "Open" : sparkline(lineAt(result.line)));
  link.setAttribute("aria-label", `Open ${result.case.name} on ${result.device.name}`);
  return link;
}

const RESULT_COLUMNS = [
  { key: "device", title: "device", value: ({ device }) => device.name, cell: ({ device }) => deviceLink(device), kind: "device" },
  { key: "case", title: "case", value: (result) => result.case.name, cell: (result) => caseLink(result.case), kind: "name" },
  { title: nights.length > 1 ? "nights" : "details", value: () => true, cell: resultLink, kind: "spark" },
  field("time_us", "time, µs", "time", { format: figure }),
  field("calls", "calls", "calls", { format: whole, tells: (result) => result.calls !== 1 }),
  field("total_us", "total, µs", "total", { format: figure, meaning: "Calls × time" }),
  field("roofline_fraction", "of roofline", "roofline", { format: percent, meaning: "Its speed as a share of the compute or bandwidth limit, whichever is lower" }),
  field("lost_us", "lost, µs", "lost", { format: figure, meaning: "The part of the total that a kernel at the roofline would save" }),
  field("peak_fraction", "of peak", "peak", { format: percent, tells: (result) => result.roofline === null }),
  field("tflops", "TFLOPS", "tflops", { format: figure }),
  field("gbps", "GB/s", "gbps", { format: figure }),
  field("over_peers", "against peers", "over_peers", { format: change, tone }),
  field("over_earlier", "against earlier", "over_earlier", { format: change, tone }),
  field("verdict", "verdict", "verdict", { tone: (verdict) => VERDICT_TONES[verdict] }),
  { key: "job", title: "job", value: (result) => result.case.job, tells: (result) => result.case.job !== cases[0].job },
  measuredColumn((result) => result.run),
  field("calls_checked", "calls checked", "calls_checked", { format: whole }),
  field("calls_wrong", "calls wrong", "calls_wrong", { format: whole, tells: (result) => result.calls_wrong > 0, tone: (count) => (count ? "slow" : "") }),
  field("status", "status", "status", { kind: "prose", tone: (_, result) => (result.failed ? "slow" : "") }),
  ...["model", "device_uuid"].map((key) => ({ key, value: (result) => result.device[key] })),
  ...["case_id", "backend", "variant"].map((key) => ({ key, value: (result) => result.case[key] })),
  field("grouping", "groups", "grouping"),
  { key: "scale_layout", value: (result) => result.scale_layout },
  { key: "limit", value: (result) => result.limit },
];

/** Gives a table of results. The column `without` is in its CSV, but is not drawn. */
function resultTable(id, rows, without) {
  const columns = RESULT_COLUMNS.map((column) => (without && column.key === without ? { ...column, title: "" } : column));
  return table(id, columns, rows, (result, from) => select(result.device, result.case, from));
}

function addResults() {
  if (!results.length) return;
  const part = results.length < data.resultCount;
  const cut = `These are the ${whole(results.length)} most notable of ${whole(data.resultCount)} results; gemm-runner show has all. `;
  const ordered = highestFirst(highestFirst(results, (result) => result.total ?? 0), (result) => result.failed);
  panel(main, "results", "Results").append(
    note(`${part ? cut : ""}Failures come first, and then the cases that cost most. Total is calls × time; lost is what a kernel at the roofline would save of it.`),
    resultTable("results", ordered),
  );
}

function adviceOn(device) {
  if (device.drain) return "drain";
  if (device.down) return "did not report";
  if (device.drained) return "drained";
  return device.stale ? "not measured" : "";
}

function addDevices() {
  if (devices.length < 2) return;
  const historyLink = (device) => {
    const link = selectionLink(device, null, sparkline(deviceLine(device)));
    return filled(link, { "aria-label": `History of ${device.name}` }, []);
  };
  const columns = [
    field("device", "device", "name", { cell: deviceLink, kind: "device" }),
    { key: "advice", title: "advice", value: adviceOn, tone: () => "slow" },
    { title: "nights", value: (device) => (nights.length > 1 && device.history ? true : null), cell: historyLink, kind: "spark" },
    field("over_peers", "against peers", "ratio", { format: change, tone }),
    measuredColumn((device) => device),
    field("clock_mhz", "MHz", "clock", { format: figure }),
    field("power_limit_w", "limit, W", "power_limit", { format: figure }),
    field("held_down", "throttled by", "held_by", { kind: "prose" }),
    field("cases", "cases", "cases", { format: whole }),
    ...["wrong", "failed"].map((key) => field(key, key, key, { format: whole, tone: (count) => (count ? "slow" : "") })),
    field("model", "model", "model", { kind: "prose" }),
    field("driver", "driver", "driver"),
    field("device_uuid", "UUID", "device_uuid", { kind: "uuid" }),
  ];
  const ordered = highestFirst(highestFirst(devices, (device) => device.ratio ?? 0), (device) => Boolean(adviceOn(device)));
  panel(main, "devices", "Devices").append(table("devices", columns, ordered, (device, from) => select(device, null, from)));
}
