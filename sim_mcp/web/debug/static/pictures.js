// Pictures of screens. An <img> cannot send the page key, so they are fetched and drawn on a canvas.

import { request } from "./daemon.js";
import { h } from "./dom.js";

const RETRY_MS = 3000;
const wanted = new WeakMap();
// One at a time: the browser's few connections to the daemon are needed for live data.
let turn = Promise.resolve();

/**
 * `size` bounds the longer side. Browsers shrink a canvas coarsely, so it is done here.
 * `turns` are quarter turns, clockwise.
 */
export function draw(canvas, bitmap, size, turns = 0) {
  const scale = (2 * size) / Math.max(bitmap.width, bitmap.height);
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.round(side * scale));
  [canvas.width, canvas.height] = turns % 2 ? [height, width] : [width, height];
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.translate(canvas.width / 2, canvas.height / 2);
  context.rotate((turns * Math.PI) / 2);
  context.drawImage(bitmap, -width / 2, -height / 2, width, height);
  canvas.dataset.drawn = "";
  bitmap.close();
}

/** A canvas that shows what the daemon has at `path`, which must never change. */
export function picture(path, size, label) {
  return h("canvas", { role: "img", "aria-label": label, paint: (canvas) => load(canvas, path, size) });
}

function load(canvas, path, size) {
  if (wanted.get(canvas) === path) return;
  wanted.set(canvas, path);
  turn = turn
    .then(async () => {
      if (!canvas.isConnected || wanted.get(canvas) !== path) return;
      draw(canvas, await createImageBitmap(await (await request(path)).blob()), size);
      delete canvas.dataset.missing;
    })
    .catch((error) => {
      canvas.toggleAttribute("data-missing", error.code === "not_found");
      // The file may have been half written.
      setTimeout(() => wanted.delete(canvas), RETRY_MS);
    });
}
