"""What the record keeps of a reply.

Only fields that are named here are kept. Others may be the clipboard, a variable or a body.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from sim_mcp.base.actions import APP_EXITED, CRASH, Action, Event
from sim_mcp.base.errors import Failure

Fields = Mapping[str, Any]

MAX_FINDINGS = 40

_RESULTS = frozenset(
    {"changed", "found", "waited_ms", "steps_done", "next_step", "status", "state", "orientation"}
    | {"bundle_id", "pid", "already_installed", "app", "path", "duration_sec", "count", "matched"}
    | {"scheme", "build_sec", "log", "report", "passed", "failed", "flaky", "skipped", "not_run"}
    | {"test_sec", "simulators", "rules", "scrolled"}
)
_BUILD_FACTS = ("bundle_id", "version", "scheme", "worktree", "commit", "path", "hash")


def note(action: Action, fields: Fields) -> None:
    """Add what a reply's fields say to an action."""
    if fields.get("ok") is False:
        action.error, action.message = fields.get("code"), fields.get("error")
    if (outcome := fields.get("outcome")) and (action.error or outcome != "done"):
        action.outcome = outcome
    for name in _RESULTS.intersection(fields):
        if isinstance(value := fields[name], str | int | float):
            action.result[name] = value
    action.result = dict(sorted(action.result.items()))
    if isinstance(build := fields.get("build"), dict):
        note_build(action, {**fields, **build})
    elif "version" in fields and "bundle_id" in fields:
        note_build(action, fields)
    news = [event for event in findings(fields) if event not in action.findings]
    action.findings += news[: max(MAX_FINDINGS - len(action.findings), 1)]


def note_result(action: Action, result: object) -> None:
    """Like `note`, for whatever work returns: fields, a reply that has them, or neither."""
    if isinstance(fields := getattr(result, "fields", result), dict):
        note(action, fields)


def note_failure(action: Action, failure: Failure) -> None:
    note(action, failure.fields)


def note_build(action: Action, facts: Fields) -> None:
    action.build = {name: str(facts[name]) for name in _BUILD_FACTS if facts.get(name)}


def findings(fields: Fields) -> Iterator[Event]:
    # The debugger's own tools tell of a stop at the top of their replies.
    if "reason" in fields:
        yield from _stop(fields)
    for name, describe in _FINDINGS.items():
        for value in (*fields.get(f"earlier_{name}", ()), fields.get(name)):
            if value:
                yield from describe(value)


def _line(*words: object, between: str = " ") -> str:
    return between.join(" ".join(str(word).split()) for word in words if word)


def _crash(told: object) -> Iterator[Event]:
    crash: Fields = told if isinstance(told, dict) else {"reason": told}
    cause = _line(crash.get("exception"), crash.get("reason"), between=": ")
    lines = [*crash.get("frames", ()), *crash.get("last_errors", ()), crash.get("note")]
    detail = "\n".join(filter(None, lines)) or None
    yield Event(CRASH, _line(crash.get("app"), "crashed.", cause), detail)


def _exit(ending: Fields) -> Iterator[Event]:
    yield Event(APP_EXITED, _line(ending.get("app"), "ended.", ending.get("last_words")))


def _alert(told: object) -> Iterator[Event]:
    alert = msgspec.to_builtins(told)
    buttons = alert.get("buttons") and f"[{'] ['.join(alert['buttons'])}]"
    yield Event("alert", _line(alert.get("title"), alert.get("message"), buttons))


def _requests(rows: list[Fields]) -> Iterator[Event]:
    for row in rows:
        words = (row.get(name) for name in ("method", "url", "status", "error"))
        yield Event("failed_request", _line(*words))


def _stop(debugger: Fields) -> Iterator[Event]:
    # Its locals are left out, as one may be a password.
    if isinstance(debugger, dict) and debugger.get("state") == "stopped":
        place = debugger.get("at") and f"at {debugger['at']}"
        text = _line("Stopped:", debugger.get("reason"), place)
        yield Event("breakpoint", text, debugger.get("description"))


def _lines(kind: str) -> Callable[[Any], Iterator[Event]]:
    def describe(value: Any) -> Iterator[Event]:
        # A build's `warnings` is their number.
        lines = value if isinstance(value, list | tuple) else [value]
        return (Event(kind, _line(line)) for line in lines if isinstance(line, str))

    return describe


_FINDINGS: dict[str, Callable[[Any], Iterator[Event]]] = {
    CRASH: _crash,
    APP_EXITED: _exit,
    "debugger": _stop,
    "alert": _alert,
    "failed_requests": _requests,
    "log_errors": _lines("log_error"),
    **dict.fromkeys(("mismatch", "unconfirmed", "warning", "warnings"), _lines("warning")),
}
