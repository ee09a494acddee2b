// Builds, test runs and whatever else outlasts its call. The section is there only while some does.

import { h } from "./dom.js";
import { prose, section, span } from "./words.js";

export function work({ work, now }) {
  return (
    work.length > 0 &&
    section("work", "Under way", null, h("ol.panel.tickets", {}, work.map((each) => row(each, now))))
  );
}

function row({ tool, summary, asked_at, progress }, now) {
  return h(
    "li",
    { key: `${asked_at} ${tool} ${summary}` },
    h(
      "div.about",
      {},
      h("div.title", {}, h("b", {}, tool), h("span.faint", {}, span(now - asked_at))),
      h("p.task", { title: summary, dir: "auto" }, summary),
      h("p.faint", { dir: "auto" }, prose(progress)),
    ),
  );
}
