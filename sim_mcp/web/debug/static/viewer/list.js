// The list of a story's steps. Only the rows in view exist, so its length costs nothing.

import { h } from "../dom.js";
import { took } from "../words.js";

const ROW_PX = 30;
const SPARE_ROWS = 15;
const MARKS = 200;
const GRAVE = ["crash", "app_exited", "test", "build_error"];

export const toneOf = ({ kind }) => (GRAVE.includes(kind) ? "bad" : "warn");
export const words = (code) => code.replaceAll("_", " ");

export function list(steps, chosen, choose, redraw) {
  const top = Math.floor((document.getElementById("steps")?.scrollTop ?? 0) / ROW_PX);
  const first = Math.max(top - SPARE_ROWS, 0);
  const shown = steps.slice(first, top + Math.ceil(innerHeight / ROW_PX) + SPARE_ROWS);
  return h(
    "div.steps",
    {
      id: "steps",
      role: "listbox",
      tabindex: 0,
      "aria-label": "Steps",
      "aria-activedescendant": `step-${steps[chosen].name}`,
      onscroll: redraw,
    },
    h(
      "div",
      { "--rows": steps.length, "--above": first, "--row": `${ROW_PX}px` },
      shown.map((step, at) => row(step, first + at, steps.length, chosen, choose)),
    ),
  );
}

/** Scrolls the list, and nothing around it. */
export function reveal(index) {
  const steps = document.getElementById("steps");
  const lowest = (index + 2) * ROW_PX - steps.clientHeight;
  steps.scrollTop = Math.max(Math.min(steps.scrollTop, (index - 1) * ROW_PX), lowest);
}

function row(step, index, count, chosen, choose) {
  return h(
    "div.step",
    {
      key: step.name,
      id: `step-${step.name}`,
      role: "option",
      "aria-selected": index === chosen,
      "aria-posinset": index + 1,
      "aria-setsize": count,
      "data-failed": step.failed,
      "data-part": step.isPart,
      onclick: () => choose(index),
    },
    h("span.faint.number", {}, step.name),
    h("code", {}, step.tool),
    h("bdi", {}, step.summary),
    badge(step),
    h("span.faint", {}, !step.isRunning && took(step.ms ?? 0)),
  );
}

function badge({ isRunning, error, findings = [] }) {
  const pill = (tone, text) => h("span.pill", { "data-tone": tone }, text);
  const grave = findings.find((finding) => toneOf(finding) === "bad");
  if (isRunning) return pill("accent", "running");
  if (grave || error) return pill("bad", grave ? words(grave.kind) : error);
  return findings.length > 0 && pill("warn", words(findings[0].kind));
}

/** A slider over the whole story, with a mark where a step failed. */
export function slider(steps, chosen, choose) {
  const last = steps.length - 1;
  const spots = steps.flatMap((step, index) => (step.failed ? Math.round((MARKS * index) / (last || 1)) : []));
  return h(
    "div.slider",
    {},
    [...new Set(spots)].map((spot) => h("i", { "--at": spot / MARKS })),
    h("input", {
      type: "range",
      "aria-label": "Step",
      "aria-valuetext": steps[chosen].name,
      max: last,
      oninput: ({ target }) => choose(target.valueAsNumber),
      paint: (input) => (input.value = chosen),
    }),
  );
}
