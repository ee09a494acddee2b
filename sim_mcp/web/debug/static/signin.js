// Signing in, and what a browser that is not signed in is told.

import { ask, Refusal, STORED_KEY } from "./daemon.js";
import { h } from "./dom.js";
import { addressed } from "./viewer/address.js";

const HANDLE = /^[0-9a-f]{8}$/;
const CAUSES = {
  none: "This browser has no key for the daemon.",
  invitation: "That link has been used, or is over two minutes old. Each signs one browser in.",
  token: "The token in that address is not this daemon's.",
  key: "The daemon's token has changed since this browser signed in.",
};

let refused;

/** Trades an invitation or a token in the address for the page key, and wipes it from there. */
export async function signIn() {
  const place = new URLSearchParams(location.hash.slice(1));
  const invitation = place.get("invitation");
  const secret = invitation ?? new URLSearchParams(location.search).get("token");
  if (secret === null) return;
  place.delete("invitation");
  const hash = invitation === null ? location.hash : place.size ? `#${place}` : "";
  history.replaceState(null, "", location.pathname + hash);
  try {
    localStorage.setItem(STORED_KEY, (await ask("key", { method: "POST", key: secret })).key);
  } catch (error) {
    // A key from an earlier visit may still be good. If not, the next request says so.
    if (error instanceof Refusal) refused = invitation === null ? "token" : "invitation";
  }
}

export async function signedOut() {
  const health = await fetch("/health").then((response) => response.json(), () => ({}));
  const cause = refused ?? (localStorage.getItem(STORED_KEY) ? "key" : "none");
  // Anybody can write an address, and this is pasted into a shell.
  const handle = addressed().handle?.match(HANDLE)?.[0];
  const command = ["sim-mcp open", handle, health.virtual && "--virtual"];
  return [
    h("img", { src: "/debug/static/icon.svg", alt: "", width: 56, height: 56 }),
    h("h1", {}, "Sign in from a terminal"),
    h("p", {}, `${CAUSES[cause]} This command opens the page, signed in:`),
    h("pre", {}, command.filter(Boolean).join(" ")),
    h(
      "p.faint",
      {},
      "If the daemon was started with its own ",
      h("code", {}, "SIM_MCP_STATE_FILE"),
      " or ",
      h("code", {}, "SIM_MCP_TOKEN"),
      ", the command needs the same.",
    ),
  ];
}
