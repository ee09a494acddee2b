"""Text with `${...}` in it, and the variables that a flow starts with."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from sim_mcp.features.flows.model.steps import Flow

# As in Maestro, it reaches to the last brace before another dollar sign.
_EXPRESSION = re.compile(r"(\\?)\$\{([^$]*)\}")


class Expression(Struct, frozen=True):
    """The JavaScript within one `${...}`."""

    code: str


def parts(text: str) -> Iterator[str | Expression]:
    """The literal pieces and the expressions of some text, in order."""
    end = 0
    for found in _EXPRESSION.finditer(text):
        yield text[end : found.start()]
        if found[1]:
            yield found[0][1:]
        elif code := found[2].strip():
            yield Expression(code)
        end = found.end()
    yield text[end:]


def literal(text: str) -> str:
    """What to write in a flow for exactly this text."""
    return _EXPRESSION.sub(lambda found: f"\\{found[0]}", text)


def starting_variables(
    shell: Mapping[str, str], given: Mapping[str, str], flow: Flow, udid: str, shard_index: int = 0
) -> dict[str, str]:
    """The shell's `MAESTRO_*`, then those given for the run, then the built-in ones."""
    return {
        **{name: value for name, value in shell.items() if name.startswith("MAESTRO_") and value},
        **given,
        "MAESTRO_FILENAME": flow.file.stem,
        "MAESTRO_DEVICE_UDID": udid,
        "MAESTRO_SHARD_ID": str(shard_index + 1),
        "MAESTRO_SHARD_INDEX": str(shard_index),
    }


def overridden(flow: Flow, given: Mapping[str, str]) -> list[str]:
    """A warning for each variable given for the run that the flow's header replaces."""
    return [
        f"{flow.file.name} sets {name} in its header, which wins over the value that you gave. "
        f'To make it a default, write `{name}: ${{{name} || "..."}}`.'
        for name, value in flow.env.items()
        if given.get(name, value) != value and not _mentions(value, name)
    ]


def _mentions(text: str, name: str) -> bool:
    codes = (part.code for part in parts(text) if isinstance(part, Expression))
    return any(name in re.findall(r"\w+", code) for code in codes)
