// Tips, for a mouse, a finger and the keyboard alike.

/** Shows a tip beside a point of the window. No text hides it. */
function showTip(text, x, y) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  const fitsBelow = y + 22 + tip.offsetHeight < innerHeight;
  tip.style.top = `${fitsBelow ? y + 14 : Math.max(0, y - 14 - tip.offsetHeight)}px`;
}

/**
 * Makes a chart tell of the spot nearest to the pointer, and lets the arrow keys step through them.
 * A spot has x, y and a tip, and may have `open`, which a click or Enter calls.
 */
function pointable(chart, spots) {
  if (!spots.length) return chart;
  const ring = chart.appendChild(svg("circle", { class: "ring", r: 0 }));
  let current = spots.length - 1;

  function show(place) {
    current = Math.max(0, Math.min(spots.length - 1, place));
    const { x, y, tip } = spots[current];
    filled(ring, { cx: x, cy: y, r: 7 }, []);
    const point = new DOMPoint(x, y).matrixTransform(chart.getScreenCTM());
    showTip(tip, point.x, point.y);
  }

  function showNearest(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
    const distances = spots.map((spot) => Math.hypot(spot.x - x, spot.y - y));
    show(distances.indexOf(extent(distances)[0]));
  }

  function hide() {
    ring.setAttribute("r", 0);
    showTip("");
  }

  return filled(chart, {
    tabindex: 0,
    style: spots[0].open ? "cursor: pointer" : false,
    onpointermove: (event) => event.pointerType === "touch" || showNearest(event),
    onpointerleave: (event) => event.pointerType === "touch" || hide(),
    onfocus: () => chart.matches(":focus-visible") && show(current),
    onblur: hide,
    onclick(event) {
      showNearest(event);
      spots[current].open?.();
    },
    onkeydown(event) {
      const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -Infinity, End: Infinity };
      if (event.key === "Enter") spots[current].open?.();
      if (!(event.key in steps) || event.altKey) return;
      event.preventDefault();
      show(current + steps[event.key]);
    },
  }, []);
}

for (const type of ["wheel", "touchstart"]) addEventListener(type, () => showTip(""), { passive: true });

/** Makes a table of links one stop for Tab, in which the arrow keys move. Each link's label is its tip. */
function withArrowKeys(grid) {
  const links = [...grid.querySelectorAll("a")];
  links.forEach((link, place) => (link.tabIndex = place ? -1 : 0));

  function tell(target) {
    const link = target.closest("a");
    const box = link?.getBoundingClientRect();
    showTip(link?.getAttribute("aria-label"), box?.left, box?.bottom - 8);
  }

  grid.addEventListener("focusin", ({ target }) => {
    for (const link of links) link.tabIndex = link === target ? 0 : -1;
    if (target.matches(":focus-visible")) tell(target);
  });
  grid.addEventListener("focusout", () => showTip(""));
  grid.onpointerover = (event) => event.pointerType === "touch" || tell(event.target);
  grid.onpointerleave = () => showTip("");
  grid.onkeydown = (event) => {
    const cell = event.target.closest("td, th");
    const [column, row] = [cell.cellIndex, cell.parentNode.rowIndex];
    const along = [...cell.parentNode.cells];
    const down = [...grid.rows].map((line) => line.cells[column]);
    const ahead = {
      ArrowLeft: along.slice(0, column).reverse(),
      ArrowRight: along.slice(column + 1),
      ArrowUp: down.slice(0, row).reverse(),
      ArrowDown: down.slice(row + 1),
      Home: along,
      End: [...along].reverse(),
    }[event.key];
    if (!ahead || event.altKey) return;
    event.preventDefault();
    ahead.map((each) => each.querySelector("a")).find(Boolean)?.focus();
  };
  return grid;
}
