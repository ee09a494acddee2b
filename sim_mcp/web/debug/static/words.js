// Numbers as people read them, and the pieces that several sections share.

import { h } from "./dom.js";

const HUES = [262, 150, 40, 320, 205, 85, 355, 178, 292, 120, 232, 62];
const KINDS = { device: "Physical", mac: "Mac app", harness: "Harnessed app" };
const UDID_TAIL = /(?<=[0-9A-F]{8})-[-0-9A-F]{27}$/;
const CODE_OR_QUOTE = /(`[^`]+`|"(?:[^"\\]|\\.)*")/;
const OUTCOME_TONES = { running: "accent", ok: "good", failed: "bad", crashed: "bad" };
const hues = new Map();

export const STORY_KINDS = { lease: "Lease", build: "Build", test: "Test run", flow: "Flow" };

export function span(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (!minutes) return `${seconds} s`;
  if (!hours) return `${minutes} min`;
  if (hours >= 48) return `${Math.floor(hours / 24)} days`;
  return minutes % 60 ? `${hours} h ${minutes % 60} min` : `${hours} h`;
}

export function took(ms) {
  return ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export function bytes(count) {
  return count < 2 ** 30 ? `${Math.round(count / 2 ** 20)} MB` : `${(count / 2 ** 30).toFixed(1)} GB`;
}

export function clock(ms, timeStyle = "medium") {
  return new Date(ms).toLocaleTimeString(undefined, { timeStyle });
}

/** With the date, unless that is today. */
export function dayAndClock(ms) {
  const date = new Date(ms);
  if (date.toDateString() === new Date().toDateString()) return clock(ms);
  return date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function outcome(story) {
  return h("span.pill", { "data-tone": OUTCOME_TONES[story.outcome] }, story.outcome);
}

export function system(device) {
  const os = [device.platform, device.osVersion].filter(Boolean).join(" ");
  return [KINDS[device.kind], os].filter(Boolean).join(" · ");
}

/** A session has one colour everywhere, and neighbours in time get unlike ones. */
export function hue({ session_id }) {
  if (!hues.has(session_id)) hues.set(session_id, HUES[hues.size % HUES.length]);
  return hues.get(session_id);
}

/** One of the daemon's own sentences. Backticks mark code there, except in what it quotes. */
export function prose(sentence) {
  const piece = (text, index) => (index % 2 && text[0] === "`" ? h("code", {}, text.slice(1, -1)) : text);
  return sentence?.split(CODE_OR_QUOTE).map(piece);
}

/** The reason for a crash is in the app's words. */
export function trouble(story) {
  return story.crashes ? story.trouble : prose(story.trouble);
}

/** Several devices may have one name and one system. */
export function fullName(device) {
  return `${device.name} (${[system(device), shortId(device.udid)].filter(Boolean).join(" · ")})`;
}

export function shortId(udid) {
  return udid.replace(UDID_TAIL, "");
}

export function who(row) {
  return h(
    "span.who",
    { "--hue": hue(row), title: `${row.session_id} (${row.handle})` },
    h("bdi.session", {}, row.session_id),
    row.client && row.client !== "unknown" && h("bdi.client", {}, row.client),
  );
}

export function section(id, title, aside, ...content) {
  return h(
    "section",
    { id, key: id, "aria-labelledby": `${id}-title` },
    h("div.heading", {}, h("h2", { id: `${id}-title` }, title), aside),
    content,
  );
}
