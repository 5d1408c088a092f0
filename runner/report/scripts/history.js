// Charts of the nights.

const isFailure = (value) => typeof value === "string" && value !== "unsupported";

/** Gives a path through a line's figures. It breaks at a night that has none. */
const brokenPath = (values, x, y) =>
  values
    .map((value, night) => {
      if (!isFigure(value)) return "";
      return `${isFigure(values[night - 1]) ? "L" : "M"}${x(night).toFixed(1)} ${y(value).toFixed(1)}h0`;
    })
    .join("");

/** Gives a line small enough for a table. Its height is at least 20%, so that noise looks flat. */
function sparkline(values) {
  const [least, most] = extent([...values.filter(isFigure), values.find(isFigure) ?? 1]).map(Math.log);
  const x = (night) => 4 + (64 * night) / (nights.length - 1);
  const y = (value) => 9 - (14 * (Math.log(value) - (least + most) / 2)) / Math.max(0.2, most - least);
  const failed = values.map((value, night) => (isFailure(value) ? `M${x(night)} 3v12` : "")).join("");
  return svg("svg", { viewBox: "0 0 72 18" }, svg("path", { d: brokenPath(values, x, y) }), svg("path", { class: "cross", d: failed }));
}

/** Gives a device's median against its peers, or else against its first nights, with its failures. */
function deviceLine({ history }) {
  const overPeers = lineAt(history.line);
  const values = overPeers.some(isFigure) ? overPeers : lineAt(history.line + 3);
  return values.map((value, night) => (history.failures[night] ? "failed" : value));
}

function nightAxis(width) {
  const isDaily = distinct(nights.map(day)).length > nights.length / 2;
  const every = Math.ceil(nights.length / (width / (isDaily ? 70 : 110)));
  const marked = [...nights.keys()].filter((night) => (nights.length - 1 - night) % every === 0);
  return {
    title: "night (UTC)",
    share: (night) => (night + 0.5) / nights.length,
    ticks: marked.map((night) => [night, stamp(nights[night]).slice(isDaily ? 5 : 8, isDaily ? 10 : 16)]),
  };
}

const TIME_SCALE = { title: "time, µs", text: (time) => `${figure(time)} µs` };
const RATIO_SCALE = { title: "change in time", text: change, tick: (ratio) => change(ratio).replace(".0", "").replace("+0%", "0") };

/**
 * Gives a chart of some `lines`, and its legend. A line has a `name` and `values`, and may have a
 * range from `low` to `high`. `failures` has a text for each night that had any.
 */
function nightChart(width, scale, lines, failures, steps) {
  const figures = lines.flatMap(({ values, low = [], high = [] }) => [...values, ...low, ...high]).filter(isFigure);
  const up = figures.length ? linearAxis(figures, scale.title, scale.tick) : { title: "no time", ticks: [], share: () => 0 };
  const { node, x, y, bottom } = frame(width, 250, nightAxis(width), up);
  for (const { low, high } of lines.filter((line) => line.low)) {
    const box = (night) => `M${x(night - 0.5)} ${y(low[night])}V${y(high[night])}H${x(night + 0.5)}V${y(low[night])}Z`;
    node.append(svg("path", { class: "band", d: low.map((value, night) => (isFigure(value) ? box(night) : "")).join("") }));
  }
  steps.forEach(({ night, ratio }, rank) => {
    const [at, isLate] = [x(night - 0.5), night > 0.8 * nights.length];
    const place = { x: at + (isLate ? -5 : 5), y: MARGIN.top + 12 + 13 * rank, "text-anchor": isLate ? "end" : "start" };
    node.append(svg("path", { class: "rule", d: `M${at} ${MARGIN.top}V${bottom}` }), svg("text", { class: "strong", ...place }, change(ratio)));
  });
  lines.forEach(({ values }, group) => {
    node.append(svg("path", { class: "trace", d: brokenPath(values, x, y), stroke: COLOURS[group] }));
    if (width / nights.length > 9) values.forEach((value, night) => isFigure(value) && node.append(marker(group, x(night), y(value))));
  });
  const spots = nights.map((seconds, night) => {
    const told = lines.map(({ name, values, low, high }) => {
      if (!isFigure(values[night])) return `${name}: ${values[night] ?? "no result"}`;
      const range = low && low[night] < high[night] ? `, from ${scale.text(low[night])} to ${scale.text(high[night])}` : "";
      return `${name}: ${scale.text(values[night])}${range}`;
    });
    if (failures[night]) node.append(cross(x(night), MARGIN.top - 9));
    const value = lines.at(-1).values[night];
    const tip = [`${stamp(seconds)} UTC`, ...told, failures[night]].filter(Boolean).join("\n");
    return { x: x(night), y: isFigure(value) ? y(value) : MARGIN.top - 9, tip };
  });
  const key = legend(lines.map(({ name, low }) => (low ? `${name}, and their range` : name)));
  if (failures.some(Boolean)) key.append(legendKey(cross(7, 7), "wrong or failed"));
  return [pointable(node, spots), key];
}

