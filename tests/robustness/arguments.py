"""Arguments for any tool, drawn from the schema of its declaration.

A drawn value must never choose a host, a process, a program, an expression or a file outside the
test's folder. So text and numbers are free only under the names listed here as inert. A field of
any other name is left out or gets a value of the wrong type, until somebody lists it.
"""

from functools import cache

import msgspec

from sim_mcp.virtual import SAMPLE_BUNDLE_ID

INERT_TEXT = {
    *("session_id", "client", "task", "request_id", "ticket_id", "lease_id", "udid", "device"),
    *("osVersion", "platform", "slim_except", "except", "requires", "bundle_id", "app_name"),
    *("text", "role", "within", "until", "to", "ref", "id", "label", "selector", "value", "keys"),
    *("element_type", "attribute", "parameter", "action", "button", "steps", "args", "env"),
    *("text_size", "location", "status_bar", "permissions", "payload", "process", "predicate"),
    *("last", "container", "webcam", "url_regex", "method", "pcs", "arch", "load_addr", "name"),
    *("scheme", "configuration", "only", "skip", "test_plan"),
}
INERT_NUMBERS = {
    *("x", "y", "start_x", "start_y", "end_x", "end_y", "to_x", "to_y", "distance", "scale"),
    *("max_chars", "limit", "depth", "offset", "index", "count", "min_count", "ttl_ms", "id"),
    *("line", "thread", "frame", "ref", "start", "delete", "status"),
}
SECONDS = {
    *("wait_sec", "wait_timeout", "timeout", "timeout_sec", "duration", "duration_sec", "hold"),
}
PATHS = {
    *("path", "app_path", "output_dir", "file", "media", "origin_ca", "report", "binary", "dsym"),
}

ODD_TEXT = [
    *("", " ", "\0", "a\0b", "\n", "a\r\nb", "-", "--help", "-1", "0", "007", "1e999", "nan", "²"),
    *("'", '"', "\\", "{", "{0}", "%s", "(", "[", "*", "#", "=", ",", ",,", "a,b", ".", "null"),
    *("İß", "안녕 é😀", "\u202e", "\ufeffa", "٣", "9" * 5000, "a" * 199, "a" * 300, "é" * 9000),
]
ODD_NUMBERS = [0, -1, 1, 2, 3, 200, 0.5, 1e-320, 2**31, 2**63, 2**64, -(2**63), 10**30, 1e308]
WRONG_TYPES = [None, True, [], {}, [[]], [None], {"": None}]

_SELECTORS = ["#email", "#login", "button", '"Sign in"', "e1", "e999", "tab[1/2]", "predicate:a"]
LIKELY = {
    "bundle_id": [SAMPLE_BUNDLE_ID, SAMPLE_BUNDLE_ID, "com.example.Absent"],
    **dict.fromkeys(("selector", "within", "until", "to"), _SELECTORS),
    "id": ["email", "password", "login"],
    "ref": ["e1", "e3"],
    "label": ["Sign in"],
    "keys": ["return", "cmd+a", "40", "cmd+", "+"],
    "steps": ["tap --id email", "type é", "key 40", "sleep 0", "assert --id no", "tap -x 1", "#"],
    "requires": ["push"],
    "location": ["1,2", "91,181", "nan,nan", "none"],
    "text_size": ["large"],
    "last": ["1m", "0s", "99999999999999999999d"],
    "container": ["app", "data"],
    "url_regex": ["a", "a{99999999999999999999}", "(?P<a>", "(?i)a(?i)"],
    "method": ["GET"],
    "pcs": ["0x1000", "0x" + "f" * 40],
    "load_addr": ["0x1000"],
}
KEYS = {
    "status_bar": ["time", "batteryLevel", "wifiBars"],
    "permissions": ["photos", "all"],
    "payload": ["aps"],
}
# Only these, whatever the schema allows. Other kinds of lease would dial or start something.
FIXED = {"kind": ["simulator"], "attach": ["Sample"], "template": ["Time Profiler"]}
FIXED_FOR_THE_DEBUGGER = {
    **{name: ["1", "no_such_name"] for name in ("expr", "condition", "value", "target")},
    "hit_condition": ["2", ">1", "no"],
    "function": ["main", "no_such_name"],
    "exception": ["objc", "swift", "no"],
    "args": ["-a"],
}


@cache
def _schema(kind):
    [root], definitions = msgspec.json.schema_components([kind], ref_template="{name}")
    return root, definitions


