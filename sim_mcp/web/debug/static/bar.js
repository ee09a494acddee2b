// The bar at the top, the figures under it, and the warnings.

import { h } from "./dom.js";
import { bytes, prose, span } from "./words.js";

const STORED_THEME = "sim-mcp.theme";
const THEMES = ["auto", "light", "dark"];
const SECTIONS = ["Devices", "Queue", "Timeline", "History", "Memory", "Actors"];
const LINKS = {
  live: ["good", "Live"],
  lost: ["bad", "Reconnecting"],
  "signed-out": ["plain", "Signed out"],
};

const root = document.documentElement;
root.dataset.theme = localStorage.getItem(STORED_THEME) ?? "auto";

export function bar(state, link) {
  const [tone, word] = LINKS[link];
  const jump = (name) => h("a", { href: `#${name.toLowerCase()}` }, name);
  return [
    h("img", { src: "/debug/static/icon.svg", alt: "", width: 24, height: 24 }),
    h("strong", {}, "sim-mcp"),
    state?.server.virtual && h("span.pill", { "data-tone": "warn" }, "virtual Mac"),
    h("nav", { "aria-label": "Sections" }, state && SECTIONS.map(jump)),
    h("span.state", { role: "status", "data-tone": tone }, word),
    themes(),
  ];
}

function themes() {
  const onchange = ({ target }) => {
    root.dataset.theme = target.value;
    localStorage.setItem(STORED_THEME, target.value);
  };
  const option = (value) =>
    h("option", { value, selected: value === root.dataset.theme ? "" : null }, value);
  return h("select.theme", { "aria-label": "Theme", onchange }, THEMES.map(option));
}

export function headline({ counts, devices, server }) {
  // Phones and apps do not count against the cap.
  const booted = devices.filter((device) => device.state === "Booted").length;
  const figure = (value, label) => h("span", { key: label }, h("b", {}, value), ` ${label} `);
  const facts = [`version ${server.version}`, `up ${span(server.uptime_ms)}`, bytes(server.memory)];
  return h(
    "div.headline",
    {},
    h(
      "h1",
      {},
      figure(counts.leased, "leased"),
      figure(counts.waiting, "waiting"),
      figure(booted, counts.max_sims ? `booted, ${counts.max_sims} at most` : "booted"),
    ),
    h("p.faint", {}, facts.join(" · ")),
  );
}

export function warnings(sentences) {
  const item = (sentence) => h("li", {}, h("p", {}, prose(sentence)));
  return sentences.length > 0 && h("ul.warnings", { "aria-label": "Warnings" }, sentences.map(item));
}

export function title({ counts, warnings }) {
  const news = [
    warnings.length && `⚠ ${warnings.length}`,
    counts.leased && `${counts.leased} leased`,
    counts.waiting && `${counts.waiting} waiting`,
  ];
  return [...news, "sim-mcp"].filter(Boolean).join(" · ");
}
