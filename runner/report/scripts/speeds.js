// Speed against size, and the roofline. A chart never holds two models: they may have run other
// problems, and "Side by side" compares those that they share.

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
  const spots = points.map((point) => ({ ...point, x: x(point.x), y: y(point.y) })).sort((a, b) => a.x - b.x);
  for (const spot of spots) node.append(marker(groups.indexOf(spot.group), spot.x, spot.y));
  return [pointable(node, spots), legend(groups)];
}

const pointsOf = (machine) =>
  machine.points.map(([name, precision, backend, flops, tflops, gbps]) => ({
    ...{ machine, precision, backend, flops, gbps },
    y: tflops,
    tip: `${name}\n${figure(tflops)} TFLOPS${gbps ? `, ${figure(gbps)} GB/s` : ""}`,
  }));

const byPrecision = (points) => grouped(points, (point) => `${point.machine.model} ${point.precision}`);

function addSpeedBySize(parent) {
  const views = new Map();
  for (const machine of data.speeds) {
    const points = pointsOf(machine).filter((point) => point.flops > 0);
    const precisions = byPrecision(points);
    if (precisions.size > 1) {
      views.set(`${machine.model}, all precisions`, points.map((point) => ({ ...point, group: point.precision })));
    }
    for (const [title, own] of precisions) views.set(title, own.map((point) => ({ ...point, group: point.backend })));
  }
  if (!views.size) return;
  choicePanel(parent, "speed", "Speed against size", views, (width, points) =>
    scatter(width, points.map((point) => ({ ...point, x: point.flops })), "operations in one call"),
  );
}

function addRoofline(parent) {
  const views = byPrecision(data.speeds.flatMap(pointsOf).filter((point) => point.gbps > 0));
  if (!views.size) return;
  choicePanel(parent, "roofline", "Roofline", views, (width, points) => {
    const { machine, precision } = points[0];
    const roof = { tflops: machine.peaks[precision] || null, gbps: machine.gbps };
    const placed = points.map((point) => ({ ...point, x: (1000 * point.y) / point.gbps, group: point.backend }));
    const [chart, key] = scatter(width, placed, "operations for each byte moved", roof);
    const peaks = [roof.tflops && `${figure(roof.tflops)} TFLOPS`, roof.gbps && `${figure(roof.gbps)} GB/s`];
    const known = peaks.filter(Boolean).join(" and ");
    key.append(html("span", {}, known ? `Dashed: the peak of ${known}` : "This device's peaks are not known"));
    return [chart, key];
  });
}

function addSpeeds() {
  const pair = main.appendChild(html("div", { class: "pair" }));
  addSpeedBySize(pair);
  addRoofline(pair);
}
