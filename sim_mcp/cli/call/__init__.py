"""`sim-mcp call`."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import trio
from cyclopts import App, Parameter

from sim_mcp.base.errors import Failure
from sim_mcp.cli import app as root
from sim_mcp.cli.connection.remote import Remote, find_home
from sim_mcp.cli.connection.result import Result
from sim_mcp.cli.options import Flag, Virtual
from sim_mcp.cli.text import json_line, printable

_BAD_ARGUMENTS = ("invalid_argument", "invalid_rule")
_WANTS_ABSOLUTE = re.compile(r"`(?:[^`]*\.)?(\w+)[^`]*` (?:is not valid: it )?must be absolute")


# `--help` is an option like any other here, as what it shows depends on the tool.
app = App(name="call", help_flags=[])


@app.default
def call(
    tool: str | None = None,
    /,
    *arguments: str,
    virtual: Virtual = False,
    help: Annotated[Flag, Parameter(alias="-h")] = False,
) -> int:
    """Call a tool of the running daemon. Prints a line of JSON, then any screen or log.

    Parameters
    ----------
    tool
        The tool's name. Without one, the tools are listed with their arguments.
    arguments
        Each is key=value. Give a list as JSON or by repeating its key. Paths may be relative.
    help
        Describe the tool and its arguments. It needs no daemon.
    """
    if help:
        _help(tool)
        return 0
    home = find_home(virtual=virtual)
    if tool is None and not home.running():
        from sim_mcp.cli.call import declared

        print(_listing(declared.schemas()))
        return 0
    given = _split(arguments)
    remote = Remote.find(home)

    async def ask() -> tuple[str, bool]:
        tools = (await remote.request("tools/list"))["tools"]
        schemas = {each["name"]: each["inputSchema"] for each in tools}
        if tool is None:
            return _listing(schemas), True
        known = schemas.get(tool, {}).get("properties", {})
        values = {key: _value(texts, known.get(key, {})) for key, texts in given.items()}
        result = await _call_with_paths(remote, tool, values)
        return f"{json_line(result)}\n{result.text}".removesuffix("\n"), result["ok"]

    output, ok = trio.run(ask)
    print(printable(output))
    return 0 if ok else 1


def _help(tool: str | None) -> None:
    if tool is None:
        root.help_print(["call"])
    else:
        # The declarations are slow to import, and a call does without them.
        from sim_mcp.cli.call import declared

        declared.describe(tool)


def _split(arguments: tuple[str, ...]) -> dict[str, list[str]]:
    given: dict[str, list[str]] = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not (key and equals):
            raise Failure("usage", f"{argument!r} is not key=value. Quote a value with spaces.")
        given.setdefault(key, []).append(text)
    return given


def _value(texts: list[str], schema: dict[str, Any]) -> Any:
    # The daemon reads numbers and switches from text, so `text=007` can stay as typed.
    if len(texts) > 1:
        return [_value([text], schema.get("items", {})) for text in texts]
    if schema.get("type") in ("array", "object"):
        with suppress(ValueError):
            if isinstance(parsed := json.loads(texts[0]), list | dict):
                return parsed
    return texts[0]


async def _call_with_paths(remote: Remote, tool: str, values: Any) -> Result:
    # Only the tool knows which of its arguments are paths on this Mac: a breakpoint's `file` is
    # not. It names a relative one in a refusal, before it has done anything.
    while True:
        result = await remote.call(tool, **values)
        refused = result.get("code") in _BAD_ARGUMENTS
        named = _WANTS_ABSOLUTE.match(result["error"]) if refused else None
        if not named or values == (values := _made_absolute(values, named[1])):
            return result


def _made_absolute(value: Any, name: str, key: str = "") -> Any:
    if isinstance(value, dict):
        return {inner: _made_absolute(each, name, inner) for inner, each in value.items()}
    if isinstance(value, list):
        return [_made_absolute(each, name, key) for each in value]
    if key == name and isinstance(value, str) and value and not value.startswith("~/"):
        return str(Path(value).absolute())
    return value


def _listing(schemas: dict[str, Any]) -> str:
    return "\n".join(map(_signature, schemas, schemas.values()))


def _signature(name: str, schema: dict[str, Any]) -> str:
    required = schema.get("required", ())
    keys = schema.get("properties", ())
    return " ".join([name, *(f"{key}=" if key in required else f"[{key}=]" for key in keys)])
