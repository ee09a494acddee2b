"""Keeping a run's secrets out of its result, which goes into replies, reports and CI logs."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, structs

from sim_mcp.base.masking import mask_text
from sim_mcp.base.secret_names import Secrecy, secrecy_of
from sim_mcp.core.record.secrets import LONGEST, Secrets
from sim_mcp.features.flows.model.results import Result

_NO_SECRETS = ("true", "false", "null", "undefined")
_MOST_PIECES = 10


def note_secrets(secrets: Secrets, variables: Mapping[str, str]) -> None:
    """Add the value of each variable that is named as a secret."""
    for name, value in variables.items():
        if secrecy_of(name[-100:]) is not Secrecy.NONE and value.lower() not in _NO_SECRETS:
            # A secret is known by its start, and a script may print all of a long token.
            for start in range(0, len(value), LONGEST)[:_MOST_PIECES]:
                secrets.add(value[start : start + LONGEST])


def mask_result(result: Result, secrets: Secrets) -> None:
    """Mask what the flow or the app said. Codes and files' names stay, as programs need them."""

    def hidden(value: Any) -> Any:
        match value:
            case str():
                return secrets.hide(value)
            case list() | tuple():
                return [hidden(each) for each in value]
            case dict():
                return {name: hidden(each) for name, each in value.items()}
            case Struct():
                return structs.replace(value, **hidden(structs.asdict(value)))
        return value

    result.warnings = hidden(result.warnings)
    # A script may print an answer whose token no variable holds.
    result.console = [mask_text(line) for line in hidden(result.console)]
    if fault := result.fault:
        for name in ("error", "step", "screen", "evidence"):
            setattr(fault, name, hidden(getattr(fault, name)))
