// Who waits, and why.

import { h } from "./dom.js";
import { cancelTicket } from "./operator.js";
import { prose, section, span, who } from "./words.js";

export function queue({ queue, counts, now }) {
  const unlisted = counts.waiting - queue.length;
  return section(
    "queue",
    "Queue",
    unlisted > 0 && h("span.faint", {}, `The first ${queue.length}; ${unlisted} more wait`),
    queue.length
      ? h("ol.panel.tickets", {}, queue.map((ticket) => row(ticket, now)))
      : h("p.panel.empty", {}, "Nobody is waiting."),
  );
}

function row(ticket, now) {
  return h(
    "li",
    { key: ticket.handle },
    h("span.position", {}, ticket.position),
    h(
      "div.about",
      {},
      h("div.title", {}, who(ticket), cancelTicket(ticket)),
      ticket.task && h("p.task", { title: ticket.task, dir: "auto" }, ticket.task),
      h("p.faint", {}, `Has waited ${span(now - ticket.created_at)} for ${ticket.wants}`),
      h("p.reason", {}, prose(ticket.reason)),
    ),
  );
}
