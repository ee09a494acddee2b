// One step: the screen before and after it, and what is known of it.

import { h } from "../dom.js";
import { picture } from "../pictures.js";
import { clock, prose, took } from "../words.js";
import { toneOf, words } from "./list.js";

const PICTURE_SIZE = 640;
const OUTCOMES = {
  refused: "Nothing reached the app.",
  unknown: "It may or may not have taken effect.",
  done: "It took effect all the same.",
};

export function screens(steps, index) {
  const step = steps[index];
  const before = step.before && (step.point || step.picture) && step.before !== step.picture;
  const after = step.point && !before ? "After, with where the touch was" : "After";
  const earlier = !before && !step.picture && steps.slice(0, index).findLast((each) => each.picture);
  return h(
    "div.screens",
    {},
    before && screen(step.before, "Before", step),
    step.picture && screen(step.picture, after, !before && step),
    earlier && screen(earlier.picture, `As of step ${earlier.name}`),
    step.withheld && h("p.empty", {}, "No picture was kept, as it might show a secret."),
    !(before || earlier || step.picture || step.withheld) && h("p.empty", {}, "No picture."),
  );
}

function screen(name, caption, input) {
  const canvas = picture(`pictures/${encodeURIComponent(name)}`, PICTURE_SIZE, `The screen: ${caption}`);
  return h(
    "figure",
    { key: name },
    h("div.screen", {}, canvas, input?.point && input.size && touch(input)),
    h("figcaption.faint", {}, caption),
  );
}

function touch({ point: [x, y], to, size: [width, height] }) {
  const at = { "--x": x / width, "--y": y / height };
  const [across, down] = to ? [to[0] - x, to[1] - y] : [0, 0];
  const path = { "--length": Math.hypot(across, down) / width, "--angle": `${Math.atan2(down, across)}rad` };
  return [to && h("i.trail", { ...at, ...path }), h("i.touch", { ...at, role: "img", "aria-label": "The touch" })];
}

export function details(step, now) {
  const place = (point) => point?.map(Math.round).join(", ");
  const time = step.isRunning ? `running for ${took(Math.max(now - step.t, 0))}` : `took ${took(step.ms ?? 0)}`;
  return h(
    "div.details",
    { key: step.name },
    h("h3", {}, h("code", {}, step.tool), " ", h("bdi", {}, step.summary)),
    h("p.faint", {}, `Step ${step.name}${step.t ? ` · ${clock(step.t)}` : ""} · ${time}`),
    step.error && callout("bad", step.error, [prose(step.message), " ", OUTCOMES[step.outcome]]),
    step.findings?.map((each) => callout(toneOf(each), words(each.kind), each.text, each.detail)),
    definitions({
      Target: step.target,
      Point: [place(step.point), place(step.to)].filter(Boolean).join(" → "),
      ...Object.fromEntries(Object.entries(step.result ?? {}).map(([name, value]) => [name, String(value)])),
    }),
    step.changes && [h("h4", {}, "On the screen"), h("pre", {}, step.changes)],
  );
}

function callout(tone, title, text, detail) {
  return h(
    "div.callout",
    { "data-tone": tone },
    h("strong", {}, title),
    h("p", { dir: "auto" }, text),
    detail && h("pre", {}, detail),
  );
}

export function definitions(facts) {
  const known = Object.entries(facts).filter(([, value]) => value);
  return h("dl", {}, known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}
