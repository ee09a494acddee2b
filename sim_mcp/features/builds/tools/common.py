"""What the three tools share: their common arguments, and turning those into a `Recipe`."""

import re
from collections.abc import Mapping
from typing import Annotated

import trio
from msgspec import Meta

from sim_mcp.core.actor import PATIENCE
from sim_mcp.features.builds.actor import locate
from sim_mcp.features.builds.building import Built
from sim_mcp.features.builds.schemes import Recipe
from sim_mcp.toolkit import Fields, Name, absolute_path, doc
from sim_mcp.toolkit.arguments import Arguments, invalid

# A command holds its one call open for as long as the work takes.
WaitSeconds = Annotated[float, Meta(ge=0, le=86_400)]


class Building(Arguments, kw_only=True):
    path: Annotated[str, doc("Worktree, project or workspace")]
    scheme: Name | None = None
    configuration: Name | None = None
    build_env: Annotated[dict[str, str], doc("For xcodebuild")] = {}  # noqa: RUF012
    wait_sec: WaitSeconds | None = None

    @property
    def deadline(self) -> float:
        """Until when a call that begins now waits."""
        return trio.current_time() + (PATIENCE if self.wait_sec is None else self.wait_sec)

    async def recipe(self, *, for_tests: bool = False) -> Recipe:
        path = absolute_path("path", self.path)
        return Recipe(
            configuration=without_nul("configuration", self.configuration),
            environment=_variables(self.build_env),
            container=await locate(path, wants_app=not for_tests),
            scheme=self.scheme,
            for_tests=for_tests,
        )


def without_nul(name: str, text: str | None) -> str | None:
    if text and "\0" in text:
        raise invalid(f"`{name}` holds a NUL character, which no program can be given.")
    return text


def _variables(given: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    for name, value in given.items():
        if not re.fullmatch(r"[^=\0]+", name):
            raise invalid(f"`build_env` has the name {name[:100]!r}, which no variable can have.")
        without_nul("build_env", value)
    return tuple(sorted(given.items()))


def origin(built: Built) -> Fields:
    """The worktree and the commit."""
    return {name: value for name, value in built.facts.items() if name != "sources"}
