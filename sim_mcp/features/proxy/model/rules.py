"""The rules that a proxy applies. The first whose `match` fits a request decides its fate."""

import re
import secrets
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from sim_mcp.base.errors import Failure, suggestion
from sim_mcp.features.proxy.model.matching import CAPTURE, BadPattern, CompiledRule

MAX_RULES = 50
MAX_RULE_BYTES = 2**20
"""For all of a lease's rules together, which are part of every write of the state file."""

Scope = Literal["app", "host"]
Pattern = Annotated[str, Meta(max_length=1000)]
Headers = dict[str, str | int]

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_ADVICE = {
    "action.fail": 'give "offline" or "timeout"',
    "action.times": "put it beside `action`",
    "match.times": "put it beside `match`",
}


class _Part(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Match(_Part, frozen=True):
    url_regex: Pattern | None = None
    method: str | None = None
    body_regex: Pattern | None = None


class Rewrite(_Part, frozen=True):
    method: str | None = None
    url: str | None = None
    headers: Headers | None = None
    body: Any = None
    """Text, or a value to send as JSON."""


class RuleAction(_Part, frozen=True):
    status: Annotated[int, Meta(ge=100, le=599)] | None = None
    headers: Headers | None = None
    body: Any = None
    delay_ms: Annotated[int, Meta(ge=0, le=60_000)] | None = None
    request: Rewrite | None = None
    map_local: str | None = None
    map_remote: str | None = None
    fail: Literal["offline", "timeout"] | None = None


class _GivenRule(_Part, frozen=True):
    action: RuleAction
    match: Match | None = None
    times: Annotated[int, Meta(ge=1, le=10**6)] | None = None


class Rule(_GivenRule, frozen=True):
    counter: str = ""
    """The name under which its uses are counted, if it has `times`. Its index may change."""


_NO_OUTCOME = RuleAction()


class Setup(Struct, frozen=True):
    """The rules and options that a proxy needs in order to come back as it was."""

    scope: Scope = "app"
    rules: tuple[Rule, ...] = ()
    intercepting: bool = False
    """If not, it tunnels, for the sake of apps that still point at it."""
    origin_ca: str | None = None
    """Certificates, as PEM, to trust in origins besides the public ones."""
    generation: int = 0
    """Counts changes of the rules. Each flow carries the one that it began under."""


def parse_rules(raw: Sequence[Any]) -> tuple[Rule, ...]:
    """Parse rules, or raise with the index and field at fault. Patterns are not compiled."""
    check_size(raw)
    return tuple(_parse_rule(index, rule) for index, rule in enumerate(raw))


def check_size(rules: Sequence[Any]) -> None:
    if len(rules) > MAX_RULES:
        problem = f"That makes {len(rules)} rules, and the limit is {MAX_RULES}. Drop some."
    elif len(msgspec.json.encode(rules)) > MAX_RULE_BYTES:
        problem = "The rules exceed 1 MiB. Put large bodies in files, and use map_local."
    else:
        return
    raise Failure("invalid_argument", problem, outcome="refused")


def put_first(rules: Sequence[Rule], new: Rule) -> tuple[Rule, ...]:
    """Lead with a mapping, in place of an earlier one of its kind for the same requests."""

    def identity(rule: Rule) -> object:
        return rule.match, bool(rule.action.map_local), bool(rule.action.map_remote)

    merged = (new, *(rule for rule in rules if identity(rule) != identity(new)))
    check_size(merged)
    return merged


def bad_rule(index: int, field: str, problem: str) -> Failure:
    place = f"rules[{index}].{field}".removesuffix(".")
    message = f"`{place}` is not valid: {problem.rstrip('.')}"
    message += " Nothing was changed." if message.endswith("?") else ". Nothing was changed."
    return Failure("invalid_rule", message, index=index, field=field, outcome="refused")


def check_patterns(rules: Sequence[Rule]) -> None:
    """Compile the patterns, which is safe in the daemon, unlike matching them."""
    for index, rule in enumerate(rules):
        try:
            CompiledRule(index, msgspec.to_builtins(rule))
        except BadPattern as bad:
            raise bad_rule(index, bad.field, str(bad)) from bad


def _url_problem(url: str) -> str | None:
    try:
        parts = urlsplit(CAPTURE.sub("1", f"http://host{url}" if url.startswith("/") else url))
        absolute = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        absolute = False
    if absolute and re.fullmatch(r"[!-~]+", url):
        return None
    return "give an http:// or https:// URL or a /path, with spaces and non-ASCII percent-encoded"


def _parse_rule(index: int, raw: Any) -> Rule:
    try:
        rule = msgspec.convert(raw, _GivenRule, strict=False)
    except msgspec.ValidationError as error:
        raise bad_rule(index, *_explain(str(error))) from error
    for field, problem in _problems(rule):
        if problem:
            raise bad_rule(index, field, problem)
    return Rule(rule.action, rule.match, rule.times, secrets.token_hex(6) if rule.times else "")


def _problems(rule: _GivenRule) -> Iterator[tuple[str, str | None]]:
    action, request = rule.action, rule.action.request
    if action == _NO_OUTCOME:
        yield "action", f"give at least one of {', '.join(RuleAction.__struct_fields__)}"
    if rule.match and rule.match.method is not None:
        yield "match.method", _method_problem(rule.match.method)
    if action.headers:
        yield "action.headers", _header_problem(action.headers)
    if action.map_remote is not None:
        yield "action.map_remote", _url_problem(action.map_remote)
    if action.map_local is not None and (action.map_remote or action.body is not None):
        yield "action.map_local", "it cannot be combined with map_remote or body"
    if action.fail and action != RuleAction(fail=action.fail, delay_ms=action.delay_ms):
        yield "action.fail", "it gives no answer, so it can be combined only with delay_ms"
    if not request:
        return
    if request.method is not None:
        yield "action.request.method", _method_problem(request.method)
    yield "action.request.headers", _header_problem(request.headers or {})
    if request.url is not None:
        clash = action.map_remote and "it cannot be combined with map_remote"
        yield "action.request.url", clash or _url_problem(request.url)


def _method_problem(method: str) -> str | None:
    return None if _TOKEN.fullmatch(method) else "give one word, such as GET"


def _header_problem(headers: Headers) -> str | None:
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name):
            return f"{name[:100]!r} is not a header name"
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", str(value)):
            return f"the value of {name[:100]} holds a line break or a control character"
    return None


def _explain(error: str) -> tuple[str, str]:
    problem, _, place = error.partition(" - at `$.")
    place = place.removesuffix("`").removesuffix("[...]")
    if found := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", problem):
        parts: dict[str, type[Struct]] = {"": _GivenRule, "match": Match, "action": RuleAction}
        known = parts.get(place, Rewrite).__struct_fields__
        unknown = f"no such field. The fields are {', '.join(known)}.{suggestion(found[2], known)}"
        problem = unknown if found[1] == "contains unknown" else "it is required"
        place = f"{place}.{found[2][:100]}".removeprefix(".")
    return place, _ADVICE.get(place) or problem[:300].replace(" | null", "")
