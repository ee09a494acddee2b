// A story's address: `#lease=HANDLE`, and for one of its steps `&step=12` or `&step=12.3`.

export function addressOf(handle, step) {
  return `#${new URLSearchParams({ lease: handle, ...(step && { step }) })}`;
}

export function addressed() {
  const place = new URLSearchParams(location.hash.slice(1));
  return { handle: place.get("lease"), step: place.get("step") };
}
