"""Keeping secrets out of the record."""

import json
import re
import shlex
from collections.abc import Iterable
from itertools import pairwise
from typing import Any
from urllib.parse import quote, quote_plus

import msgspec

from sim_mcp.base.actions import CRASH, Action, Event
from sim_mcp.base.masking import MASK, mask_header, mask_text
from sim_mcp.base.secret_names import SECRET_PARAMETERS, Secrecy, secrecy_of

SHORTEST = 4
"""Masking a shorter text wherever it occurs would only point it out."""
SHORTEST_SETTING = 8
"""A shorter value under a credential's name is mostly a switch, as in `SKIP_AUTH=true`."""
LONGEST = 200
"""A longer one is known by its start, as replies cut what they quote."""
MOST_KEPT = 200
LINE_CHARS = 500
TEXT_CHARS = 2000
ARGUMENT_BYTES = 65_536

FORGOTTEN = "Not kept: it may hold a secret from before the daemon restarted."

# Lease and ticket ids, stream keys, and the daemon's token.
_KEYS = re.compile(r"(\blease_|\bticket_|/stream/)[0-9a-f]{24,}|\b[0-9a-f]{48}\b")
_QUOTED = re.compile(r'(#?)"(?:[^"\\\n]|\\.)*"?')
_OPTION = re.compile(r"--[a-z-]+")
_PLAIN = re.compile(r"|[A-Za-z_-]{1,16}|[0-9.]{1,4}|\([A-Za-z_-]{2,10}\)")


class Secrets:
    """The secrets that one lease has typed or passed to an app. They are held in memory alone."""

    def __init__(self) -> None:
        self._texts: dict[str, None] = {}
        self.are_forgotten = False
        """Whether an earlier daemon knew some. Then any of the app's words may be one."""

    def __bool__(self) -> bool:
        return bool(self._texts)

    def add(self, text: str) -> None:
        self._texts |= dict.fromkeys(_spellings([text]))
        while len(self._texts) > MOST_KEPT:
            del self._texts[next(iter(self._texts))]

    def add_named(self, settings: Iterable[tuple[str, str]]) -> None:
        """Add the value of each variable or parameter that is named as a credential."""
        for name, value in settings:
            is_named_so = (
                name.lower() in SECRET_PARAMETERS or secrecy_of(name[-100:]) is Secrecy.ALL
            )
            if is_named_so and len(value) >= SHORTEST_SETTING:
                self.add(value)

    def occur_in(self, texts: Iterable[str]) -> bool:
        return bool(self._texts) and any(s in text for text in texts for s in self._texts)

    def hide(self, text: str) -> str:
        return _without(text, sorted(self._texts, key=len, reverse=True))

    def mask(self, action: Action) -> None:
        """Take secrets out of an action, and then cut its texts to their limits."""
        secrets = sorted({*self._texts, *_spellings(action.private)}, key=len, reverse=True)

        def hide(text: str, limit: int = LINE_CHARS) -> str:
            text = text[: limit + 4 * LONGEST].encode(errors="replace").decode()
            text = _without_keys(_without(text, secrets))
            text = _without_quotations(text) if self.are_forgotten else text
            return text if len(text) <= limit else f"{text[: limit - 1]}…"

        def hide_all(text: str, limit: int) -> str:
            return mask_text(hide(text, limit))

        action.private, action.after_secret = [], bool(self)
        if self.are_forgotten:
            action.findings = list(dict.fromkeys(map(_without_words, action.findings)))
            if action.element:
                action.element.pop("label", None)
        action.summary = hide(action.summary)
        action.target = action.target and hide(action.target)
        action.message = action.message and hide_all(action.message, TEXT_CHARS)
        action.changes = action.changes and hide(action.changes, TEXT_CHARS)
        action.steps = [self._mask_step(_without_keys(step)) for step in action.steps]
        action.result = {k: hide(v) if isinstance(v, str) else v for k, v in action.result.items()}
        action.findings = [
            Event(e.kind, hide_all(e.text, LINE_CHARS), e.detail and hide_all(e.detail, TEXT_CHARS))
            for e in action.findings
        ]
        if action.element and "label" in action.element:
            action.element["label"] = hide(action.element["label"])
        if action.arguments:
            action.arguments = self._mask_within(action.arguments)

    def _mask_step(self, step: str) -> str:
        """Mask the words that hold a secret, except the step's own, even if that is "secret"."""
        # Only an apostrophe is spelt differently in a step.
        if not self.occur_in([step.replace("'\"'\"'", "'")]):
            return step
        verb, *words = shlex.split(step)
        masked = [
            MASK if self.occur_in([word]) and not _is_syntax(earlier, word) else word
            for earlier, word in pairwise([verb, *words])
        ]
        return step if masked == words else shlex.join([verb, *masked])

    def _mask_within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._mask_within(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._mask_within(each) for each in value]
        if isinstance(value, str):
            return MASK if value in self._texts else _without_keys(value)
        return value


def _without_keys(text: str) -> str:
    return _KEYS.sub(rf"\1{MASK}", text)


def _without_quotations(text: str) -> str:
    """Listings and errors quote every label and value. An identifier follows a `#`."""
    return _QUOTED.sub(lambda found: found[0] if found[1] else f'"{MASK}"', text)


def _without_words(event: Event) -> Event:
    # A crash's reason follows the app and the exception.
    lead = f"{event.text.partition(': ')[0]} " if event.kind == CRASH else ""
    return Event(event.kind, lead + FORGOTTEN)


def _without(text: str, secrets: Iterable[str]) -> str:
    for secret in (each for each in secrets if each in text):
        # An identifier is the app's own, even where the password is "password".
        text = re.sub(rf"(?<!#)(?<!--id ){re.escape(secret)}", MASK, text)
    return text


def _is_syntax(earlier: str, word: str) -> bool:
    return earlier in ("--id", "--method") or (earlier != "--" and bool(_OPTION.fullmatch(word)))


def _spellings(texts: Iterable[str]) -> Iterable[str]:
    """Each line or field of each text, as it is and as a listing or a URL would quote it."""
    for text in texts:
        for piece in re.split(r"[\t\r\n]+", text[:10_000])[:20]:
            piece = piece.strip()[:LONGEST].encode(errors="replace").decode()
            if len(piece) >= SHORTEST:
                yield from (piece, json.dumps(piece, ensure_ascii=False)[1:-1])
                yield from (quote(piece, safe=""), quote_plus(piece))


def plain_or_mask(name: str, value: str) -> str:
    """A variable's or a parameter's value, only if it is a short word or a small number."""
    is_plain = _PLAIN.fullmatch(value) and name.lower() not in SECRET_PARAMETERS
    return mask_header(name, value) if is_plain else MASK


def masked_arguments(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """Arguments as `Action.arguments` holds them, without what is absent or named as a secret."""
    given = {name: value for name, value in arguments.items() if value not in (None, (), [], {})}
    try:
        encoded = msgspec.json.encode(given)
        if len(encoded) > ARGUMENT_BYTES:
            return None
        return msgspec.json.decode(mask_text(encoded.decode()), type=dict[str, Any])
    except (msgspec.MsgspecError, UnicodeError, RecursionError, OverflowError):
        return None
