// Gives each finding its links: to its devices, to its case, to its command and to itself.

const MOST_DEVICE_LINKS = 8;
const findingNodes = [...document.querySelectorAll(".finding")];

function subjectLinks({ devices: numbers, examples }) {
  const named = numbers.map((number) => devices[number]);
  // A finding on many devices leads to them through its cases.
  const isFew = named.length <= MOST_DEVICE_LINKS;
  const linked = isFew || !examples.length ? named.slice(0, MOST_DEVICE_LINKS) : [];
  const deviceLinks = linked.map((device, place) => selectionLink(device, null, `${place ? "" : "History of "}${device.label}`));
  const caseLinks = examples.map(([deviceNumber, caseNumber]) => {
    const [device, each] = [devices[deviceNumber], cases[caseNumber]];
    const link = selectionLink(linked.includes(device) ? device : null, each, `${each.name.split(" ")[0]} on every device`);
    return filled(link, { title: each.name }, []);
  });
  return [...deviceLinks, ...caseLinks];
}

/** Gives a line for each listed finding that concerns a device. */
function findingsOn(device) {
  const number = devices.indexOf(device);
  const own = findingNodes.filter(({ id }) => data.findings[id].devices.includes(number)).slice(0, 8);
  const line = (node) => asLink(html("a", {}, node.querySelector("p").textContent), { finding: node.id, at: node.id });
  return own.length > 0 && html("ul", {}, own.map((node) => html("li", {}, line(node))));
}

function addFindingLinks() {
  for (const node of findingNodes) {
    const { id } = node;
    const command = node.querySelector(".command");
    const toggle = () => go(setting("finding") === id ? { finding: "", at: "" } : { finding: id, at: id });
    const own = asLink(html("a", {}, "Link"), { finding: id, at: "" }, () => jump({ finding: id, at: id }));
    const links = [subjectLinks(data.findings[id]), command && button("Command", toggle), own];
    node.querySelector("p").after(html("div", { class: "links" }, links));
    if (command) withCopyButton(command);
  }
  for (const card of document.querySelectorAll("a.card[href]")) asLink(card, { at: card.hash.slice(1) });

  const gone = html("p", { class: "panel slow", role: "alert", id: "gone" }, "The finding that this link names is not on this page.");
  document.querySelector(".cards").before(gone);
  watch("findings", ["finding"], () => {
    gone.hidden = !setting("finding") || findingNodes.some(({ id }) => id === setting("finding"));
    for (const node of findingNodes) {
      const isOpen = node.id === setting("finding");
      node.classList.toggle("open", isOpen);
      node.querySelector(".command")?.toggleAttribute("hidden", !isOpen);
      node.querySelector(".links button")?.setAttribute("aria-expanded", isOpen);
      if (isOpen) node.closest("details")?.setAttribute("open", "");
    }
  });
}
