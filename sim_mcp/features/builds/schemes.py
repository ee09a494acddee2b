"""Asking xcodebuild which scheme to build, and what that scheme makes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TypeVar, cast

from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.builds.actor import Builds
from sim_mcp.features.builds.containers import Container
from sim_mcp.features.builds.model import queries
from sim_mcp.features.builds.model.build_log import BuildLog
from sim_mcp.features.builds.model.logs import Problem
from sim_mcp.features.builds.model.queries import Product, SchemeFacts
from sim_mcp.features.builds.model.remedies import remedy
from sim_mcp.features.builds.sources import Mark
from sim_mcp.features.builds.worktree import Job
from sim_mcp.features.builds.xcodebuild import HOST_ARCH, Xcode
from sim_mcp.host.runner import Completed

T = TypeVar("T")

BUILD_FAILED = "build_failed"
ERRORS_SHOWN = 20
MAX_SCHEMES_TRIED = 8
"""Each costs a query of some seconds."""


class Recipe(Struct, frozen=True, kw_only=True):
    """What a caller asks to have built."""

    container: Container
    scheme: str | None = None
    configuration: str | None = None
    bundle_id: str | None = None
    environment: tuple[tuple[str, str], ...] = ()
    for_tests: bool = False
    test_plan: str | None = None
    coverage: bool = False


class Choice(Struct, frozen=True):
    """A scheme, and how to build it."""

    scheme: str
    flags: tuple[str, ...]
    arch: str
    app: Product | None
    xcode: int


def build_failed(errors: Sequence[Problem], log: Path) -> Failure:
    more = (
        f"{len(errors) - ERRORS_SHOWN} more errors are in the log"
        if errors[ERRORS_SHOWN:]
        else None
    )
    message = f"The build failed. {remedy(errors)}"
    return Failure(BUILD_FAILED, message, errors=errors[:ERRORS_SHOWN], left_out=more, log=str(log))


class Schemes:
    """The queries of one build. Their answers are kept until a project file changes."""

    def __init__(self, job: Job, recipe: Recipe, xcode: Xcode, sources: Mark) -> None:
        self._job = job
        self._recipe = recipe
        self._xcode = xcode
        self._state = sources.project
        packages = ("-clonedSourcePackagesDirPath", str(job.worktree.folder.packages))
        is_trusting = job.daemon.settings.trust_packages
        trust = ("-skipMacroValidation", "-skipPackagePluginValidation") * is_trusting
        self._common = (*recipe.container.flags, *packages, *trust)

    async def choose(self) -> Choice:
        scheme = await self._scheme()
        facts, asked = await self._facts(scheme), self._recipe.configuration
        # xcodebuild builds the default in place of a configuration that does not exist.
        if asked and facts.configurations and asked not in facts.configurations:
            message = (
                f"{scheme} has no configuration {asked!r}. Leave `configuration` out for its own."
            )
            raise Failure(Code.NOT_FOUND, message, outcome="refused")
        # A generic destination builds every architecture that the project allows.
        is_allowed = HOST_ARCH not in facts.excluded_archs
        flags = (*self._flags(scheme), *[f"ARCHS={HOST_ARCH}"] * is_allowed)
        arch = HOST_ARCH if is_allowed else "x86_64"
        app = None if self._recipe.for_tests else self._app(scheme, facts.apps)
        return Choice(scheme, flags, arch, app, facts.xcode)

    async def _scheme(self) -> str:
        contents = await self._ask(queries.parse_list, *self._common, "-list", "-json")
        if self._recipe.scheme:
            return queries.scheme_named(contents, self._recipe.scheme)
        likely = queries.likely_schemes(contents, for_tests=self._recipe.for_tests)
        if not likely:
            message = f"{contents.name} has no scheme. Share one in Xcode, under Manage Schemes."
            raise Failure(Code.NOT_FOUND, message, outcome="refused")
        if 1 < len(likely) <= MAX_SCHEMES_TRIED:
            likely = [scheme for scheme in likely if await self._has_an_app(scheme)] or likely
        if len(likely) > 1:
            raise queries.choose("scheme", f"{contents.name} has several schemes.", likely)
        return likely[0]

    async def _has_an_app(self, scheme: str) -> bool:
        # One for another platform has no such destination.
        with suppress(Failure):
            return bool((await self._facts(scheme)).apps)
        return False

    def _app(self, scheme: str, apps: list[Product]) -> Product | None:
        wanted = self._recipe.bundle_id
        fitting = [a for a in apps if (a.bundle_id == wanted if wanted else a.target == scheme)]
        if fitting or (len(apps) < 2 and not wanted):
            return next(iter(fitting or apps), None)
        problem = f"{scheme} builds {f'no app {wanted}' if wanted else 'several apps'}."
        raise queries.choose("bundle_id", problem, [app.bundle_id for app in apps])

    def _flags(self, scheme: str) -> tuple[str, ...]:
        configuration = self._recipe.configuration
        return (
            *(*self._common, "-scheme", scheme),
            *(("-configuration", configuration) if configuration else ()),
            *("-destination", "generic/platform=iOS Simulator"),
            *("-derivedDataPath", str(self._job.worktree.folder.derived_data)),
        )

    async def _facts(self, scheme: str) -> SchemeFacts:
        query = (*self._flags(scheme), "-showBuildSettings", "-json")
        return await self._ask(queries.parse_settings, *query)

    async def _ask(self, parse: Callable[[str], T | None], *query: str) -> T:
        answers, key = self._job.worktree.answers, (self._state, self._recipe.environment, query)
        if key not in answers:
            resolving = Builds.of(self._job.daemon).resolving
            if resolving.locked():
                self._job.say("waiting for another worktree to fetch its packages")
            async with resolving:
                self._job.say("reading the project and fetching its packages")
                done = await self._xcode.query(*query)
            if done.status or (answer := parse(done.text)) is None:
                self._fail(done)
            for old in [each for each in answers if each[0] != self._state]:
                del answers[old]
            answers[key] = answer
        return cast(T, answers[key])

    def _fail(self, done: Completed) -> NoReturn:
        printed, log = done.stdout + b"\n" + done.stderr.encode(), BuildLog()
        (path := self._job.folder / "build.log").write_bytes(printed)
        log.feed(printed[-(2**20) :])
        log.end()
        raise build_failed(log.causes or log.explain(done.status), path)
