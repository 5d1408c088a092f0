// The panel for what is selected: a device's history, or a case on every device.

/** The link that opened the panel. Closing it goes back there. */
let openedFrom = null;

const selectionOf = (device, each) => ({
  device: device?.key,
  case: each?.key,
  ...{ "detail.filter": "", "detail.sort": "", "detail.rows": "" },
  at: "detail",
});

function select(device, each, from) {
  if (from && !from.closest("#detail")) openedFrom = from;
  jump(selectionOf(device, each));
}

function closeDetail() {
  go({ ...selectionOf(), at: "" });
  openedFrom?.focus();
}

const selectionLink = (device, each, ...content) =>
  asLink(html("a", {}, content), selectionOf(device, each), (_, link) => select(device, each, link));
const deviceLink = (device) => filled(selectionLink(device, null, device.label), { title: device.name }, []);
const caseLink = (each) => selectionLink(null, each, each.name);

const facts = (...texts) => html("p", { class: "facts" }, texts.filter(Boolean).map((text) => [html("span", {}, text), " "]));
const ageOf = (dates) => html("span", { class: dates.old ? "old" : "" }, `measured ${stamp(dates.measured)} UTC${dates.old ? ", before the newest night" : ""}`);

/** Gives charts side by side if there is room. Each is [title, a function of its width]. */
function figures(width, all) {
  const drawn = all.filter(Boolean);
  const columns = drawn.length > 1 && width >= 680 ? 2 : 1;
  const each = (width - 24 * (columns - 1)) / columns;
  const nodes = drawn.map(([title, draw]) => html("figure", {}, html("h3", {}, title), draw(each)));
  return html("div", { class: "figures", style: `--columns: ${columns}` }, nodes);
}

const leftOut = (shown, count) =>
  shown < count && note(`The page holds the ${whole(shown)} most notable of these ${whole(count)} results. gemm-runner show has all.`);

const ONE_NIGHT = "The logs hold one night, so there is no history yet.";

function deviceView(width, device) {
  const { history } = device;
  const hasHistory = history && nights.length > 1;
  const failures = hasHistory && failureTexts(history, "case");

  function chart(title, offset) {
    const line = { name: "median of its cases", ...spreadAt(history.line + offset) };
    const isDrawn = offset > 0 || line.values.some(isFigure);
    return isDrawn && [title, (room) => nightChart(room, RATIO_SCALE, [line], failures, offset ? history.steps : [])];
  }

  const advice = adviceOn(device) && html("b", { class: "slow" }, adviceOn(device));
  const standing = isFigure(device.ratio) && `${change(device.ratio)} against its peers`;
  return [
    facts(advice, standing, device.model, device.device_uuid, device.driver && `driver ${device.driver}`, ageOf(device)),
    findingsOn(device),
    hasHistory && figures(width, [chart("Against devices of the same model", 0), chart("Against its own first nights", 3)]),
    hasHistory ? historyNotes(history, failures, "case") : note(nights.length > 1 ? "No night has a time for it." : ONE_NIGHT),
    leftOut(device.results.length, device.cases),
    device.results.length > 0 && resultTable("detail", highestFirst(device.results, lag), "device"),
  ];
}

