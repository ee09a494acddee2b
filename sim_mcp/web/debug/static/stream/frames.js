// Fetching a stream's newest frame, for the wall and for the stream's own page.

import { draw } from "../pictures.js";

const PATIENCE_MS = 3000;
const STALLED_MS = 3000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Draws the newest frame upright, and says how the stream is: live, stalled, ended or lost. */
export async function advance(canvas, path, size, extraTurns = 0) {
  const condition = await fetchAndDraw(canvas, path, size, extraTurns).catch((error) =>
    // The daemon holds the request while it has no frame.
    error.name === "TimeoutError" ? "stalled" : "lost",
  );
  canvas.toggleAttribute("data-frozen", condition !== "live");
  return condition;
}

async function fetchAndDraw(canvas, path, size, extraTurns) {
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) return response.status === 404 ? "ended" : "stalled";
  const bitmap = await createImageBitmap(await response.blob());
  // A frame that is wide has been turned already.
  const turns = bitmap.width > bitmap.height ? 0 : Number(response.headers.get("Frame-Turns"));
  draw(canvas, bitmap, size, turns + extraTurns);
  return response.headers.get("Frame-Age-Ms") > STALLED_MS ? "stalled" : "live";
}
