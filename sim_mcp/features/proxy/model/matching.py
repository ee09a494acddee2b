"""A rule with its patterns compiled. mitmdump imports this too, so it needs only the stdlib."""

import re
from typing import Any

Json = dict[str, Any]

CAPTURE = re.compile(r"\\[1-9]\d?|\\g<\w+>")


class BadPattern(Exception):
    """A pattern, or a URL that refers to its groups, cannot be used."""

    def __init__(self, problem: str, field: str = "", index: int = 0) -> None:
        super().__init__(problem)
        self.field = field
        self.index = index


def compiled(pattern: str, field: str = "", index: int = 0) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadPattern(f"not a Python regular expression ({error})", field, index) from None


class CompiledRule:
    def __init__(self, index: int, rule: Json) -> None:
        match = rule.get("match", {})
        self.index = index
        self.action: Json = rule["action"]
        self.times: int | None = rule.get("times")
        self.counter: str = rule.get("counter", "")
        self.method: str = match.get("method", "").upper()
        self.url = compiled(match.get("url_regex", ""), "match.url_regex", index)
        body = match.get("body_regex")
        self.body = compiled(body, "match.body_regex", index) if body else None
        self._target: str = self.action.get("map_remote") or self.request.get("url", "")
        if problem := self._target and self._target_problem():
            field = "action.map_remote" if "map_remote" in self.action else "action.request.url"
            raise BadPattern(problem, field, index)

    @property
    def request(self) -> Json:
        change: Json = self.action.get("request", {})
        return change

    @property
    def answers_alone(self) -> bool:
        """Whether it has the whole answer, and does not say what to send to the server."""
        action = self.action
        has_answer = "body" in action or action.get("status", 0) >= 400
        return "map_local" in action or (has_answer and not {"request", "map_remote"} & {*action})

    @property
    def changes_answer(self) -> bool:
        return self.action.keys() != {"delay_ms"}

    def _target_problem(self) -> str | None:
        groups = {*self.url.groupindex, *map(str, range(self.url.groups + 1))}
        for capture in CAPTURE.findall(self._target):
            if _group_of(capture) not in groups:
                return f"url_regex has no group for {capture}"
        if self.url.groups and "$1" in self._target:
            return r"write a group as \1, not $1. A dollar sign itself is %24"
        return None

    def destination(self, found: re.Match[str]) -> str | None:
        """Where to send the request whose URL was matched, if not there."""

        def capture(reference: re.Match[str]) -> str:
            group = _group_of(reference[0])
            return found[int(group) if group.isdecimal() else group] or ""

        if not self._target:
            return None
        origin = "/".join(found.string.split("/", 3)[:3]) if self._target.startswith("/") else ""
        if not CAPTURE.search(self._target):
            return origin + self._target
        path, _, query = self._target.partition("?")
        # The query comes along once, whether or not a group took it in.
        carried = "" if CAPTURE.search(query) else found.string.partition("?")[2]
        query = "&".join(filter(None, (carried, CAPTURE.sub(capture, query))))
        path = CAPTURE.sub(lambda each: capture(each).partition("?")[0], path)
        return f"{origin}{path}?{query}" if query else origin + path


def _group_of(capture: str) -> str:
    return capture[3:-1] if capture.endswith(">") else capture[1:]
