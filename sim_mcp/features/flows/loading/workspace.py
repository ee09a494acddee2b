"""Choosing the flows that some paths name, by their folders' `config.yaml` and by their tags."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from sim_mcp.base.errors import Failure, suggestion
from sim_mcp.features.flows.loading import globs
from sim_mcp.features.flows.loading.documents import Fault, documents, read_text
from sim_mcp.features.flows.loading.fields import Reader, fields_of
from sim_mcp.features.flows.loading.flows import MAX_FAULTS, ForTheWeb, Loader, TooManyFaults
from sim_mcp.features.flows.model.steps import Flow, Plan

BAD_FLOW = "bad_flow"
MAX_FILES = 100_000
"""Looked at in one folder and those within it."""
MAX_FLOWS = 10_000
MAX_GLOB_CHARACTERS = 20_000
MAX_WARNINGS = 100

_EXTENSIONS = (".yaml", ".yml")


class Order(Struct, frozen=True, rename="camel"):
    flows_order: tuple[str, ...] = ()
    continue_on_failure: bool = True


class Config(Struct, frozen=True, rename="camel"):
    """A workspace's `config.yaml`."""

    flows: tuple[str, ...] = ("*",)
    include_tags: tuple[str, ...] = ()
    exclude_tags: tuple[str, ...] = ()
    execution_order: Order = Order()
    test_output_dir: str | None = None
    # These are for Maestro's cloud.
    baseline_branch: Any = None
    notifications: Any = None
    disable_retries: Any = None
    platform: Any = None


def load_plan(
    paths: Sequence[Path],
    *,
    include_tags: Collection[str] = (),
    exclude_tags: Collection[str] = (),
    config: Path | None = None,
) -> Plan:
    """Load the flows of some files and folders.

    Raises `Failure` with the code `BAD_FLOW` and a line for each fault, or if nothing is selected.
    If every fault is a file that is not there, its detail `only_missing` lists them.
    """
    planner = _Planner(include_tags, exclude_tags, config)
    with suppress(TooManyFaults):
        for path in paths:
            with planner.loader.noting_faults():
                planner.add(path.absolute(), is_alone=len(paths) == 1)
    return planner.plan()


class _Planner:
    def __init__(
        self, include_tags: Collection[str], exclude_tags: Collection[str], config: Path | None
    ) -> None:
        self.loader = Loader()
        self._include, self._exclude = set(include_tags), set(exclude_tags)
        self._config_file = config and self.loader.locate(config.absolute())
        self._flows: dict[Path, Flow] = {}
        self._sequence: dict[Path, Flow] = {}
        self._tags_seen: set[str] = set()
        self._for_the_web: list[str] = []
        self._continues = True
        self._output_folder: Path | None = None

    def add(self, path: Path, *, is_alone: bool) -> None:
        if "\0" in str(path) or not os.path.exists(path):  # noqa: PTH110
            raise Fault(path, "There is no such file or folder.")
        if not path.is_dir():
            file = self.loader.locate(path)
            config = self._configure(self._config_file, file.parent)
            if is_alone:
                self._flows[file] = self.loader.open(file).whole()
            elif not _is_config(file):
                self._select(file, config)
            return
        folder = path.resolve()
        own = (file for name in _EXTENSIONS if (file := folder / f"config{name}").exists())
        config_file = self._config_file or next(own, None)
        config = self._configure(config_file, folder)
        files = [file for file in _flow_files(folder, config.flows) if file != config_file]
        if not files:
            raise Fault(
                config_file or folder,
                f"No flow matches {', '.join(config.flows)[:200]}. To take those in the folders "
                'within, put `flows: ["**"]` in config.yaml.',
            )
        chosen = [flow for file in files if (flow := self._select(file, config))]
        self._order(chosen, config.execution_order.flows_order, config_file)

    def _configure(self, file: Path | None, folder: Path) -> Config:
        config = _read_config(file, self.loader.warnings) if file else Config()
        self._continues &= config.execution_order.continue_on_failure
        if config.test_output_dir and not self._output_folder:
            self._output_folder = folder / config.test_output_dir
        return config

    def _select(self, file: Path, config: Config) -> Flow | None:
        if len(self._flows) >= MAX_FLOWS:
            raise Fault(file, f"That makes over {MAX_FLOWS:,} flows. Run fewer at once.")
        with self.loader.noting_faults():
            try:
                reader = self.loader.open(file)
                tags = set(reader.header.tags)
                self._tags_seen |= tags
                wanted = self._include.union(config.include_tags)
                if tags & self._exclude.union(config.exclude_tags) or (
                    wanted and not tags & wanted
                ):
                    return None
                self._flows[file] = reader.whole()
            except ForTheWeb as fault:
                self._for_the_web.append(str(fault))
                return None
            except Fault:
                if _is_config(file):
                    return None
                raise
            return self._flows[file]
        return None

    def _order(self, flows: Sequence[Flow], names: Sequence[str], config: Path | None) -> None:
        named = {flow.file.stem: flow for flow in flows} | {flow.name: flow for flow in flows}
        for name in names:
            if flow := named.get(name):
                self._sequence[flow.file] = flow
            elif len(self.loader.warnings) < MAX_WARNINGS:
                problem = f"flowsOrder names {name[:100]!r}, which is not among the chosen flows."
                self.loader.warnings.append(f"{config}: {problem}{suggestion(name, named)}")

    def plan(self) -> Plan:
        faults = list(self.loader.faults)
        if len(faults) >= MAX_FAULTS:
            faults.append("There may be more.")
        if not faults and not self._flows:
            faults += self._for_the_web[:MAX_FAULTS]
            tags = ", ".join(sorted(self._tags_seen))[:500] or "none"
            faults.append(f"No flow is selected. Check the tags; these flows have: {tags}.")
        if faults:
            files = dict.fromkeys(map(self.loader.faults.get, faults))
            missing = None if None in files else list(map(str, files))
            raise Failure(BAD_FLOW, "\n".join(faults), outcome="refused", only_missing=missing)
        warnings = [
            *(f"{each} It is left out." for each in self._for_the_web),
            *self.loader.warnings,
        ]
        return Plan(
            sequence=tuple(self._sequence.values()),
            others=tuple(flow for file, flow in self._flows.items() if file not in self._sequence),
            continue_on_failure=self._continues,
            output_folder=self._output_folder,
            warnings=tuple(dict.fromkeys(warnings))[:MAX_WARNINGS],
        )


