// Who held what: a lane for each device, and a bar for each lease.

import { h } from "./dom.js";
import { addressOf } from "./viewer/address.js";
import { clock, hue, section, shortId, span } from "./words.js";

const MINUTE = 60_000;
const FITS = [1, 2, 4, 10, 20, 40, 60].map((minutes) => minutes * MINUTE);
const CHOICES = [10, 60, 240, 1440].map((minutes) => minutes * MINUTE);
let chosen = 0;

export function timeline({ timeline: leases, now }) {
  const history = now - (leases[0]?.granted_at ?? now);
  const length = chosen || FITS.find((fit) => fit >= history) || FITS.at(-1);
  const shown = leases.filter((lease) => (lease.ended_at ?? now) > now - length);
  const lanes = [...Map.groupBy(shown, (lease) => lease.udid).values()];
  lanes.sort(([a], [b]) => a.device.localeCompare(b.device, undefined, { numeric: true }));
  const byName = Map.groupBy(lanes, ([lease]) => lease.device);
  const rows = lanes.map((held) => lane(held, now, length, byName.get(held[0].device).length > 1));
  const nothing = leases.length ? `No lease in the last ${span(length)}.` : "No lease so far.";
  return section(
    "timeline",
    "Timeline",
    leases.length > 0 && chooser(),
    lanes.length
      ? h("div.panel.lanes", {}, rows, axis(length))
      : h("p.panel.empty", {}, nothing),
  );
}

function chooser() {
  const onchange = ({ target }) => {
    chosen = Number(target.value);
    dispatchEvent(new Event("outdated"));
  };
  return h(
    "select",
    { "aria-label": "Length of the timeline", onchange },
    h("option", { value: 0 }, "Recent"),
    CHOICES.map((value) => h("option", { value }, `Last ${span(value)}`)),
  );
}

function lane(held, now, length, hasNamesake) {
  const [{ udid, device }] = held;
  const name = hasNamesake ? `${device} ${shortId(udid)}` : device;
  // Bars and the gaps between them are laid in a row, so a bar that is too short to be hit grows
  // by pushing its neighbours aside, never by covering them.
  const share = (from, to) => (Math.max(to - Math.max(from, now - length), 0) / length).toFixed(4);
  const gap = (from, to) => h("span.gap", { "--share": share(from, to) });
  const ends = [0, ...held.map((lease) => lease.ended_at ?? now)];
  const bars = held.map((lease, index) => [
    gap(ends[index], lease.granted_at),
    bar(lease, share(lease.granted_at, ends[index + 1])),
  ]);
  return h(
    "div.lane",
    { key: udid, role: "group", "aria-label": name },
    h("span.name", { title: `${device}\n${udid}` }, name),
    h("div.track", {}, bars, gap(ends.at(-1), now)),
  );
}

function bar(lease, share) {
  const ending = lease.ended_at ? `until ${clock(lease.ended_at)}: ${lease.why}` : "until now";
  const label = [lease.session_id, lease.task, `from ${clock(lease.granted_at)} ${ending}`, lease.trouble];
  return h(
    "a.bar",
    {
      key: lease.handle,
      href: addressOf(lease.handle),
      "data-troubled": lease.trouble && "",
      title: label.filter(Boolean).join("\n"),
      "data-ending": lease.code ?? "none",
      "--hue": hue(lease),
      "--share": share,
    },
    h("span", {}, lease.session_id),
  );
}

function axis(length) {
  const marks = [`${span(length)} ago`, `${span(length / 2)} ago`, "now"];
  return h("div.axis.faint", {}, marks.map((mark) => h("span", {}, mark)));
}
