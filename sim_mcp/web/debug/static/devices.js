// A card for each device that is in play, and a short list of the rest.

import { h } from "./dom.js";
import { endLease, liftQuarantine } from "./operator.js";
import { picture } from "./pictures.js";
import { addressOf } from "./viewer/address.js";
import { hue, prose, section, shortId, span, system, trouble, who } from "./words.js";

const AT_REST = ["off", "excluded"];
// Any other status is a passing one.
const TONES = { leased: "accent", free: "good", quarantined: "bad", personal: "plain" };
const NOTES = { free: "Ready for the next request.", draining: "Being handed over." };
const NEARLY_OVER = 0.15;
const PICTURE_SIZE = 152;
const SHORT_LIST = 12;
const CREATED_NAME = /^(.+) \((sim-mcp \w{8})\)$/;

export function devices(state) {
  const resting = state.devices.filter((device) => AT_REST.includes(device.status));
  const active = state.devices.filter((device) => !resting.includes(device));
  const actors = new Map(walk(state.tree).map((actor) => [actor.name, actor]));
  const twins = namesakes(state.devices);
  const cards = active.map((device) => card(device, twins, actors, state.now));
  return section(
    "devices",
    "Devices",
    null,
    cards.length ? h("ul.cards", {}, cards) : nothingRuns(resting),
    resting.length > 0 && shelf(resting, twins),
  );
}

/** The devices that have the name and the system of another. */
function namesakes(devices) {
  const groups = Map.groupBy(devices, (device) => `${device.name} ${system(device)}`);
  return new Set([...groups.values()].filter((group) => group.length > 1).flat());
}

function walk(actor) {
  return [actor, ...actor.children.flatMap(walk)];
}

function nothingRuns(resting) {
  const advice = resting.length
    ? ["A device starts when an agent calls ", h("code", {}, "lease_acquire"), "."]
    : ["No device was found. ", h("code", {}, "sim-mcp doctor"), " says why."];
  return h(
    "div.panel.empty.welcome",
    {},
    h("div.trio", {}, h("div.blank", {}), h("div.blank", {}), h("div.blank", {})),
    h("strong", {}, "Nothing is running"),
    h("p", {}, advice),
  );
}

function card(device, twins, actors, now) {
  const { lease, status } = device;
  // A card is too narrow for the whole name of a created simulator.
  const [, model = device.name, mark] = device.name.match(CREATED_NAME) ?? [];
  const facts = [system(device), device.slim && "slim", mark, twins.has(device) && shortId(device.udid)];
  return h(
    "li.card.panel",
    { key: device.udid, "data-status": status, "data-kind": device.kind, "--hue": lease && hue(lease) },
    figure(device, now),
    h(
      "div.about",
      {},
      h(
        "div.title",
        {},
        h("h3", { title: `${device.name}\n${device.udid}` }, model),
        h("span.pill", { "data-tone": TONES[status] ?? "warn" }, status),
      ),
      h("p.faint", {}, facts.filter(Boolean).join(" · ")),
      lease ? holding(device, actors.get(`lease/${lease.handle}`), now) : unheld(device),
    ),
  );
}

/** The newest picture in its lease's record, or else the last screenshot that a holder took. */
function figure({ udid, name, lease, story, screenshot_at }, now) {
  const label = `Latest picture of ${name}`;
  const isRecorded = story?.picture && !(screenshot_at >= lease?.last_action?.t);
  if (!isRecorded && !screenshot_at) {
    return h("figure", {}, h("div.blank", { title: "No picture has been taken" }));
  }
  const isFormer = !lease || (!isRecorded && screenshot_at < lease.granted_at);
  const path = isRecorded
    ? `pictures/${encodeURIComponent(story.picture)}`
    : `devices/${encodeURIComponent(udid)}/screenshot?at=${screenshot_at}`;
  return h(
    "figure",
    { "data-former": isFormer, title: isFormer ? "Taken under an earlier lease" : null },
    picture(path, PICTURE_SIZE, label),
    !isRecorded && h("figcaption", {}, `${span(now - screenshot_at)} ago`),
  );
}

function alarm({ story, lease }) {
  if (!story?.trouble) return null;
  const link = { href: addressOf(story.handle), title: story.trouble };
  return h("a.error.task", link, !lease && "Last lease: ", trouble(story));
}

function unheld(device) {
  const note = device.passed_over ?? NOTES[device.status];
  return [
    note && h("p.note", { title: note }, prose(note)),
    device.status === "free" && alarm(device),
    device.status === "quarantined" && h("div.buttons", {}, liftQuarantine(device)),
  ];
}

function holding(device, actor, now) {
  const { lease } = device;
  const label = `Actions of lease ${lease.handle}`;
  return [
    who(lease),
    lease.task && h("p.task", { title: lease.task, dir: "auto" }, lease.task),
    alarm(device),
    h("div.foot", {}, doing(lease, actor, now), "expires_in_ms" in lease && timeLeft(lease)),
    h(
      "div.buttons",
      {},
      h("a.button", { "aria-label": label, href: addressOf(lease.handle) }, "Actions"),
      actor && h("a.quiet", { href: `#actor-${lease.handle}`, title: "Its row in the tree" }, "Actor"),
      endLease(lease, device),
    ),
  ];
}

function doing({ last_action: last, granted_at, picked_up }, actor, now) {
  if (picked_up === false) {
    return line("warn", h("span", {}, "Not picked up"), `granted ${span(now - granted_at)} ago`);
  }
  const job = actor?.jobs.find((job) => job.expected !== null);
  if (job) return line("warn", h("code", {}, job.name), `for ${span(job.age * 1000)}`);
  if (!last) return line(null, h("span", {}, "No action yet"), `held ${span(now - granted_at)}`);
  const fault = last.findings?.[0]?.kind ?? last.error;
  const tool = h("code", { title: last.summary }, last.tool, fault && ` ${fault}`);
  return line(fault && "bad", tool, `${span(now - last.t - (last.ms ?? 0))} ago`);
}

function line(tone, what, when) {
  return h("p.doing", { "data-tone": tone }, what, h("span.faint", {}, when));
}

function timeLeft({ expires_in_ms, ttl_ms, picked_up }) {
  const title = picked_up === false ? "It lapses unless its ticket is polled" : "Each call renews it";
  const share = expires_in_ms / ttl_ms;
  return h(
    "p.left",
    { "data-tone": share < NEARLY_OVER ? "bad" : null, title },
    h("span.meter", { "--share": share.toFixed(3) }),
    h("span.faint", {}, `${span(expires_in_ms)} left`),
  );
}

function shelf(resting, twins) {
  const chip = (device) =>
    h(
      "li",
      { key: device.udid, title: device.passed_over ?? device.udid },
      `${device.name} `,
      h(
        "span.faint",
        {},
        system(device),
        twins.has(device) && ` · ${shortId(device.udid)}`,
        device.status === "excluded" && " · excluded",
      ),
    );
  return h(
    "details.shelf",
    { open: resting.length <= SHORT_LIST ? "" : null },
    h("summary", {}, `${resting.length} not in use`),
    h("ul", {}, resting.map(chip)),
  );
}
