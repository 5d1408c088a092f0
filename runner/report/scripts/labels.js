// Short labels, which keep what tells one name from another.

/** Shortens a text in its middle, since names most often differ at their ends. */
function squeezed(text, most) {
  if (text.length <= most) return text;
  const tail = Math.ceil(0.6 * most);
  return `${text.slice(0, most - tail - 1)}…${text.slice(-tail)}`;
}

/** Gives how many leading parts all lists share. Each list keeps at least one part. */
function sharedLength(lists) {
  let count = 0;
  while (lists.every((list) => list.length > count + 1 && list[count] === lists[0][count])) count++;
  return count;
}

/** Gives each device a label of about `most` letters at most, which keeps the GPU's number. */
function deviceLabels(members, most) {
  const labels = shortDeviceNames(members.map(({ name }) => name), most);
  // Two cards with one name are told apart by the end of their UUIDs.
  const mark = ({ key, name, device_uuid }) => (key === name || !device_uuid ? "" : ` (${device_uuid.slice(-4)})`);
  return labels.map((label, place) => label + mark(members[place]));
}

function shortDeviceNames(names, most) {
  if (names.every((name) => name.length <= most)) return names;
  const split = names.map((name) => name.match(/^(.*?)(:\d+)?$/s));
  // A domain goes first, and then the start that all hosts share.
  const parts = split.map(([, host]) => host.split(/(?=[-._])/));
  const domain = sharedLength(parts.map((list) => [...list].reverse()));
  const hosts = parts.map((list) => list.slice(0, list.length - domain));
  const label = (host, place) => host + (split[place][2] ?? "");
  const withoutDomain = hosts.map((list, place) => label(list.join(""), place));
  if (withoutDomain.every((name) => name.length <= most)) return withoutDomain;
  const start = sharedLength(hosts);
  return hosts.map((list, place) => squeezed(label(start ? `…${list.slice(start).join("").slice(1)}` : list.join(""), place), most));
}

/** Gives each case a label without the words that all of them have, and those words. */
function caseLabels(members, most) {
  const names = members.map(({ name }) => name.split(" "));
  const isShared = (word) => members.length > 1 && /^[\w>/-]+$/.test(word) && names.every((words) => words.slice(1).includes(word));
  const shared = distinct(names[0].slice(1)).filter(isShared);
  const labels = names.map(([first, ...rest]) => {
    const others = rest.filter((word) => !shared.includes(word)).join(" ");
    return `${first} ${squeezed(others, Math.max(8, most - first.length - 1))}`.trim();
  });
  return { labels, shared };
}
