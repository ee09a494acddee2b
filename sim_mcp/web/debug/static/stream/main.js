// The page behind a stream's link. It needs no key but the one in its address.

import { h, render } from "../dom.js";
import { clock } from "../words.js";
import { advance, sleep } from "./frames.js";

const PICTURE_SIZE = 700;
const FRAME_MS = 100;
const RETRY_MS = 1000;
const CONDITIONS = {
  live: ["good", "Live"],
  stalled: ["warn", "Stalled", "No new picture is coming. The daemon restarts the capture."],
  lost: ["bad", "Reconnecting", "The daemon is not answering. The stream resumes when it is back."],
  ended: ["plain", "Ended", "It was stopped, its lease is over, or the daemon's token has changed."],
};

const path = `${location.pathname.replace(/\.mjpeg$/, "")}.jpg`;
const canvas = document.querySelector("canvas");
let extraTurns = 0;
let liveAt;

function show(condition) {
  const [tone, word, why] = CONDITIONS[condition];
  const age = liveAt && ` This picture is from ${clock(liveAt)}.`;
  document.title = `${word} · sim-mcp`;
  render(
    document.getElementById("condition"),
    h("strong.state", { "data-tone": tone }, word),
    why && h("p", {}, why, age),
  );
}

document.getElementById("turn").onclick = () => extraTurns++;

for (let condition; condition !== "ended"; ) {
  const frame = sleep(document.hidden ? RETRY_MS : FRAME_MS);
  condition = await advance(canvas, path, PICTURE_SIZE, extraTurns);
  if (condition === "live") liveAt = Date.now();
  document.getElementById("turn").hidden = condition !== "live";
  show(condition);
  await (condition === "live" ? frame : sleep(RETRY_MS));
}