/** Gives a dot for each device's time, in the order of their names. The `chosen` result is named. */
function deviceDots(width, members, chosen) {
  const ordered = [...members].sort((a, b) => a.device_number - b.device_number);
  const labels = deviceLabels(ordered.map((result) => result.device), 12);
  const every = Math.ceil(ordered.length / (width / 100));
  const across = {
    title: counted(ordered.length, "device"),
    share: (place) => (place + 0.5) / ordered.length,
    ticks: [...labels.entries()].filter(([place]) => place % every === 0 && (every === 1 || place + every / 3 < ordered.length)),
  };
  const times = ordered.map((result) => result.time).filter(isFigure);
  const { node, x, y } = frame(width, 250, across, linearAxis(times, "time, µs"));
  const models = distinct(ordered.map((result) => result.device.model));
  const spots = ordered.map((result, place) => {
    const [at, height] = [x(place), result.time === null ? MARGIN.top - 9 : y(result.time)];
    const model = models.indexOf(result.device.model);
    if (result.time !== null) node.append(marker(model && model + 1, at, height));
    else if (result.failed) node.append(cross(at, height));
    const tip = `${result.device.name}\n${result.time === null ? "" : `${figure(result.time)} µs, `}${shortened(result.status, 200)}`;
    return { x: at, y: height, tip, open: () => select(result.device, result.case) };
  });
  if (ordered.includes(chosen)) {
    // It is drawn over the others, in the second colour, as in the history beside it.
    const place = ordered.indexOf(chosen);
    const spot = spots[place];
    const side = spot.x > width / 2 ? { x: spot.x - 12, "text-anchor": "end" } : { x: spot.x + 12 };
    node.append(
      svg("circle", { cx: spot.x, cy: spot.y, r: 7, fill: "var(--panel)", stroke: COLOURS[1] }),
      chosen.time === null ? cross(spot.x, spot.y) : marker(1, spot.x, spot.y),
      svg("text", { class: "strong", y: spot.y + 4, ...side }, labels[place]),
    );
  }
  const keys = models.map((name, model) => legendKey(marker(model && model + 1, 7, 7), name));
  const failed = ordered.some((result) => result.failed && result.time === null) && legendKey(cross(7, 7), "wrong or failed");
  return [pointable(node, spots), html("div", { class: "legend" }, keys, failed)];
}

function resultFacts(result) {
  const against = (ratio, what) => ratio !== null && html("span", { class: tone(ratio) }, `${change(ratio)} against ${what}`);
  return facts(
    html("b", { class: result.failed ? "slow" : "" }, result.status),
    result.time !== null && `${figure(result.time)} µs`,
    against(result.over_peers, "its peers"),
    against(result.over_earlier, "earlier nights"),
    result.roofline !== null && `${percent(result.roofline)} of the roofline`,
    result.grouping && `groups: ${result.grouping}`,
    result.scale_layout && `scales: ${result.scale_layout}`,
    ageOf(result.run),
  );
}

function caseView(width, each, device) {
  const result = each.results.find((one) => one.device === device) ?? (each.count === 1 && !device ? each.results[0] : null);
  const marked = device ? result : (result ?? laggard(each.results));
  const histories = nights.length > 1 ? each.histories.filter(({ model }) => !device || model === device.model) : [];
  const charts = histories.map((history) => [
    each.histories.length > 1 ? `Night by night, on ${history.model}` : "Night by night",
    (room) => caseHistory(room, history, marked?.device.model === history.model && marked),
  ]);
  const hasDots = each.results.length > 1 && each.results.some((one) => one.time !== null);
  return [
    result ? resultFacts(result) : facts(counted(each.count, "result"), each.job && `job ${each.job}`, `case_id ${each.case_id}`),
    device && !result && note(`The page has no result of this case on ${device.name}.`),
    figures(width, [...charts, hasDots && ["On every device", (room) => deviceDots(room, each.results, marked)]]),
    nights.length < 2 && note(ONE_NIGHT),
    nights.length > 1 && result?.line === null && note("The page has no room for this result's own history, which is among the least notable."),
    result && rerunCommand(result),
    leftOut(each.results.length, each.count),
    each.results.length > 0 && resultTable("detail", highestFirst(each.results, lag), "case"),
  ];
}

function addDetail() {
  const [title, body] = [html("h2"), html("div")];
  const heading = html("div", { class: "heading" }, title, button("Close", closeDetail));
  const section = main.appendChild(html("section", { class: "panel", id: "detail" }, heading, body));
  section.onkeydown = (event) => event.key === "Escape" && !event.target.value && closeDetail();
  watch("detail", ["device", "case"], () => {
    const [device, each] = [[devices, "device"], [cases, "case"]].map(([all, name]) => all.find(({ key }) => key === setting(name)));
    const unknown = [!device && setting("device"), !each && setting("case")].filter(Boolean);
    section.hidden = !device && !each && !unknown.length;
    if (unknown.length) {
      refill(title, ["Not on this page"]);
      refill(body, [note(`The link names ${unknown.join(" and ")}, for which this page has no results.`)]);
    } else if (each) {
      refill(title, device ? [caseLink(each), " on ", selectionLink(device, null, device.name)] : [each.name]);
      refill(body, caseView(widthOf(body), each, device));
    } else if (device) {
      refill(title, [device.name]);
      refill(body, deviceView(widthOf(body), device));
    } else {
      refill(body, []);
    }
  });
}
