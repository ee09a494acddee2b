// Talking to the daemon. The page key is in localStorage, which unlike a cookie belongs to one port.

export const STORED_KEY = "sim-mcp.key";
const PATIENCE_MS = 15_000;

export class Refusal extends Error {
  constructor({ code, error }) {
    super(error);
    this.code = code;
  }
}

export async function request(path, { method = "GET", key, patience = PATIENCE_MS } = {}) {
  key ??= localStorage.getItem(STORED_KEY);
  const response = await fetch(`/debug/${path}`, {
    method,
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    credentials: "omit",
    signal: AbortSignal.timeout(patience),
  });
  if (!response.ok) throw new Refusal(await response.json());
  return response;
}

export async function ask(path, options) {
  return (await request(path, options)).json();
}
