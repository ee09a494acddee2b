// The fleet's other machines, and who holds what on each. A daemon by itself has no such section.

import { h } from "./dom.js";
import { prose, section, span } from "./words.js";

export function fleet({ fleet }) {
  if (!fleet) return null;
  return section(
    "fleet",
    "Fleet",
    h("span.faint", {}, `This is ${fleet.name}; the hub is at ${fleet.hub}`),
    fleet.machines.length
      ? h("ol.panel.tickets", {}, fleet.machines.map((machine) => row(machine, fleet.name)))
      : h("p.panel.empty", {}, "No other machine has been heard."),
  );
}

function row(machine, us) {
  return h(
    "li",
    { key: machine.name },
    h(
      "div.about",
      {},
      h("div.title", {}, h("b", {}, machine.name), h("span.faint", {}, load(machine, us))),
      trouble(machine),
      machine.leases?.map(({ handle, session_id, simulator }) =>
        h("p.task", { key: handle, dir: "auto" }, `${session_id} holds ${simulator}`),
      ),
    ),
  );
}

function load({ lends_here, total, booted, free, waiting = 0 }, us) {
  if (total === undefined) return `Lends nothing · ${waiting} waiting`;
  const counts = `${booted} of ${total} booted · ${free} free · ${waiting} waiting`;
  return lends_here ? counts : `Does not lend to ${us} · ${counts}`;
}

function trouble({ status, silent_sec, version }) {
  if (status === "present") return null;
  const words =
    status === "silent"
      ? `Silent for ${span(silent_sec * 1000)}. This is how it last stood.`
      : `Runs sim-mcp ${version}, whose protocol differs, so it is not used.`;
  return h("p.reason", {}, prose(words));
}
