// sim-mcp's harness for web views: Tauri, Electron, WKWebView. Load it in debug builds only.
// It dials the daemon, which can then read this page, press its elements and run its hooks.
(() => {
  "use strict";

  // `sim-mcp harness web` fills this in.
  const CONFIG = { url: "", key: "", name: "" };

  if (window.top !== window || window.simMcp?.started) return;
  // The app may set `actions` and `snapshot` before or after this script runs.
  const app = (window.simMcp ??= {});
  app.actions ??= {};
  app.started = true;

  class Refusal extends Error {
    constructor(code, detail) {
      super(detail);
      this.code = code;
    }
  }

  const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("");
  const words = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const styleOf = (element) => element.ownerDocument.defaultView.getComputedStyle(element);

  // Reading

  const SKIPPED = new Set(["script", "style", "template", "noscript", "datalist"]);
  const ROLE_OF_TAG = {
    button: "button", summary: "button", select: "popup", textarea: "textview", img: "image",
    svg: "image", canvas: "image", video: "image", progress: "progress", meter: "progress",
    h1: "heading", h2: "heading", h3: "heading", h4: "heading", h5: "heading", h6: "heading",
  };
  const ROLE_OF_INPUT = {
    button: "button", submit: "button", reset: "button", image: "button", file: "button",
    checkbox: "checkbox", radio: "radio", range: "slider", password: "securefield",
    search: "searchfield",
  };
  const ROLE_OF_ARIA = {
    menuitemcheckbox: "checkbox", menuitemradio: "radio", treeitem: "cell", cell: "group",
    list: "group", listitem: "group", table: "group", listbox: "group", tablist: "group",
    toolbar: "group", presentation: "group", none: "group", alert: "group", status: "group",
  };
  const TOGGLES = new Set(["checkbox", "radio", "switch"]);
  const NAMED_BY_TEXT = new Set(["button", "link", "heading", "tab", "menuitem", "option", ...TOGGLES]);
  const OPAQUE = new Set(["input", "textarea", "select", "svg", "canvas", "video", "progress"]);

  const isField = (element) => element.matches("input, textarea") || element.isContentEditable;
  const isDisabled = (element) => element.matches(":disabled, [aria-disabled=true]");
  // A form's `labels` is its field of that name, and a custom element's may be anything.
  const labelsOf = (element) => (element.matches("input, textarea, select, button") && [...(element.labels ?? [])]) || [];
  const editedText = (element) => element.innerText.replace(/\n$/, "");

  // A password stays one when the app's "show" button turns its field into plain text.
  const passwords = new WeakSet();
  new MutationObserver((changes) => {
    for (const { target, oldValue } of changes) if (oldValue === "password") passwords.add(target);
  }).observe(document, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });

  function isPassword(element) {
    if (element.localName !== "input") return false;
    const disguised = (styleOf(element).webkitTextSecurity ?? "none") !== "none";
    if (element.type === "password" || /password/.test(element.autocomplete) || disguised) {
      passwords.add(element);
    }
    return passwords.has(element);
  }

  function roleOf(element) {
    if (isPassword(element)) return "securefield";
    const stated = words(element.getAttribute("role")).split(" ")[0];
    if (element.localName === "dialog" || stated.endsWith("dialog")) {
      const blocks = element.matches(":modal, [aria-modal=true], [role=alertdialog]");
      return blocks ? "alert" : "group";
    }
    if (stated) return ROLE_OF_ARIA[stated] ?? stated;
    if (element.localName === "input") return ROLE_OF_INPUT[element.type] ?? "textfield";
    if (element.matches("a[href]")) return "link";
    if (element.isContentEditable && !element.parentElement?.isContentEditable) return "textview";
    return ROLE_OF_TAG[element.localName] ?? "group";
  }

  function ownText(label) {
    const parts = [...label.childNodes].filter((node) => !node.matches?.("select, textarea"));
    return parts.map((node) => node.textContent).join("");
  }

  function labelOf(element, role) {
    const ids = words(element.getAttribute("aria-labelledby")).split(" ").filter(Boolean);
    const isInputButton = element.localName === "input" && role === "button";
    return (
      words(ids.map((id) => element.getRootNode().getElementById(id)?.textContent).join(" ")) ||
      words(element.getAttribute("aria-label") || element.getAttribute("alt")) ||
      words(labelsOf(element).map(ownText).join(" ")) ||
      (NAMED_BY_TEXT.has(role) && words(isInputButton ? element.value : element.innerText)) ||
      words(element.getAttribute("title") || element.querySelector(":scope > img")?.alt)
    );
  }

  function range(element) {
    const [least, most] = [Number(element.min || 0), Number(element.max || 100)];
    return { least, span: most - least || 1 };
  }

  function valueOf(element, role) {
    if (role === "securefield") return "•".repeat(element.value.length);
    if (TOGGLES.has(role)) return element.checked ?? element.getAttribute("aria-checked") === "true";
    if (element.localName === "select") return [...element.selectedOptions].map((o) => o.label).join();
    if (element.matches("input[type=range]")) {
      const { least, span } = range(element);
      return `${Math.round(((element.value - least) / span) * 100)}%`;
    }
    if (element.localName === "progress" && element.position >= 0) return `${Math.round(element.position * 100)}%`;
    if (element.matches("input, textarea")) return role === "button" ? undefined : element.value;
    if (element.isContentEditable && role !== "group") return editedText(element);
    return element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow");
  }

  // What is drawn inside it: shadow trees, slots and frames of the same origin included.
  function drawnChildren(element) {
    if (element.localName === "iframe") return [element.contentDocument?.body].filter(Boolean);
    const assigned = element.localName === "slot" ? element.assignedNodes() : [];
    if (element.matches("details:not([open])")) return element.querySelectorAll(":scope > summary");
    return assigned.length ? assigned : (element.shadowRoot ?? element).childNodes;
  }

  function frameOf(thing, document) {
    let { x, y, width, height } = thing.getBoundingClientRect();
    for (let view = document.defaultView; view !== window; view = view.parent) {
      const outer = view.frameElement.getBoundingClientRect();
      x += outer.x + view.frameElement.clientLeft;
      y += outer.y + view.frameElement.clientTop;
    }
    return { x, y, width, height };
  }

  // A handle holds this load's own prefix, so one from before a reload finds nothing.
  const load = randomId().slice(0, 6);
  const handles = new WeakMap();
  const handled = new Map();
  const collected = new FinalizationRegistry((handle) => handled.delete(handle));
  let issued = 0;

  function handleOf(element) {
    if (!handles.has(element)) {
      const handle = `${load}-${++issued}`;
      handles.set(element, handle);
      handled.set(handle, new WeakRef(element));
      collected.register(element, handle);
    }
    return handles.get(element);
  }

  function extentOf(text) {
    const extent = new Range();
    extent.selectNode(text);
    return extent;
  }

  function describeText(text, parent) {
    const label = words(text.data);
    if (!label || parent.closest("label")?.control?.getClientRects().length) return [];
    const frame = frameOf(extentOf(text), text.ownerDocument);
    const hidden = styleOf(parent).visibility !== "visible";
    return [{ role: "text", label, frame, hidden, handle: handleOf(text) }];
  }

  // Returns a list, as an element that only lays out others gives way to them.
  function describe(element, isNamed) {
    const style = styleOf(element);
    if (SKIPPED.has(element.localName) || style.display === "none") return [];
    if (element.getAttribute("aria-hidden") === "true" && !isField(element)) return [];
    let role = roleOf(element);
    let label = labelOf(element, role);
    isNamed ||= NAMED_BY_TEXT.has(role);
    const isOpaque = OPAQUE.has(element.localName) || element.isContentEditable;
    const inside = isOpaque ? [] : [...drawnChildren(element)];
    const onlyText = inside.length && inside.every((node) => node.nodeType !== Node.ELEMENT_NODE);
    const isText = onlyText && role === "group" && !label && element.localName !== "label";
    if (isText && !isNamed) {
      // Frameworks split one sentence into several text nodes.
      label = words(inside.map((node) => (node.nodeType === Node.TEXT_NODE ? node.data : "")).join(""));
      role = label ? "text" : role;
    }
    const children = (isText ? [] : inside).flatMap((node) => {
      if (node.nodeType === Node.ELEMENT_NODE) return describe(node, isNamed);
      return node.nodeType === Node.TEXT_NODE && !isNamed ? describeText(node, element) : [];
    });
    const scrolls = /auto|scroll/.test(style.overflow) && element !== element.ownerDocument.body;
    if (role === "group" && (scrolls || element.localName === "iframe")) role = "scroll";
    const id = element.getAttribute("data-testid") || element.getAttribute("id") || "";
    if (role === "group" && !label && !id) return children;
    const isBoxless = style.display === "contents";
    return [{
      role, id, label, children,
      value: valueOf(element, role),
      handle: handleOf(element),
      frame: isBoxless ? undefined : frameOf(element, element.ownerDocument),
      placeholder: element.getAttribute("placeholder") || undefined,
      enabled: isDisabled(element) ? false : undefined,
      focused: (isField(element) && element.getRootNode().activeElement === element) || undefined,
      selected: element.matches("[aria-selected=true], [aria-pressed=true]") || undefined,
      hidden: style.visibility !== "visible" || undefined,
    }];
  }

  const thisWindow = () => ({ id: "page", title: document.title, key: true });

  function tree() {
    const frame = { x: 0, y: 0, width: innerWidth, height: innerHeight };
    const children = document.body ? describe(document.body, false) : [];
    return { window: thisWindow(), tree: { role: "group", frame, children } };
  }

  // Drawing. No web view lets a page capture itself, so a copy of it is drawn as an SVG image.

  function pixelsOf(element) {
    const canvas = document.createElement("canvas");
    canvas.width = element.naturalWidth ?? element.width;
    canvas.height = element.naturalHeight ?? element.height;
    try {
      canvas.getContext("2d").drawImage(element, 0, 0);
      return canvas.toDataURL();
    } catch {
      return ""; // It is from another origin, or has not loaded.
    }
  }

  function stillCopy(node, overlays) {
    if (node.nodeType === Node.TEXT_NODE) return node.data.replace(/[\0-\b\v\f\x0e-\x1f]/g, "");
    if (node.nodeType !== Node.ELEMENT_NODE || SKIPPED.has(node.localName)) return "";
    const style = styleOf(node);
    if (style.display === "none") return "";
    const isPicture = node.matches("img, canvas");
    const isPlain = node.matches("iframe, body, slot") || !/^[a-z][a-z0-9]*$/i.test(node.localName);
    const tag = isPicture ? "img" : isPlain ? "div" : node.localName;
    const copy = document.createElementNS(node.namespaceURI, tag);
    for (const { name, value } of node.attributes) {
      if (/^(?!on|src|style|value|xmlns)[a-z][a-z0-9-]*$/i.test(name)) copy.setAttribute(name, value);
    }
    copy.style.cssText = Array.from(style, (p) => `${p}:${style.getPropertyValue(p)}`).join(";");
    if (isPicture) copy.src = pixelsOf(node);
    if (node.localName === "input") {
      copy.setAttribute("value", isPassword(node) ? "•".repeat(node.value.length) : node.value);
      copy.toggleAttribute("checked", node.checked);
    }
    if (node.matches("progress[value], meter")) copy.value = node.value;
    if (node.localName === "option") copy.toggleAttribute("selected", node.selected);
    if (node.localName === "textarea") copy.append(node.value);
    else for (const child of drawnChildren(node)) copy.append(stillCopy(child, overlays));
    if (node !== document.scrollingElement && (node.scrollLeft || node.scrollTop)) {
      copy.style.overflow = "hidden";
      for (const child of copy.children) shift(child, node.scrollLeft, node.scrollTop);
    }
    if (style.position !== "fixed") return copy;
    const { x, y } = frameOf(node, node.ownerDocument);
    copy.style.cssText += `;inset:${y}px auto auto ${x}px;margin:0;transform:none;translate:none`;
    overlays.push(copy);
    return "";
  }

  const shift = (copy, left, top) => (copy.style.translate = `${-left}px ${-top}px`);

  // What shows where the page paints nothing. It is dark in a dark color-scheme.
  function canvasColour() {
    const probe = document.documentElement.appendChild(document.createElement("template"));
    probe.style.color = "Canvas";
    const { color } = styleOf(probe);
    probe.remove();
    return color;
  }

  async function draw() {
    const overlays = [];
    const page = stillCopy(document.documentElement, overlays);
    shift(page, scrollX, scrollY);
    const markup = [page, ...overlays].map((copy) => new XMLSerializer().serializeToString(copy));
    const size = `width="${innerWidth}" height="${innerHeight}"`;
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" ${size}><foreignObject ${size}>${markup.join("")}</foreignObject></svg>`;
    const image = new Image();
    await new Promise((resolve, reject) => {
      image.onload = resolve;
      image.onerror = () => reject(new Error("The page could not be drawn. Allow data: in img-src."));
      // WebKit will not export a canvas that has held a blob: image of this kind.
      image.src = `data:image/svg+xml,${encodeURIComponent(wellFormed(svg))}`;
    });
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = [innerWidth * devicePixelRatio, innerHeight * devicePixelRatio];
    const pen = canvas.getContext("2d");
    for (const colour of [canvasColour(), ...[document.body, document.documentElement].map((e) => styleOf(e).backgroundColor)]) {
      pen.fillStyle = colour;
      pen.fillRect(0, 0, canvas.width, canvas.height);
    }
    pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    return canvas.toDataURL();
  }

  // Acting. Each of these checks its input and returns the deed, which is done after the answer
  // has gone: the deed may leave the page, or block it with confirm().

  // Loose text is acted on through its parent, but at its own place: `box`.
  function usable(handle) {
    const node = handled.get(handle)?.deref();
    if (!node?.isConnected) throw new Refusal("not_found", "The element has just gone. Look again.");
    const isText = node.nodeType === Node.TEXT_NODE;
    const element = isText ? (node.parentElement ?? node.parentNode.host) : node;
    if (isDisabled(element)) throw new Refusal("disabled", "The element has just been disabled.");
    return { element, box: isText ? extentOf(node) : element };
  }

  function centre(element, box) {
    element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    // Loose text may lie anywhere in a parent that scrolls, or that is taller than the view.
    const middle = (thing) => thing.getBoundingClientRect().y + thing.getBoundingClientRect().height / 2;
    for (let outer = element; outer && box !== element; outer = outer.parentElement) {
      const goal = outer === outer.ownerDocument.scrollingElement ? outer.clientHeight / 2 : middle(outer);
      outer.scrollBy({ top: middle(box) - goal, behavior: "instant" });
    }
  }

  // What an outer page has put over this point of one of its frames.
  function coverOfFrame(view, x, y) {
    if (view === window) return null;
    const frame = view.frameElement;
    const outer = frame.getBoundingClientRect();
    const point = [x + outer.x + frame.clientLeft, y + outer.y + frame.clientTop];
    const top = frame.getRootNode().elementFromPoint(...point);
    return top === frame ? coverOfFrame(view.parent, ...point) : top;
  }

  function reach(element, box) {
    element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
    const own = [element, ...labelsOf(element)];
    let cover;
    for (const mayScroll of [true, false]) {
      const { x, y, width, height } = box.getClientRects()[0] ?? box.getBoundingClientRect();
      const point = { clientX: x + width / 2, clientY: y + height / 2 };
      cover = coverOfFrame(element.ownerDocument.defaultView, point.clientX, point.clientY);
      cover ??= element.getRootNode().elementFromPoint(point.clientX, point.clientY);
      const host = element.getRootNode().host;
      if (own.some((part) => part.contains(cover))) return { point, hit: isField(element) ? element : cover };
      // Slotted text is hit as its host, and an element that takes no pointer as its parent.
      const passesThrough = styleOf(element).pointerEvents === "none" && cover?.contains(element);
      if (host && cover === host) return { point, hit: element };
      if (passesThrough && cover.matches("a, button, label, [role]")) return { point, hit: cover };
      // It may only be under a sticky bar.
      if (mayScroll) centre(element, box);
    }
    const name = cover ? `<${cover.localName}${cover.id ? ` id=${cover.id}` : ""}>` : "nothing";
    throw new Refusal("covered", `A click on it would land on ${name}. Check with ui_screenshot.`);
  }

  function fire(element, kind, type, details) {
    const view = element.ownerDocument.defaultView;
    const init = { bubbles: true, cancelable: true, composed: true, view, ...details };
    return element.dispatchEvent(new view[kind](type, init));
  }

  function tap({ node }) {
    const { element, box } = usable(node);
    if (element.matches("select, input[type=range]")) {
      throw new Refusal("unsupported", "A script cannot open or drag this. Use ui_set_value.");
    }
    const { point, hit } = reach(element, box);
    // The middle of a row may be its Delete button, which is not what was meant.
    const control = hit.closest("a[href], button, input, select, textarea, [role=button]");
    const target = control !== element && element.contains(control) ? element : hit;
    const mouse = { ...point, detail: 1, pointerType: "mouse", pointerId: 1, isPrimary: true };
    return () => {
      fire(target, "PointerEvent", "pointerdown", { ...mouse, buttons: 1 });
      if (fire(target, "MouseEvent", "mousedown", { ...mouse, buttons: 1 })) {
        if (focused() !== element) focused().blur();
        element.focus({ preventScroll: true });
      }
      fire(target, "PointerEvent", "pointerup", mouse);
      fire(target, "MouseEvent", "mouseup", mouse);
      fire(target, "MouseEvent", "click", mouse);
    };
  }

  function reveal({ node }) {
    const { element, box } = usable(node);
    return () => centre(element, box);
  }

  function setText({ node, text }) {
    const { element } = usable(node);
    if (element.readOnly) throw new Refusal("disabled", "The field is read-only.");
    // It could not take the focus, so Return would press whatever has it.
    if (element.closest("[inert]") || styleOf(element).visibility !== "visible") {
      throw new Refusal("covered", "The field is hidden or inert. Close what is in front of it.");
    }
    const submits = element.localName === "input" && text.endsWith("\n");
    const value = nativeValue(element, submits ? text.slice(0, -1) : text);
    return async () => {
      element.focus();
      if (element.isContentEditable) return edit(element, value);
      // React replaces the element's own setter, to ignore whatever is set through it.
      const builtIn = element.ownerDocument.createElement(element.localName).constructor;
      Object.getOwnPropertyDescriptor(builtIn.prototype, "value").set.call(element, value);
      fire(element, "InputEvent", "input", { inputType: "insertText", data: value });
      fire(element, "Event", "change");
      if (submits) await pressAll(["return"]);
    };
  }

  // Editors keep a model of their own, and follow only real editing.
  function edit(element, text) {
    const [old, selection] = [editedText(element), element.ownerDocument.getSelection()];
    selection.selectAllChildren(element);
    // Retyping what is there already would lose its styles and pictures.
    const adds = text && text.startsWith(old);
    if (adds) selection.collapseToEnd();
    element.ownerDocument.execCommand(text ? "insertText" : "delete", false, adds ? text.slice(old.length) : text);
  }

  function nativeValue(element, text) {
    if (element.localName === "select") {
      const options = [...element.options].filter((option) => !isDisabled(option));
      const chosen = options.find((o) => o.label === text) ?? options.find((o) => o.value === text);
      if (chosen) return chosen.value;
      const labels = JSON.stringify(options.slice(0, 30).map((option) => option.label));
      throw new Refusal("invalid_argument", `The choices are ${labels}.`);
    }
    if (!isField(element)) {
      throw new Refusal("unsupported", "The app draws this control itself. Use ui_tap or ui_key.");
    }
    if (element.localName === "input" && /[\r\n]/.test(text)) {
      throw new Refusal("invalid_argument", "This field holds one line. A last \\n presses Return.");
    }
    if (element.maxLength >= 0 && text.length > element.maxLength) {
      throw new Refusal("invalid_argument", `This field holds at most ${element.maxLength} characters.`);
    }
    if (element.type !== "range") return text;
    const { least, span } = range(element);
    return String(least + (span * Number(text)) / 100);
  }

  const KEYS = {
    return: ["Enter", 13], escape: ["Escape", 27], tab: ["Tab", 9], space: [" ", 32],
    backspace: ["Backspace", 8], forwarddelete: ["Delete", 46], home: ["Home", 36], end: ["End", 35],
    pageup: ["PageUp", 33], pagedown: ["PageDown", 34], left: ["ArrowLeft", 37], up: ["ArrowUp", 38],
    right: ["ArrowRight", 39], down: ["ArrowDown", 40],
  };

  function focused() {
    let element = document.activeElement ?? document.body;
    for (let inner; (inner = (element.shadowRoot ?? element.contentDocument)?.activeElement); ) {
      element = inner;
    }
    return element;
  }

  // The app's listeners hear every key. Of what a browser would then do, only a little is imitated.
  function press(chord) {
    const held = chord.split("+");
    const name = held.pop();
    const upper = name.toUpperCase();
    const [plain, keyCode] = KEYS[name] ?? [name.length > 1 ? upper : name, upper.charCodeAt(0)];
    const has = (modifier) => held.includes(modifier);
    const key = has("shift") && name.length === 1 ? upper : plain;
    const code = /^[a-z]$/.test(name) ? `Key${upper}` : /^\d$/.test(name) ? `Digit${name}` : plain;
    const details = {
      key, keyCode, which: keyCode, code: name === "space" ? "Space" : code,
      metaKey: has("cmd"), ctrlKey: has("ctrl"), altKey: has("alt"), shiftKey: has("shift"),
    };
    const element = focused();
    if (fire(element, "KeyboardEvent", "keydown", details) && !held.length) {
      const dialog = element.closest("dialog:modal");
      if (key === "Enter" && element.matches("a[href], button, summary")) element.click();
      else if (key === "Enter" && element.localName === "input") submit(element.form);
      else if (key === "Escape" && dialog && fire(dialog, "Event", "cancel")) dialog.close();
    }
    fire(element, "KeyboardEvent", "keyup", details);
  }

  async function pressAll(chords) {
    for (const chord of chords) {
      await null; // Frameworks draw the last event's result now, such as an enabled submit button.
      press(chord);
    }
  }

  function submit(form) {
    const button = [...(form?.elements ?? [])].find((element) => element.type === "submit");
    if (button) button.click();
    else form?.requestSubmit();
  }

  // The line to the daemon

  const INPUTS = { tap, reveal, setText, keys: ({ keys }) => () => pressAll(keys) };
  const QUESTIONS = {
    tree,
    windows: () => ({ windows: [thisWindow()] }),
    actions: () => ({ actions: Object.keys(app.actions) }),
    snapshot: async () => ({ png: (await (app.snapshot ?? draw)()).split(",").pop() }),
    async action({ name }) {
      if (!Object.hasOwn(app.actions, name)) return { ok: false, detail: "no such action" };
      await app.actions[name]();
      return { ok: true };
    },
  };

  // Half of a surrogate pair is not Unicode, and would spoil the whole answer.
  const wellFormed = (text) => text.replace(/\p{Surrogate}/gu, "\ufffd");
  const mended = (_, value) => (typeof value === "string" ? wellFormed(value) : value);

  async function serve(socket, request) {
    const answer = (fields) => socket.send(JSON.stringify({ id: request.id, ...fields }, mended));
    let deed;
    try {
      deed = INPUTS[request.route]?.(request);
      answer({ body: deed ? { ok: true } : await QUESTIONS[request.route](request) });
    } catch (error) {
      if (error instanceof Refusal) answer({ body: { ok: false, code: error.code, detail: error.message } });
      else answer({ error: String(error) });
    }
    deed?.();
  }

  // The instance is in storage only between two loads, since a window that this one opens gets a
  // copy of the storage and must not pass for it.
  const STORED = "sim-mcp-instance";
  function withStorage(use) {
    try {
      return use(sessionStorage);
    } catch {
      return null; // A page with no origin has none, and is a new app after each load.
    }
  }
  const instance = withStorage((storage) => storage.getItem(STORED)) ?? randomId();
  let line = null;

  // Whatever holds the daemon's port while it is down must learn nothing, and be obeyed in nothing.
  // So the key is never sent: each side proves that it has it, the daemon first.
  function dial() {
    withStorage((storage) => storage.removeItem(STORED));
    const nonce = randomId();
    const socket = (line = new WebSocket(`${CONFIG.url}?nonce=${nonce}`));
    const prove = (who, challenge) => hmac(CONFIG.key, `${who} ${new URL(CONFIG.url).port || 80} ${challenge}`);
    socket.onclose = () => setTimeout(() => line === socket && dial(), 1000);
    socket.onmessage = ({ data }) => {
      socket.onmessage = null;
      const greeting = parsed(data);
      if (greeting?.proof !== prove("daemon", nonce)) {
        console.warn(`${CONFIG.url} is not the sim-mcp that wrote this script. Run \`sim-mcp harness web\` again.`);
        return socket.close();
      }
      const about = { name: app.name ?? CONFIG.name, instance, title: document.title.slice(0, 200) };
      socket.send(JSON.stringify({ proof: prove("page", greeting.challenge), ...about }, mended));
      socket.onmessage = ({ data }) => serve(socket, JSON.parse(data));
    };
  }

  function parsed(text) {
    try {
      return JSON.parse(text);
    } catch {
      return null;
    }
  }

  // HMAC-SHA-256, as `crypto.subtle` is missing from pages that are not secure contexts.
  function hmac(key, text) {
    const bytes = (from) => [...new TextEncoder().encode(from)];
    const padded = (mask) => Array.from({ length: 64 }, (_, at) => (bytes(key)[at] ?? 0) ^ mask);
    const digest = sha256([...padded(0x5c), ...sha256([...padded(0x36), ...bytes(text)])]);
    return digest.map((byte) => byte.toString(16).padStart(2, "0")).join("");
  }

  const PRIMES = [];
  for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);
  const fraction = (root) => ((root % 1) * 2 ** 32) | 0;

  function sha256(message) {
    const turn = (word, by) => (word >>> by) | (word << (32 - by));
    const padded = new Uint8Array(Math.ceil((message.length + 9) / 64) * 64);
    const view = new DataView(padded.buffer);
    padded.set([...message, 0x80]);
    view.setUint32(padded.length - 4, message.length * 8);
    let state = PRIMES.slice(0, 8).map((prime) => fraction(Math.sqrt(prime)));
    for (let start = 0; start < padded.length; start += 64) {
      const w = [];
      let [a, b, c, d, e, f, g, h] = state;
      for (let i = 0; i < 64; i++) {
        const [x, y] = [w[i - 15], w[i - 2]];
        const mixed = (turn(x, 7) ^ turn(x, 18) ^ (x >>> 3)) + (turn(y, 17) ^ turn(y, 19) ^ (y >>> 10));
        w[i] = i < 16 ? view.getInt32(start + 4 * i) : (w[i - 16] + w[i - 7] + mixed) | 0;
        const first = h + (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) + ((e & f) ^ (~e & g)) + fraction(Math.cbrt(PRIMES[i])) + w[i];
        const second = (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        [a, b, c, d, e, f, g, h] = [(first + second) | 0, a, b, c, (d + first) | 0, e, f, g];
      }
      state = [a, b, c, d, e, f, g, h].map((word, at) => (word + state[at]) | 0);
    }
    return state.flatMap((word) => [24, 16, 8, 0].map((by) => (word >>> by) & 255));
  }

  addEventListener("pagehide", () => {
    withStorage((storage) => storage.setItem(STORED, instance));
    line?.close();
    line = null;
  });
  addEventListener("pageshow", ({ persisted }) => persisted && dial());
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", dial);
  else dial();
})();
