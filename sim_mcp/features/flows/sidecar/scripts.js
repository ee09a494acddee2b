// What a flow's scripts find around them. This file's value is the function that evaluates one.
// It is not strict, as strict code has no `with`.
((enclose) => {
  const MAX_LOG_LINES = 100;
  const MAX_LINE = 1000;
  const MAX_SAVED = 2 ** 20;

  const { parse, stringify } = JSON;
  const { ask } = globalThis;
  const words = parse(globalThis.words);
  delete globalThis.ask;
  delete globalThis.words;

  Error.stackTraceLimit = 50;

  let variables = {};
  let log = [];

  function show(value) {
    try {
      const isData = typeof value === "object" && value?.toString === Object.prototype.toString;
      return (isData ? stringify(value) : String(value)).toWellFormed();
    } catch {
      return "[object]";
    }
  }

  function print(...values) {
    log.push(values.map(show).join(" ").slice(0, MAX_LINE).toWellFormed());
    if (log.length > MAX_LOG_LINES) log.shift();
  }

  function send(method, url, options) {
    const { headers, body, multipartForm: form } = options ?? {};
    const texts = (object) => Object.entries(object).map((pair) => pair.map(show));
    if (form && Object.values(form).some((part) => part?.filePath)) {
      throw new Error("a script cannot read files, so multipartForm takes no filePath");
    }
    const request = { type: "Request", method: show(method), url: show(url) };
    request.headers = texts(headers ?? {});
    if (form) request.form = texts(form);
    else if (body != null) request.body = show(body);
    const answer = parse(ask(stringify(request)));
    if (answer.error) throw new Error(answer.error);
    return answer;
  }

  const between = (low, high) => +low + Math.floor(Math.random() * (high - low));
  const pick = (choices) => choices[between(0, choices.length)];
  const word = (kind) => () => pick(words[kind].split(" "));
  const several = (count, make) => Array.from({ length: count }, make);
  const from = (characters, count) => several(count, () => pick(characters)).join("");
  const digits = (count) => from("0123456789", count);
  const letters = (count = 8) => from("abcdefghijklmnopqrstuvwxyz", count);
  const numerify = (text) => text.replaceAll("#", () => digits(1));
  const letterify = (text) => text.replaceAll("?", () => letters(1));
  const fullName = () => `${word("first")()} ${word("last")()}`;
  const username = () => `${word("first")().toLowerCase()}.${letters()}`;
  const emailAddress = () => `${username()}@example.com`;
  const phoneNumber = () => numerify("202-555-01##");
  const hex = (count) => from("0123456789abcdef", count);

  // Maestro's faker is a Java library with hundreds of providers. These are the common ones.
  const providers = {
    name: { firstName: word("first"), lastName: word("last"), fullName, name: fullName, username },
    internet: {
      emailAddress,
      safeEmailAddress: emailAddress,
      username,
      password: (length = 12) => `A1${letters(length - 2)}`,
      uuid: () => `${hex(8)}-${hex(4)}-4${hex(3)}-a${hex(3)}-${hex(12)}`,
    },
    address: {
      city: word("city"),
      cityName: word("city"),
      country: word("country"),
      zipCode: () => digits(5),
      streetAddress: () => `${between(1, 1000)} ${word("last")()} Street`,
    },
    phoneNumber: { phoneNumber, cellPhone: phoneNumber },
    color: { name: word("color") },
    number: {
      numberBetween: between,
      digits,
      digit: () => digits(1),
      randomDigit: () => between(0, 10),
      randomNumber: (count = 8) => between(10 ** (count - 1), 10 ** count),
    },
    lorem: {
      word: word("word"),
      sentence: (count = 6) => `${several(count, word("word")).join(" ")}.`,
    },
    text: { text: letters },
  };

  function only(name, members) {
    return new Proxy(members, {
      get(_, key) {
        if (key in members || typeof key === "symbol" || key === "toJSON") return members[key];
        throw new Error(`sim-mcp lacks ${name}.${key}; it has ${Object.keys(members).join(", ")}`);
      },
    });
  }

  const faker = only("faker", {
    ...Object.fromEntries(
      Object.entries(providers).map(([name, all]) => [name, () => only(`faker.${name}()`, all)]),
    ),
    numerify,
    letterify,
    bothify: (text) => letterify(numerify(text)),
    expression: (text) =>
      text.replace(/#\{([\w.]+)([^}]*)\}/g, (_, path, rest) => {
        const [first, method] = path.split(".");
        const provider = faker[first[0].toLowerCase() + first.slice(1)];
        const given = [...rest.matchAll(/'([^']*)'/g)].map((found) => found[1]);
        if (!method) return provider(...given);
        return provider()[method.replace(/_(.)/g, (_, letter) => letter.toUpperCase())](...given);
      }),
  });

  const maestro = { platform: "ios" };
  const provided = {
    output: {},
    maestro,
    faker,
    json: (text) => parse(text),
    relativePoint: (x, y) => `${Math.ceil(x * 100)}%,${Math.ceil(y * 100)}%`,
    console: { log: print, info: print, warn: print, error: print, debug: print },
    http: {
      get: (url, options) => send("GET", url, options),
      post: (url, options) => send("POST", url, options),
      put: (url, options) => send("PUT", url, options),
      delete: (url, options) => send("DELETE", url, options),
      request: (url, options) => send(options?.method ?? "GET", url, options),
    },
  };
  Object.assign(globalThis, provided);

  // A name that nothing defines is undefined, and no error: hence `${NAME || "default"}`.
  const global = globalThis;
  const scope = new Proxy(Object.create(null), {
    has: (_, name) => !(name in global) || (name in variables && !(name in provided)),
    get: (_, name) => variables[name],
    set: (_, name, value) => Reflect.set(variables, name, value),
  });
  const run = enclose(scope);

  function savedOutput() {
    const members = [];
    let room = MAX_SAVED;
    for (const name of Object.keys(global.output ?? {})) {
      let left = room;
      const measure = (key, value) => {
        left -= key.length + (typeof value === "string" ? value.length : 0) + 8;
        if (left < 0) throw new RangeError();
        return value;
      };
      try {
        members.push(stringify({ [name]: global.output[name] }, measure).slice(1, -1));
        room = left;
      } catch {
        // It is too large, or holds itself.
      }
    }
    return `{${members.filter(Boolean).join()}}`;
  }

  return (line) => {
    const request = parse(line);
    if (request.output) Object.assign(provided.output, parse(request.output));
    variables = Object.assign(Object.create(null), request.variables);
    maestro.copiedText = request.copied_text;
    let result;
    try {
      const value = run(request.code);
      result = { type: "Value", text: request.is_wanted ? show(value) : "" };
      if (!request.is_wanted) result.output = savedOutput();
    } catch (error) {
      // Every frame has the same file name, so only the outermost is known to be the script's.
      const stack = error?.stack ?? "";
      const place = /at <eval> \(<input>:(\d+)/.exec(stack) ?? /^ *at <input>:(\d+)/.exec(stack);
      const message = show(error).slice(0, MAX_LINE).toWellFormed();
      result = { type: "Thrown", message, line: place ? +place[1] : null };
    }
    [result.log, log] = [log, []];
    return stringify(result);
  };
})(function () {
  // This stands outside the rest, whose names a script must not see.
  with (arguments[0]) {
    return function () {
      "use strict";
      return eval(arguments[0]);
    };
  }
});
