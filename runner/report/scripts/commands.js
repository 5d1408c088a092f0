// Commands, and the button that copies one.

/** Copies a node's text. Gives whether that worked; if not, the text is left selected. */
async function copyText(node) {
  try {
    // There is no such clipboard on plain http, and a browser may refuse it.
    await navigator.clipboard.writeText(node.textContent);
    return true;
  } catch {
    getSelection().selectAllChildren(node);
    return document.execCommand("copy");
  }
}

/** Adds a copy button to a `.command`, and gives it back. */
function withCopyButton(command) {
  const copy = button("Copy", async () => {
    copy.textContent = (await copyText(command.querySelector("code"))) ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (copy.textContent = "Copy"), 2000);
  }, { "aria-live": "polite" });
  command.querySelector("code").before(copy);
  return command;
}

/** Gives the command that measures a result again, or why there is none. */
function rerunCommand(result) {
  const { device, run } = result;
  if (device.down) return note(`The host of ${device.name} did not report, so this result cannot be measured again until it is up.`);
  const slots = { gpu: device.gpu, case: result.case.flags, log: run.log, tuning: run.tuning };
  const text = data.reruns[device.rerun].replace(/%\((\w+)\)s/g, (_, name) => slots[name]);
  return withCopyButton(html("div", { class: "command" }, note(run.warning + device.caption), html("code", {}, text)));
}
