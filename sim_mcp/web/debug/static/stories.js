// The history: every lease, build, test run and flow that has a record, and a search among them.

import { ask } from "./daemon.js";
import { h } from "./dom.js";
import { addressOf } from "./viewer/address.js";
import { dayAndClock, outcome, section, span, STORY_KINDS, trouble, who } from "./words.js";

const FIRST_ROWS = 8;
const MOST_ROWS = 1000;
const OUTCOMES = { running: "Running", ok: "OK", failed: "Failed", crashed: "Crashed" };

const search = { q: "", outcome: "", kind: "", limit: FIRST_ROWS };
let found = null;
let isFetching = false;

export async function updateStories() {
  if (isFetching) return;
  isFetching = true;
  try {
    // The search may change while an answer is on its way.
    for (let query; query !== (query = String(new URLSearchParams(search))); ) {
      found = await ask(`stories?${query}`);
    }
  } finally {
    isFetching = false;
  }
}

export function stories({ now }) {
  const isSearch = search.q || search.outcome || search.kind;
  const nothing = isSearch ? "Nothing matches." : "Each lease, build, test run and flow is listed here.";
  return section(
    "history",
    "History",
    found && h("span.faint", { role: "status" }, `${found.total} ${isSearch ? "found" : "in all"}`),
    h(
      "div.search",
      { role: "search" },
      h("input", {
        type: "search",
        "aria-label": "Search the history",
        placeholder: "Session, task, device or error",
        oninput: ({ target }) => change({ q: target.value }),
      }),
      chooser("outcome", "Outcome", OUTCOMES),
      chooser("kind", "Kind", STORY_KINDS),
    ),
    found?.stories.length
      ? h("ol.panel.stories", {}, found.stories.map((story) => row(story, now)))
      : h("p.panel.empty", {}, found && nothing),
    found?.next && more(),
  );
}

function change(changes) {
  Object.assign(search, { limit: FIRST_ROWS }, changes);
  dispatchEvent(new Event("outdated"));
}

function chooser(name, label, choices) {
  return h(
    "select",
    { key: name, "aria-label": label, onchange: ({ target }) => change({ [name]: target.value }) },
    h("option", { value: "" }, `Any ${name}`),
    Object.entries(choices).map(([value, text]) => h("option", { value }, text)),
  );
}

function more() {
  if (search.limit >= MOST_ROWS) return h("p.faint.more", {}, "Search to reach older ones.");
  const onclick = () => change({ limit: Math.min(search.limit * 5, MOST_ROWS) });
  return h("button.more", { onclick }, "Show more");
}

function row(story, now) {
  const calls = `${story.calls} ${story.calls === 1 ? "call" : "calls"}`;
  const lasted = span((story.ended_at ?? now) - story.began_at);
  return h(
    "li",
    { key: story.handle },
    h(
      "a",
      { href: addressOf(story.handle) },
      outcome(story),
      h(
        "div.about",
        {},
        h(
          "div.subject",
          {},
          story.kind !== "lease" && h("b", {}, STORY_KINDS[story.kind]),
          story.session_id && who(story),
          h("bdi.line", {}, story.task),
        ),
        story.trouble && h("p.error.line", { title: story.trouble }, trouble(story)),
      ),
      h("span.faint.line", {}, story.device),
      h("span.faint", {}, `${calls} · ${lasted}`),
      h("time.faint", {}, dayAndClock(story.began_at)),
    ),
  );
}
