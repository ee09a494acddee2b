// The viewer, which steps through the story that the address names: a lease, a build, a test run
// or a flow. Only the address opens it.

import { h, render } from "../dom.js";
import { dayAndClock, outcome, shortId, span, STORY_KINDS, trouble, who } from "../words.js";
import { addressed, addressOf } from "./address.js";
import { list, reveal, slider } from "./list.js";
import { Record } from "./record.js";
import { definitions, details, screens } from "./step.js";

// Safari refuses more than a few changes of address a second.
const ADDRESS_MS = 300;
const PAGE_ROWS = 10;
const failed = (step) => step.failed;
const MOVES = {
  ArrowUp: (at) => at - 1,
  ArrowLeft: (at) => at - 1,
  ArrowDown: (at) => at + 1,
  ArrowRight: (at) => at + 1,
  PageUp: (at) => Math.max(at - PAGE_ROWS, 0),
  PageDown: (at, steps) => Math.min(at + PAGE_ROWS, steps.length - 1),
  Home: () => 0,
  End: (_, steps) => steps.length - 1,
  n: (at, steps) => steps.findIndex((step, index) => index > at && failed(step)),
  p: (at, steps) => steps.slice(0, at).findLastIndex(failed),
};

const viewer = document.getElementById("viewer");
let record = null;
/** The name of the step that the reader chose. Until there is one, the record chooses. */
let wanted = null;
let revealed = null;
let addressTimer;

viewer.onclick = ({ target }) => target === viewer && close();
viewer.oncancel = close;
addEventListener("resize", () => {
  revealed = null;
  show();
});
viewer.onkeydown = (event) => {
  if (!(event.key in MOVES) || event.metaKey || event.ctrlKey || event.altKey) return;
  event.preventDefault();
  move(event.key);
};

export async function followAddress() {
  const { handle, step } = addressed();
  clearTimeout(addressTimer);
  if (handle !== record?.handle) record = handle ? new Record(handle) : null;
  wanted = step;
  show();
  await updateViewer();
}

export async function updateViewer() {
  await record?.update();
  // The page behind says how to sign in.
  if (record?.isForbidden) record = null;
  // The address may name a step from before those that are fetched at first.
  if (record?.skipped && parseInt(wanted) <= record.skipped) await fetchAll();
  show();
}

async function fetchAll() {
  record = new Record(record.handle, 0);
  await record.update();
  show();
}

function close() {
  history.pushState(null, "", location.pathname);
  followAddress();
}

function move(key) {
  if (record?.steps.length) choose(MOVES[key](record.indexOf(wanted), record.steps));
}

function choose(index) {
  if (!record.steps[index]) return;
  wanted = record.steps[index].name;
  clearTimeout(addressTimer);
  const address = addressOf(record.handle, wanted);
  addressTimer = setTimeout(() => history.replaceState(null, "", address), ADDRESS_MS);
  show();
}

function show() {
  const chosen = record?.steps.length ? record.indexOf(wanted) : null;
  const draw = () => render(viewer, record && sheet(record, chosen));
  const hadSteps = document.getElementById("steps");
  draw();
  if (!record) viewer.close();
  else if (!viewer.open) viewer.showModal();
  const steps = document.getElementById("steps");
  if (steps && (steps !== hadSteps || revealed !== chosen)) {
    reveal((revealed = chosen));
    draw();
  }
  if (steps && steps !== hadSteps) steps.focus({ preventScroll: true });
}

function sheet({ handle, story, steps, problem }, chosen) {
  const title = story ? `${STORY_KINDS[story.kind]} ${handle}` : handle;
  return h(
    "div.sheet",
    { key: handle },
    h(
      "div.title",
      {},
      h("h2", { id: "viewer-title" }, title, story && outcome(story)),
      h("button", { onclick: close }, "Close"),
    ),
    story && facts(story),
    story?.trouble && !steps.some(failed) && h("p.error", {}, trouble(story)),
    problem && h("p.silence", { role: "alert" }, problem),
    chosen === null
      ? !problem && h("p.empty", {}, story ? "No call has been made." : "Loading…")
      : [
          controls(steps, chosen),
          h(
            "div.replay",
            {},
            list(steps, chosen, choose, show),
            steps.some((step) => step.picture || step.withheld) && screens(steps, chosen),
            details(steps[chosen], Date.now()),
          ),
        ],
  );
}

function facts(story) {
  const { path, ...build } = story.build ?? {};
  const lasted = span((story.ended_at ?? Date.now()) - story.began_at);
  return definitions({
    Holder: story.session_id && who(story),
    Task: story.task && h("bdi.task", { title: story.task }, story.task),
    Device: story.udid && h("span", { title: story.udid }, story.device, " ", h("code", {}, shortId(story.udid))),
    Lease: story.lease && h("a", { href: addressOf(story.lease) }, story.lease),
    Build: story.build && h("span", { title: path }, Object.values(build).join(" · ") || path),
    Time: `${lasted}, from ${dayAndClock(story.began_at)}`,
    Ended: story.why && `because ${story.why}`,
  });
}

function controls(steps, chosen) {
  const control = (key, label, hint) =>
    h(
      "button",
      {
        title: `Key: ${hint}`,
        // A disabled button would lose the focus, and the keys with it.
        "aria-disabled": !steps[MOVES[key](chosen, steps)],
        onclick: () => move(key),
      },
      label,
    );
  return h(
    "div.controls",
    {},
    control("ArrowUp", "Previous", "← or ↑"),
    control("ArrowDown", "Next", "→ or ↓"),
    slider(steps, chosen, choose),
    steps.some(failed) && [control("p", "Previous failure", "P"), control("n", "Next failure", "N")],
    record.skipped > 0 && h("button", { onclick: fetchAll }, `Load ${record.skipped} earlier calls`),
  );
}