/** Gives a sentence for each step, and one for the failed nights. `noun` is what the history counts. */
function historyNotes({ steps }, failures, noun) {
  const stepNote = ({ night, ratio, results, device, changes }) => {
    const where = results === 1 && noun === "device" ? device : counted(results, noun);
    const what = `${day(nights[night])}: ${change(ratio)}${results ? ` on ${where}` : ""}. `;
    return html("p", {}, html("b", {}, what), changes || "The logs show no other change.");
  };
  const failed = failures.map((text, night) => text && `${day(nights[night])} (${text})`).filter(Boolean);
  const earlier = failed.length > 5 ? `, and ${counted(failed.length - 5, "earlier night")}` : "";
  const failedNote = failed.length > 0 && html("p", {}, html("b", {}, "Failed: "), `${failed.slice(-5).join(", ")}${earlier}.`);
  return [...[...steps].sort((a, b) => a.night - b.night).map(stepNote), failedNote];
}

const failureTexts = (history, noun) =>
  nights.map((_, night) => (history.failures[night] ? `${counted(history.failures[night], noun)} wrong or failed` : ""));

/** Gives a case's history on one model, with the line of one `result` if that is given. */
function caseHistory(width, history, result) {
  const own = result && result.line !== null && { name: result.device.label, values: lineAt(result.line) };
  const median = { name: `median of ${counted(history.devices, "device")}`, ...spreadAt(history.line) };
  const alone = own || { name: "time of one call", values: median.values };
  const lines = history.devices > 1 ? [median, own].filter(Boolean) : [alone];
  const failures = failureTexts(history, "device").map((text, night) => {
    if (!own || !isFailure(own.values[night])) return text;
    return history.failures[night] > 1 ? `${text}, ${own.name} too` : `${own.name} ${own.values[night]}`;
  });
  // Only a step that one of the lines took is marked.
  const steps = history.steps.filter((step) => !step.results || 2 * step.results >= history.devices || step.device === result?.device?.name);
  return [...nightChart(width, TIME_SCALE, lines, failures, steps), ...historyNotes(history, failures, "device")];
}

/** Gives the result that lags most among these, if it stands out from its peers. */
const laggard = (among) =>
  highestFirst(among.filter((result) => result.failed || result.over_peers > 1.05), lag)[0];

/** Adds the panel of cases' histories, those that changed most first. */
function addTrends() {
  const MOST_TRENDS = 600;
  const isMixed = distinct(devices.map((device) => device.model)).length > 1;
  const all = cases.flatMap((each) =>
    each.histories.map((history) => ({ each, history, times: lineAt(history.line).filter(isFigure) })),
  );
  // Tonight's own change is no step yet, and counts too.
  const movement = ({ history, times }) =>
    history.steps.reduce(
      (sum, step) => sum + (Math.abs(Math.log(step.ratio)) * (step.results || history.devices)) / history.devices,
      Math.abs(Math.log(times.at(-1) / times.at(-2))),
    );
  const ranked = highestFirst(all.filter(({ times }) => times.length > 1), movement);
  if (!ranked.length) return;
  const titleOf = ({ each, history }) => (isMixed ? `${each.name} on ${history.model}` : each.name);
  const views = new Map(ranked.slice(0, MOST_TRENDS).map((view) => [titleOf(view), view]));
  const cut = ranked.length > MOST_TRENDS ? ` The menu has ${MOST_TRENDS} of ${whole(ranked.length)}; the table of results leads to the rest.` : "";
  choicePanel(main, "trends", "Trends", views, (width, { each, history }) => [
    ...caseHistory(width, history),
    note(`The cases that changed most come first.${cut} `, selectionLink(null, each, "This case on every device")),
  ]);
}
