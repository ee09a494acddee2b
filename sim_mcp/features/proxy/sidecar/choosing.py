"""Which rule a request gets. Callers' patterns run only here, and only for a limited time."""

import re
import signal
import socket
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ipaddress import ip_address

from sim_mcp.features.proxy.model.matching import BadPattern, CompiledRule, Json, compiled
from sim_mcp.features.proxy.sidecar.exchange import Exchange, emit

REGEX_CPU_SECONDS = 0.5


@contextmanager
def _time_limit() -> Iterator[None]:
    # Only a signal can stop a search. The timer counts CPU time, so load cannot set it off.

    def expire(*_: object) -> None:
        raise BadPattern("backtracks too much: remove nested repeats such as (a+)+")

    signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, REGEX_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def search(pattern: str, urls: Sequence[str]) -> list[int]:
    matches = compiled(pattern).search
    with _time_limit():
        return [index for index, url in enumerate(urls) if matches(url)]


def is_this_mac(host: str) -> bool:
    """Whether it is loopback, or one of the Mac's own addresses, which Expo gives its server."""
    with suppress(ValueError, OSError):
        address = ip_address(host)
        if not address.is_loopback:
            family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
            with socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.bind((host, 0))
        return True
    return f".{host}".lower().rstrip(".").endswith(".localhost")


class Rules:
    """The rules in force, and how often each that has `times` has applied."""

    def __init__(self, uses: dict[str, int]) -> None:
        self._rules: list[CompiledRule] = []
        self._uses = Counter(uses)

    def replace(self, rules: list[Json]) -> None:
        self._rules = [CompiledRule(index, rule) for index, rule in enumerate(rules)]
        self._uses = Counter({rule.counter: self._uses[rule.counter] for rule in self._rules})

    async def choose(self, exchange: Exchange) -> re.Match[str] | None:
        """Give the exchange its rule, and return what that matched of the URL."""
        request = exchange.flow.request
        # A swap makes a new list, so a request that waits for its body keeps these.
        for rule, found in self._candidates(exchange):
            if rule.body:
                await exchange.stream.wait_for_body()
                body = (exchange.stream.sent.unpacked(request.headers) or b"").decode(
                    errors="replace"
                )
                with _blaming(rule, "match.body_regex"), _time_limit():
                    if not rule.body.search(body):
                        continue
            if rule.times:
                if self._uses[rule.counter] >= rule.times:
                    continue
                self._uses[rule.counter] += 1
                emit("used", counter=rule.counter, uses=self._uses[rule.counter])
            exchange.rule = rule
            return found
        return None

    def _candidates(self, exchange: Exchange) -> list[tuple[CompiledRule, re.Match[str]]]:
        candidates = []
        with _time_limit():
            for rule in self._rules:
                if rule.method not in ("", exchange.method):
                    continue
                with _blaming(rule, "match.url_regex"):
                    found = rule.url.search(exchange.url)
                if found and (
                    rule.url.pattern or not is_this_mac(exchange.flow.request.pretty_host)
                ):
                    candidates.append((rule, found))
                    if not (rule.body or rule.times):
                        break
        return candidates


@contextmanager
def _blaming(rule: CompiledRule, field: str) -> Iterator[None]:
    try:
        yield
    except BadPattern as error:
        raise BadPattern(f"rules[{rule.index}].{field} {error}") from None
