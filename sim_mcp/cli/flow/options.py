"""The options that choose flows."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

IncludeTags = Annotated[
    str, Parameter(help="Take only flows with one of these tags, separated by commas.")
]
ExcludeTags = Annotated[str, Parameter(help="Leave out flows with any of these tags.")]
ConfigFile = Annotated[Path | None, Parameter(help="A file to use in place of config.yaml.")]


def tags(text: str) -> list[str]:
    return [tag for part in text.split(",") if (tag := part.strip())]
