// The page polls. Between polls it holds nothing open and the daemon does nothing for it.

import { actors } from "./actors.js";
import { bar, headline, title, warnings } from "./bar.js";
import { ask } from "./daemon.js";
import { devices } from "./devices.js";
import { h, render } from "./dom.js";
import { fleet } from "./fleet.js";
import { memory } from "./memory.js";
import { queue } from "./queue.js";
import { signedOut, signIn } from "./signin.js";
import { stories, updateStories } from "./stories.js";
import { timeline } from "./timeline.js";
import { followAddress, updateViewer } from "./viewer/main.js";
import { wall } from "./wall.js";
import { work } from "./work.js";
import { clock } from "./words.js";

const BUSY_MS = 1000;
const IDLE_MS = 2000;
// A hidden tab shows only its title.
const HIDDEN_MS = 30_000;

const element = (id) => document.getElementById(id);
let state = null;
let link = "lost";
let isOutdated = false;
let wake = () => {};

async function poll() {
  try {
    state = await ask("state");
    link = "live";
  } catch (error) {
    link = error.code === "bad_token" ? "signed-out" : "lost";
  }
  if (link !== "signed-out") return;
  // Only a new document is sure to hold nothing of what the old key fetched.
  if (state) await new Promise(() => location.reload());
  render(element("signed-out"), await signedOut());
}

function show() {
  document.body.dataset.link = link;
  document.title = link === "live" ? title(state) : "sim-mcp";
  element("signed-out").hidden = link !== "signed-out";
  element("main").hidden = link === "signed-out";
  render(element("bar"), bar(state, link));
  render(
    element("main"),
    link === "lost" && silence(),
    state && [
      headline(state),
      warnings(state.warnings),
      wall(state),
      devices(state),
      fleet(state),
      work(state),
      h("div.pair", {}, queue(state), timeline(state)),
      stories(state),
      memory(state),
      actors(state),
    ],
  );
}

function silence() {
  const since = state ? ` This is how things stood at ${clock(state.now)}.` : "";
  return h("p.silence", {}, `The daemon is not answering.${since}`);
}

function pause() {
  if (isOutdated) return 0;
  if (document.hidden) return HIDDEN_MS;
  return link === "live" && state.counts.leased + state.counts.waiting ? BUSY_MS : IDLE_MS;
}

async function arrive() {
  await signIn();
  followAddress();
}

function refresh() {
  isOutdated = true;
  wake();
}

addEventListener("outdated", refresh);
addEventListener("hashchange", () => arrive().then(refresh));
document.addEventListener("visibilitychange", refresh);

await arrive();
for (;;) {
  isOutdated = false;
  // These read the disk, which may be slow, so the rest of the page does not wait for them.
  updateViewer();
  await poll();
  show();
  if (link === "live") updateStories().then(show, console.warn);
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, pause());
  });
}
