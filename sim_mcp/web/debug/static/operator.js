// The buttons that change something. Each asks first.

import { ask, Refusal } from "./daemon.js";
import { h, render } from "./dom.js";
import { fullName, prose } from "./words.js";

const TOAST_MS = 6000;
// The daemon gives up first.
const TRIAL_MS = 3_600_000;
const element = (id) => document.getElementById(id);
let toastTimer;

export function endLease(lease, device) {
  return button("End lease", `End lease ${lease.handle} of ${lease.session_id}`, {
    question: `End the lease on ${fullName(device)}?`,
    consequence:
      `${lease.session_id} loses the device now, and what it is doing there is cut short. ` +
      "Its next call is told that you ended the lease.",
    path: `leases/${lease.handle}/end`,
    done: `Lease ${lease.handle} has ended.`,
  });
}

export function cancelTicket(ticket) {
  return button("Cancel ticket", `Cancel ticket ${ticket.handle} of ${ticket.session_id}`, {
    question: `Cancel ticket ${ticket.handle} of ${ticket.session_id}?`,
    consequence: "It loses its place in the queue. Its next call is told that you cancelled it.",
    path: `tickets/${ticket.handle}/cancel`,
    done: `Ticket ${ticket.handle} is cancelled.`,
  });
}

export function liftQuarantine(device) {
  return button("Lift quarantine", `Lift quarantine of ${fullName(device)}`, {
    question: `Lift the quarantine of ${fullName(device)}?`,
    consequence:
      "The daemon tries the device again now, and boots it if it is off. " +
      "It is lent only once it passes its checks.",
    path: `devices/${encodeURIComponent(device.udid)}/lift-quarantine`,
    patience: TRIAL_MS,
    meanwhile: "Trying it now. You can go back, and will be told the result.",
    done: `${fullName(device)} is out of quarantine.`,
  });
}

function button(verb, label, order) {
  return h("button.risky", { "aria-label": label, onclick: () => propose(verb, order) }, verb);
}

function propose(verb, order) {
  element("question").textContent = order.question;
  element("consequence").textContent = order.consequence;
  render(element("refusal"));
  element("decline").onclick = () => element("confirm").close();
  Object.assign(element("accept"), { textContent: verb, disabled: false });
  element("accept").onclick = () => carryOut(order);
  element("confirm").showModal();
}

async function carryOut({ path, patience, meanwhile, done }) {
  const accept = element("accept");
  const ours = accept.onclick;
  // The answer can take seconds, by when the dialog may be closed or asking something else.
  const isStillAsking = () => element("confirm").open && accept.onclick === ours;
  accept.disabled = true;
  render(element("refusal"), meanwhile && h("span.faint", {}, meanwhile));
  try {
    const { warnings } = await ask(path, { method: "POST", patience });
    if (isStillAsking()) element("confirm").close();
    toast([done, ...warnings].join(" "));
  } catch (error) {
    const problem = error instanceof Refusal ? error.message : "The daemon did not answer.";
    if (isStillAsking()) render(element("refusal"), prose(problem));
    else toast(problem);
  }
  if (isStillAsking()) accept.disabled = false;
  dispatchEvent(new Event("outdated"));
}

function toast(text) {
  render(element("toast"), prose(text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => render(element("toast")), TOAST_MS);
}
