// The wall of live streams.
//
// A browser opens at most six connections to one host, and an MJPEG stream never gives its own
// back. So the wall asks for each stream's newest frame in turn, and only while it can be seen.

import { h } from "./dom.js";
import { advance, sleep } from "./stream/frames.js";
import { section, who } from "./words.js";

const PICTURE_SIZE = 400;
const FRAME_MS = 33;
const ROUND_MS = 100;
const RETRY_MS = 4000;

const views = new Map();

export function wall({ devices }) {
  const streaming = devices.filter((device) => device.lease?.streamUrl);
  return streaming.length > 0 && section("wall", "Live", null, h("ul.wall", {}, streaming.map(tile)));
}

function tile({ name, lease }) {
  // Only the path: the daemon may know itself by another name than the browser does.
  const path = new URL(lease.streamUrl).pathname.replace(/\.mjpeg$/, "");
  const paint = (canvas) => watch(canvas, `${path}.jpg`);
  return h(
    "li",
    { key: path },
    h("canvas", { role: "img", "aria-label": `Live view of ${name}`, paint }),
    h("a", { href: path, target: "_blank" }, name),
    h("span.pill.frozen", { "data-tone": "warn" }, "Stalled"),
    who(lease),
  );
}

function watch(canvas, path) {
  if (views.has(canvas)) return;
  views.set(canvas, { path, due: 0 });
  if (views.size === 1) play();
}

async function play() {
  while (views.size) {
    const round = sleep(ROUND_MS);
    for (const [canvas, view] of views) {
      if (isSeen(canvas) && view.due <= performance.now()) {
        await Promise.all([show(canvas, view), sleep(FRAME_MS)]);
      }
    }
    await round;
    for (const canvas of views.keys()) if (!canvas.isConnected) views.delete(canvas);
  }
}

function isSeen(canvas) {
  const { top, bottom } = canvas.getBoundingClientRect();
  return !document.hidden && bottom > 0 && top < innerHeight;
}

async function show(canvas, view) {
  // Otherwise its capture is restarting, or it has ended and the next poll takes it down.
  const isLive = (await advance(canvas, view.path, PICTURE_SIZE)) === "live";
  if (!isLive) view.due = performance.now() + RETRY_MS;
}