class Generator:
    """`known` gives further fixed values by name, such as the URL of the test's own server."""

    def __init__(self, random, folder, **known):
        self._random = random
        self._known = known
        self._paths = _make_paths(folder)

    def arguments(self, tool, **usual):
        """Half of them hold no oddity, and the rest few, so that most get past the decoder."""
        root, self._definitions = _schema(tool.arguments)
        debugs = tool.toolset == "debug"
        self._fixed = FIXED | self._known | (FIXED_FOR_THE_DEBUGGER if debugs else {})
        self._usual = usual
        self._oddness = self._random.choice([0, 0.3])
        return self._draw("", root)

    def _chance(self, share):
        return self._random.random() < share

    def _draw(self, name, node):
        choice = self._random.choice
        if "$ref" in node:
            return self._draw(name, self._definitions[node["$ref"]])
        if "anyOf" in node:
            return self._draw(name, choice([n for n in node["anyOf"] if n.get("type") != "null"]))
        if name and self._chance(self._oddness / 3):
            return choice(WRONG_TYPES)
        if "properties" in node:
            return self._fields(node)
        if node.get("type") == "array":
            size = choice([1, 1, 2, 0, 60] if self._oddness else [1, 2])
            return [self._draw(name, node.get("items", {})) for _ in range(size)]
        if name in self._fixed:
            return choice(self._fixed[name])
        if name == "rules":
            return self._rule()
        if "enum" in node:
            return choice(node["enum"])
        match node.get("type"):
            case "boolean":
                return self._chance(0.5)
            case "integer" | "number":
                return self._number(name, node)
            case "object" if name in INERT_TEXT:
                key = choice(KEYS.get(name, ["a"]) if self._chance(0.7) else ODD_TEXT)
                return {key: choice(["grant", "1", *ODD_TEXT, *ODD_NUMBERS[:4], {"alert": "a"}])}
        return self._text(name)

    def _fields(self, node):
        required, share = node.get("required", ()), self._random.choice([1, 2, 4])
        optional = max(len(node["properties"]) - len(required), 2)
        fields = {}
        for name, field in node["properties"].items():
            if name in self._usual and not self._chance(self._oddness / 5):
                fields[name] = self._usual[name]
            # Left to their defaults, these would wait for long.
            elif name in required or name in SECONDS or self._chance(share / optional):
                fields[name] = self._draw(name, field)
        return fields

    def _number(self, name, node):
        choice, low = self._random.choice, node.get("minimum", 1)
        if name in SECONDS:
            odd = [-1, 1e308, "nan", "0", 1e-320]
            return choice(odd if self._chance(self._oddness) else [node.get("minimum", 0.01)])
        if name not in INERT_NUMBERS:
            return choice(WRONG_TYPES)
        if self._chance(self._oddness):
            return choice([*ODD_NUMBERS, low - 1, str(low), "abc"])
        high = node.get("maximum", choice([2**31, 2**63, 2**64]))
        return choice([low, high, min(low + 1, high), min(low + 200, high)])

    def _text(self, name):
        choice = self._random.choice
        if name in PATHS:
            return choice(self._paths)
        if name not in INERT_TEXT:
            return choice(WRONG_TYPES)
        return choice(LIKELY[name] if name in LIKELY and self._chance(0.6) else ODD_TEXT)

    def _rule(self):
        """The schema says only that a proxy's rule is an object."""
        choice, text = self._random.choice, self._random.choice(ODD_TEXT)
        actions = [
            {"status": choice([200, *ODD_NUMBERS]), "body": choice([text, *WRONG_TYPES])},
            {"headers": {choice(["a", text]): choice(ODD_TEXT)}},
            {"delay_ms": choice(ODD_NUMBERS)},
            {"map_local": choice(self._paths)},
            {"map_remote": choice(self._known["url"])},
            {"request": {"method": text, "url": choice(self._known["url"])}},
        ]
        return {"match": {"url_regex": self._text("url_regex")}, "action": choice(actions)}


def _make_paths(folder):
    """All are inside `folder`, given that it is the working folder and holds HOME. None can run."""
    for name in ("folder", "Empty.app", "Bad.app", "Empty.dSYM"):
        (folder / name).mkdir(exist_ok=True)
    junk = ("junk", "junk.png", "junk.ips", "junk.ipa", "junk.zip", "Bad.app/Info.plist")
    for name in junk:
        (folder / name).write_bytes(b"\xff\x00junk")
    (folder / "empty").touch()
    if not (folder / "loop").is_symlink():
        (folder / "loop").symlink_to("loop")
    names = [*junk, "folder", "Empty.app", "Bad.app", "Empty.dSYM", "empty", "loop", "absent"]
    names += ["junk/below", "a\0b", "a\nb", "-é 😀", "a" * 300, "a/" * 3000]
    return [*(f"{folder}/{name}" for name in names), "", "relative", "~/absent", "a" * 300]