def _read_config(file: Path, warnings: list[str]) -> Config:
    reader = Reader(file, warnings)
    if not (top := next(documents(file, read_text(file), warnings), None)):
        return Config()
    given = reader.mapping(top, "A workspace's config")
    config = Config(**reader.fields(given, fields_of(Config), "The config", is_lax=True))
    if all(glob.startswith("!") for glob in config.flows):
        raise reader.fault(given["flows"], 'flows selects nothing. Add a pattern, such as "*".')
    if sum(map(len, config.flows)) > MAX_GLOB_CHARACTERS:
        raise reader.fault(given["flows"], "flows is too long. Use fewer patterns, with * in them.")
    return config


def _is_config(file: Path) -> bool:
    """Whether this is a workspace's config, under whatever name."""
    with suppress(Fault, ValueError):
        (top,) = documents(file, read_text(file), [])
        keys = top.value.keys() if isinstance(top.value, dict) else {""}
        return file.stem == "config" or keys <= fields_of(Config).keys()
    return False


def _flow_files(folder: Path, patterns: Sequence[str]) -> Iterator[Path]:
    wanted = [glob.removeprefix("./") for glob in patterns if not glob.startswith("!")]
    unwanted = [glob[1:].removeprefix("./") for glob in patterns if glob.startswith("!")]
    depth = max(MAX_FILES if "**" in glob else glob.count("/") for glob in wanted)
    seen = 0

    def refuse(error: OSError) -> None:
        raise Fault(Path(error.filename), f"This cannot be read: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        within = Path(parent).relative_to(folder).parts
        folders[:] = sorted(folders) if len(within) < depth else []
        if (seen := seen + len(names) + 1) > MAX_FILES:
            raise Fault(folder, f"This holds over {MAX_FILES:,} files. Name the flows' own folder.")
        for name in sorted(names):
            stem, dot, extension = name.lower().rpartition(".")
            # `._name` holds the attributes of `name`, on a disk or in an archive that has none.
            if dot + extension not in _EXTENSIONS or stem == "config" or name.startswith("._"):
                continue
            path = "/".join((*within, name))
            is_wanted = any(globs.matches(glob, path) for glob in wanted)
            if is_wanted and not any(globs.matches(glob, path) for glob in unwanted):
                yield Path(parent, name)
