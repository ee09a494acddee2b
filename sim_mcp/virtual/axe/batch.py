"""`axe batch` parses each step only when it reaches it."""

from __future__ import annotations

import io
import shlex
import sys

from .. import plugins
from ._arguments import Arguments, Failure, misuse
from .type import read_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._session import Session

USAGE = (
    "axe batch --udid <udid> [--step <step> ...] [--file <file>] [--stdin] "
    "[--ax-cache <ax-cache>] [--type-submission <type-submission>] "
    "[--type-chunk-size <type-chunk-size>] [--tap-style <tap-style>] [--continue-on-error] "
    "[--wait-timeout <wait-timeout>] [--poll-interval <poll-interval>] [--verbose]"
)

_STEPS = ("tap", "swipe", "gesture", "touch", "type", "button", "key", "key-sequence", "key-combo")


def run(args: Arguments, session: Session) -> str:
    cache = args.choice("--ax-cache", ("perBatch", "perStep", "none"))
    args.choice("--type-submission", ("chunked", "composite"))
    session.tap_style = args.choice("--tap-style", ("automatic", "simulator", "physical"))
    args.integer("--type-chunk-size", low=1)
    session.in_batch = True
    session.wait_timeout = args.number("--wait-timeout")
    session.poll_interval = args.duration(0.25, name="--poll-interval")
    steps = [line for line in map(str.strip, _lines(args)) if line and not line.startswith("#")]
    if not steps:
        raise misuse("No executable steps found.")
    session.device()
    failures = []
    for number, step in enumerate(steps, 1):
        if cache != "perBatch":
            session.forget()
        try:
            _perform(_split(step), session)
        except Failure as failure:
            heading = f"Step {number} failed: [{step.split()[0]}]"
            if "--continue-on-error" not in args:
                raise Failure(f"{heading}\n{failure.reason}") from None
            failures.append(f"{heading} -> {failure.reason}")
    if failures:
        raise Failure("\n".join([f"Batch completed with {len(failures)} failure(s):", *failures]))
    return f"✓ Batch completed successfully ({len(steps)} steps)"


def _lines(args: Arguments) -> list[str]:
    if sum(source in args for source in ("--step", "--file", "--stdin")) != 1:
        raise args.invalid("Specify exactly one step source: --step, --file, or --stdin.")
    if "--step" in args:
        return args.all("--step")
    return (read_file(args["--file"]) if "--file" in args else sys.stdin.read()).splitlines()


def _split(step: str) -> list[str]:
    """As a shell would. `shlex` alone would also take a # inside a word for a comment."""
    source = io.StringIO(step)
    lexer = shlex.shlex(source, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words = []
    try:
        while not step[source.tell() :].lstrip().startswith("#"):
            if (word := lexer.get_token()) is None:
                break
            words.append(word)
    except ValueError as error:
        raise Failure(f"Invalid step: {error}.") from None
    return words


def _perform(words: list[str], session: Session) -> None:
    name, *rest = words
    if name == "sleep":
        session.sleep(Arguments("axe sleep <seconds>", {}, rest).number("<seconds>"))
    elif name in _STEPS:
        command = plugins.load("axe", name)
        usage = command.USAGE.replace(" --udid <udid>", "")
        command.run(Arguments(usage, {}, rest), session)
    else:
        raise Failure(f"Unsupported batch step '{name}'.")
