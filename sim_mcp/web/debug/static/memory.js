// Where the Mac's memory goes, and how much is left for one more boot.

import { h } from "./dom.js";
import { bytes, prose, section } from "./words.js";

const PARTS = {
  others: "macOS and apps",
  simulators: "simulators",
  booting: "promised to boots",
  reserved: "reserved for builds",
  headroom: "kept free",
  spare: "to spare",
};

export function memory({ memory: budget }) {
  if (!budget) return null;
  const parts = Object.keys(PARTS).filter((part) => budget[part] || part === "spare");
  const slice = (part) => h("span", { key: part, "data-part": part, "--size": budget[part] / budget.total });
  const entry = (part) =>
    h("li", { key: part, "data-part": part }, h("b", {}, bytes(budget[part])), ` ${PARTS[part]}`);
  return section(
    "memory",
    "Memory",
    budget.is_short && h("span.pill", { "data-tone": "warn" }, "Work waits for memory"),
    h(
      "div.panel.budget",
      {},
      h("div.slices", { "aria-hidden": "true" }, parts.map(slice)),
      h("ul", {}, parts.map(entry)),
      budget.reservations.map(reservation),
      h("p.faint", {}, basis(budget), expectations(budget)),
    ),
  );
}

function reservation({ title, size, waiting }, key) {
  const text = waiting ? ` wanted for ${title}: ${waiting}` : ` reserved for ${title}`;
  return h("p", { key }, h("b", {}, bytes(size)), prose(text));
}

function basis({ limit, pressure }) {
  if (limit) return `SIM_MCP_MEMORY_GB allows ${bytes(limit)}. `;
  if (pressure === "normal") return "Pressure is normal, so half of the memory may be used however little is free. ";
  return pressure ? `Pressure is at the ${pressure} level. ` : "";
}

function expectations({ expected, first_guess, created, max_created }) {
  const seen = Object.entries(expected).map(([sort, size]) => `${bytes(size)} (${sort})`);
  const guess = `${bytes(first_guess)}${seen.length ? " (any other)" : ""}`;
  const quota = max_created ? ` ${created} of at most ${max_created} simulators created.` : "";
  return `A boot needs ${[...seen, guess].join(", or ")}.${quota}`;
}
