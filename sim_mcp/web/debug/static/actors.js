// The actor tree, as a table with a row for each actor.

import { h } from "./dom.js";
import { bytes, prose, section, shortId, span, who } from "./words.js";

const COLUMNS = ["Actor", "State", "Age", "Mailbox", "Restarts", "Jobs and processes"];

export function actors({ tree, devices }) {
  const leases = devices.flatMap((device) => device.lease ?? []);
  const all = rows(tree, "", [], new Map(leases.map((lease) => [`lease/${lease.handle}`, lease])));
  return section(
    "actors",
    "Actors",
    h("span.faint", {}, `${all.length} in all`),
    h(
      "div.panel",
      {},
      h(
        "table.tree",
        {},
        h("thead", {}, h("tr", {}, COLUMNS.map((name) => h("th", { scope: "col" }, name)))),
        h("tbody", {}, all),
      ),
    ),
  );
}

/** `goesOn` says for each level down to this actor whether a sibling follows there. */
function rows(actor, parentPath, goesOn, leases) {
  const path = `${parentPath}/${actor.name}`;
  const below = actor.children.flatMap((child, index) =>
    rows(child, path, [...goesOn, index < actor.children.length - 1], leases),
  );
  return [row(actor, path, goesOn, leases.get(actor.name)), ...below];
}

function row(actor, path, goesOn, lease) {
  const guides = goesOn.map((more, level) =>
    h("i", { "--level": level, "data-more": more, "data-own": level === goesOn.length - 1 }),
  );
  const activity = lease ? lease.task : actor.activity;
  const count = (label, value, title) =>
    h("td.count", { "data-label": label, "data-zero": !value, title }, value);
  return h(
    "tr",
    { key: path, id: lease && `actor-${lease.handle}`, "data-actor": actor.name, "--depth": goesOn.length },
    h(
      "th",
      { scope: "row" },
      guides,
      h("code", { title: path.slice(1) }, shortId(actor.name)),
      lease && who(lease),
      activity && h("bdi.activity", { title: activity }, lease ? activity : prose(activity)),
      actor.last_error && h("p.error", {}, prose(`Last error: ${actor.last_error}`)),
    ),
    h("td.state", { "data-tone": actor.state === "running" ? "good" : "warn" }, actor.state),
    h("td.age", {}, span(actor.age * 1000)),
    count("mailbox", actor.mailbox, `It holds ${actor.mailbox_limit} at most`),
    count("restarts", actor.restarts),
    h("td.work", {}, actor.jobs.map(job), actor.processes.map(process)),
  );
}

function job({ name, age, expected }) {
  const isOverdue = expected !== null && age > expected;
  return h(
    "span.chip",
    { "data-tone": isOverdue ? "bad" : null },
    name,
    expected !== null && h("span.faint", {}, ` ${span(age * 1000)}`, isOverdue && ", overdue"),
  );
}

function process({ pid, name, memory }) {
  const facts = [`pid ${pid}`, memory && bytes(memory)].filter(Boolean).join(" · ");
  return h("span.chip.process", {}, name, h("span.faint", {}, ` ${facts}`));
}
