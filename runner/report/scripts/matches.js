// One model against another, or one backend against another, on the problems that both ran.

/** Gives a chart with, for each problem, a bar from the middle, towards the side that is faster. */
function matchChart(width, match) {
  const problems = match.problems.filter((problem) => problem[4] !== null).slice(0, 20);
  // On a narrow page, each name goes above its bar.
  const [left, step, drop] = width < 560 ? [0, 34, 14] : [Math.min(330, 0.45 * width), 20, 0];
  const reach = Math.max(0.1, ...problems.map((problem) => Math.abs(Math.log(problem[4]))));
  const middle = (left + width) / 2;
  const height = 26 + step * problems.length;
  const side = (name) => shortened(name, Math.floor((width - middle - 75) / 7));
  const node = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Which of the two is faster" },
    svg("text", { class: "strong", x: middle - 10, y: 13, "text-anchor": "end" }, `← ${side(match.base)} faster`),
    svg("text", { class: "strong", x: middle + 10, y: 13 }, `${side(match.new)} faster →`),
    svg("path", { class: "rule", d: `M${middle} 2V${height}` }),
  );
  const spots = problems.map(([name, calls, baseTime, newTime, ratio], row) => {
    const length = (Math.abs(Math.log(ratio)) / reach) * (middle - left - 52);
    const [top, toBase] = [24 + row * step + drop, ratio > 1];
    const bar = { x: toBase ? middle - length : middle, y: top, width: Math.max(1, length), height: 14, rx: 2 };
    const end = { x: middle + (toBase ? -1 : 1) * (length + 5), y: top + 11, "text-anchor": toBase ? "end" : "start" };
    node.append(
      svg("text", { x: 0, y: top + 11 - drop }, shortened(name, Math.floor((left || width) / 6.4))),
      svg("rect", { ...bar, fill: COLOURS[toBase ? 1 : 0] }),
      svg("text", end, `${figure(Math.max(ratio, 1 / ratio))}×`),
    );
    const tip = `${name}, ${counted(calls, "call")}\n${match.base}: ${figure(baseTime)} µs\n${match.new}: ${figure(newTime)} µs`;
    return { x: middle, y: top + 7, tip };
  });
  return pointable(node, spots);
}

function matchView(width, match) {
  const columns = [
    { key: "problem", title: "problem", value: (row) => row[0], kind: "name" },
    { key: "calls", title: "calls", value: (row) => row[1], format: whole },
    { key: "base_time_us", title: `${match.base}, µs`, value: (row) => row[2], format: figure },
    { key: "new_time_us", title: `${match.new}, µs`, value: (row) => row[3], format: figure },
    { key: "ratio", title: "ratio", value: (row) => row[4], format: figure },
    { key: "note", title: "backends, or why there is no ratio", value: (row) => row[5], kind: "prose" },
    { key: "base", value: () => match.base },
    { key: "new", value: () => match.new },
  ];
  const listed = match.problems.length < match.count ? `the heaviest ${whole(match.problems.length)} of` : "all";
  return [
    ...match.lines.map((line, index) => (index ? note(line) : html("p", {}, html("b", {}, line)))),
    matchChart(width, match),
    note(`The chart has up to 20 problems, heaviest first. The table has ${listed} ${whole(match.count)}.`),
    table("matches", columns, match.problems),
  ];
}

function addMatches() {
  if (!data.matches.length) return;
  const titleOf = (match) =>
    `${match.base} against ${match.new}${[match.base, match.new].includes(match.model) ? "" : `, on ${match.model}`}`;
  choicePanel(main, "matches", "Side by side", new Map(data.matches.map((match) => [titleOf(match), match])), matchView);
}
