"""Reading a flow with its sub-flows, going on past a bad command so as to find every fault."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from sim_mcp.base.errors import suggestion
from sim_mcp.features.flows.loading.commands import (
    ADVICE,
    COMMAND_KEYS,
    COMMANDS,
    LACKING,
    OLD_NAMES,
)
from sim_mcp.features.flows.loading.documents import Fault, Node, documents, read_text
from sim_mcp.features.flows.loading.fields import Field, Reader, fields_of
from sim_mcp.features.flows.model import steps
from sim_mcp.features.flows.model.steps import Condition, Flow, Place, Selector, Step, Variables

MAX_FAULTS = 100
MAX_NESTING = 30
MAX_STEPS = 100_000
"""With each sub-flow counted as often as it is included."""
MAX_SETTLE_MS = 30_000

_EXAMPLE = "A flow is a header with an appId, then a line of `---`, then a list of commands."
_NOT_WRITTEN = frozenset(("at", "word", "source"))
_IGNORED_HEADER_KEYS = ("androidWebViewHierarchy", "description")


class _Setup(Struct, frozen=True):
    mocks: tuple[Any, ...] | None = None
    settings: dict[str, Any] = {}


class StepExtras(_Setup, frozen=True):
    """What `simMcp` adds to one step: mocks and settings to a `runFlow`, `env` to a launch."""

    env: Variables = {}


class Extras(_Setup, frozen=True):
    """What the header's `simMcp` holds."""

    steps: dict[str, StepExtras] = {}
    """By their labels."""


class Header(Struct, frozen=True, rename="camel"):
    """A header without its hooks, which are commands."""

    app_id: str | None = None
    url: str | None = None
    name: str | None = None
    tags: tuple[str, ...] = ()
    env: Variables = {}
    properties: Variables = {}
    js_engine: str = ""
    sim_mcp: Extras = Extras()


class _Body(Struct, frozen=True, rename="camel"):
    steps: tuple[Step, ...] = ()
    on_flow_start: tuple[Step, ...] = ()
    on_flow_complete: tuple[Step, ...] = ()


class _Lacking(Fault):
    """Something that Maestro has and we do not."""


class ForTheWeb(Fault):
    """A flow for a browser."""


class _Missing(Fault):
    """A file that a flow names, and that is not there."""

    def __init__(self, place: Place, problem: str, path: Path) -> None:
        super().__init__(place, problem)
        self.path = path


class TooManyFaults(Exception):
    """There are `MAX_FAULTS`, so looking for more is a waste."""


class _Loaded(Struct, frozen=True):
    flow: Flow
    size: int
    nesting: int


class Loader:
    """The loader of some flows, which reads a file that they share only once.

    A flow that it returns is whole only as long as `faults` is empty.
    """

    def __init__(self) -> None:
        self.faults: dict[str, Path | None] = {}
        """Each with its file, if it is that one is missing."""
        self.warnings: list[str] = []
        self.loaded: dict[tuple[Path, bool], _Loaded] = {}
        self.including: list[Path] = []
        self.nesting = 0
        self.script = cache(read_text)
        self._real_folder = cache(os.path.realpath)

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self.note(fault)

    def note(self, fault: Fault) -> None:
        self.faults[str(fault)] = fault.path if isinstance(fault, _Missing) else None
        if len(self.faults) >= MAX_FAULTS:
            raise TooManyFaults

    def locate(self, path: Path) -> Path:
        """The one name of a file. A link keeps its own, as paths in it start from the link."""
        return Path(self._real_folder(path.parent), path.name)

    def open(self, file: Path, *, is_for_ios: bool = True) -> "FlowReader":
        """Read a file as far as its header."""
        return FlowReader(self, file, is_for_ios)


class FlowReader(Reader):
    def __init__(self, loader: Loader, file: Path, is_for_ios: bool) -> None:
        super().__init__(file, loader.warnings)
        self._loader = loader
        self._is_for_ios = is_for_ios
        self._reads = {file}
        self._labels: set[str] = set()
        self._size = 0
        self._start = self._deepest = loader.nesting
        self._documents = documents(file, read_text(file), loader.warnings)
        self._top = next(self._documents, Node("", 1))
        if not isinstance(self._top.value, dict):
            raise self.fault(self._top, f"The header is missing. {_EXAMPLE}")
        self._keys = self._top.value
        known = fields_of(Header)
        given = {key: node for key, node in self._keys.items() if key in known}
        self.header = Header(**self.fields(given, known, "The header"))
        self._app_id = self.header.app_id or self.header.url or ""

    def whole(self) -> Flow:
        """The flow, to be run by itself."""
        if self.header.url and not self.header.app_id:
            problem = "A flow with a url is for a web browser, which sim-mcp does not drive."
            raise ForTheWeb(Place(self.file, self._keys["url"].line), problem)
        return self._load().flow

    def _load(self) -> _Loaded:
        loader, key = self._loader, (self.file, self._is_for_ios)
        if key in loader.loaded:
            return loader.loaded[key]
        self._check_header()
        commands = next(self._documents, None)
        if commands is None or not isinstance(commands.value, list):
            raise self.fault(commands or self._top, f"The commands are missing. {_EXAMPLE}")
        known = fields_of(_Body)
        given = {key: node for key, node in self._keys.items() if key in known}
        loader.including.append(self.file)
        try:
            body = self.fields(given | {"steps": commands}, known, "The header")
        finally:
            loader.including.pop()
        with suppress(Fault):
            if extra := next(self._documents, None):
                self.warn(extra, "What follows a second `---` never runs. Remove that line.")
        header = self.header
        if unused := [label for label in header.sim_mcp.steps if label not in self._labels]:
            problem = f"simMcp names the step {unused[0][:100]!r}, but no launchApp and no runFlow "
            problem += f"with commands has that label.{suggestion(unused[0], self._labels)}"
            loader.note(self.fault(self._keys["simMcp"], problem))
        flow = Flow(
            file=self.file,
            name=header.name or self.file.stem,
            app_id=self._app_id,
            tags=header.tags,
            env=header.env,
            properties=header.properties,
            mocks=self._mocks(header.sim_mcp),
            settings=header.sim_mcp.settings,
            reads=frozenset(self._reads),
            **body,
        )
        loader.loaded[key] = _Loaded(flow, self._size, self._deepest - self._start)
        return loader.loaded[key]

    def _check_header(self) -> None:
        known = [*fields_of(Header), "onFlowStart", "onFlowComplete"]
        unknown = [key for key in self._keys if key not in (*known, *_IGNORED_HEADER_KEYS)]
        if self.header.app_id is None and self.header.url is None:
            for key in unknown[:20]:
                if suggestion(key, ["appId"]):
                    raise self.unknown(self._keys[key], key, ["appId"], "The header")
            raise self.fault(self._top, f"The header has no appId. {_EXAMPLE}")
        for key in unknown[:20]:
            advice = suggestion(key, known)
            self.warn(self._keys[key], f"The header's {key[:100]} is ignored.{advice}")
        if self.header.js_engine.lower() == "rhino":
            problem = "Maestro has dropped the Rhino engine, and sim-mcp lacks it. Remove jsEngine."
            raise self.fault(self._keys["jsEngine"], problem)

    def _mocks(self, setup: _Setup) -> tuple[dict[str, Any], ...] | None:
        return None if setup.mocks is None else tuple(map(self._mock, setup.mocks))

    def _mock(self, rule: Any) -> dict[str, Any]:
        node = self._keys["simMcp"]
        if not isinstance(rule, dict) or not isinstance(action := rule.get("action"), dict):
            raise self.fault(node, "Each of the mocks is a rule of the proxy, with an action.")
        if isinstance(body := action.get("map_local"), str):
            action["map_local"] = str(self.read_Path(Node(body, node.line), "map_local"))
        return rule

    def read_Path(self, node: Node, key: str) -> Path:
        text = self.text(node, key)
        if "\0" in text or len(text) > 1000:
            raise self.fault(node, f"{node} is not a path.")
        path = self._loader.locate(self.file.parent / text)
        if not os.path.isfile(path):  # noqa: PTH113 (Path's own raises for a name that is too long.)
            if "${" in text:
                raise self.fault(node, f"There is no file {text}. A path cannot hold a variable.")
            advice = _nearest_file(path) or f" It would be {path}."
            raise _Missing(Place(self.file, node.line), f"There is no file {text}.{advice}", path)
        self._reads.add(path)
        return path

    def read_Flow(self, node: Node, key: str) -> Flow:
        loader, path = self._loader, self.read_Path(node, key)
        if path in loader.including:
            chain = [*loader.including[loader.including.index(path) :], path]
            names = " > ".join(file.name for file in chain)
            raise self.fault(node, f"{path.name} includes itself ({names}). To loop, use repeat.")
        loaded = loader.loaded.get((path, self._is_for_ios))
        if not loaded:
            try:
                loaded = loader.open(path, is_for_ios=self._is_for_ios)._load()
            except Fault as fault:
                loader.note(fault)
                # It stands for the file from now on, so that the fault is found only once.
                empty = Flow(file=path, name=path.stem, app_id="", steps=())
                loaded = loader.loaded[path, self._is_for_ios] = _Loaded(empty, 0, 0)
        self._count(node, loaded.size, loaded.nesting)
        self._reads |= loaded.flow.reads
        return loaded.flow

    def _count(self, node: Node, size: int, nesting: int) -> None:
        nesting += self._loader.nesting
        if nesting > MAX_NESTING:
            raise self.fault(node, f"Commands and sub-flows are nested over {MAX_NESTING} deep.")
        if self._size + size > MAX_STEPS:
            raise self.fault(node, f"With its sub-flows, this flow has over {MAX_STEPS:,} steps.")
        self._size += size
        self._deepest = max(self._deepest, nesting)

    def read_Selector(self, node: Node, key: str) -> Selector:
        if isinstance(node.value, str):
            return Selector(text=self.text(node, key))
        if isinstance(node.value, list):
            raise self.fault(node, f"{key} takes one element. Put text with brackets in quotes.")
        known = fields_of(Selector)
        given = {name: item for name, item in node.value.items() if name not in COMMAND_KEYS}
        if unknown := [name for name in given if name not in known]:
            self._refuse_if_lacking(given[unknown[0]], unknown[0])
            raise self.unknown(given[unknown[0]], unknown[0], [*known, *sorted(COMMAND_KEYS)], key)
        if (traits := given.get("traits")) and isinstance(traits.value, str):
            given["traits"] = Node(
                [Node(t, traits.line) for t in traits.value.split()], traits.line
            )
        if not (fields := self.fields(given, known, key)):
            self.warn(node, f"{key} fits any element. Give its text or its id.")
        return Selector(**fields)

    def read_Condition(self, node: Node, key: str) -> Condition:
        given = self.mapping(node, key)
        given = {name: item for name, item in given.items() if name not in ("label", "optional")}
        return Condition(**self.fields(given, fields_of(Condition), key))

    def read_Step(self, node: Node, key: str) -> Step | None:
        """A command, or None for one whose fault has been noted."""
        was_for_ios = self._is_for_ios
        self._loader.nesting += 1
        try:
            self._count(node, 1, 0)
            return self._step(node)
        except Fault as fault:
            # What we lack does no harm in a branch that iOS never takes.
            if was_for_ios or not isinstance(fault, _Lacking):
                self._loader.note(fault)
            return None
        finally:
            self._loader.nesting -= 1
            self._is_for_ios = was_for_ios

    def _step(self, node: Node) -> Step:
        word, given = self._split(node)
        command, known = COMMANDS[word], _keys_of(word)
        fields = dict(command.fixed)
        if "appId" in known:
            fields["app_id"] = self._app_id
        if given is None:
            keys = {}
        elif given.is_null:
            if command.selector or any(f.is_required for k, f in known.items() if k != "appId"):
                advice = "Give one; text that starts with # goes in quotes."
            else:
                advice = "Drop the colon, or indent its keys further."
            raise self.fault(node, f"{word} has a colon but no value. {advice}")
        elif command.selector:
            keys = self._with_selector(given, word, known, fields)
        elif command.shorthand and not isinstance(given.value, dict):
            keys = {command.shorthand: given}
        else:
            keys = self.mapping(given, word)
        if command.selector and given is None:
            raise self.fault(node, f"{word} needs an element, as in `{word}: Sign in`.")
        if "when" in keys and "when" in known and not keys["when"].is_null:
            self._is_for_ios &= self.read_Condition(keys["when"], "when").platform in (None, "ios")
        fields |= self.fields(keys, known, word, is_lax=command.is_lax)
        self.require(node, fields, known, word)
        self._complete(node, word, keys, fields)
        if "label" in fields:
            self._add_extras(command.step, fields)
        return command.step(at=Place(self.file, node.line), word=word, source=str(node), **fields)

    def _add_extras(self, step: type[Step], fields: dict[str, Any]) -> None:
        extras = self.header.sim_mcp.steps.get(label := fields["label"])
        if step is steps.LaunchApp:
            self._labels.add(label)
            fields["environment"] = extras.env if extras else {}
        elif step is steps.RunFlow and "steps" in fields:
            self._labels.add(label)
            if extras:
                # It becomes a sub-flow with those in its header.
                fields["flow"] = Flow(
                    file=self.file,
                    name=label,
                    app_id=self._app_id,
                    steps=fields.pop("steps"),
                    mocks=self._mocks(extras),
                    settings=extras.settings,
                )

    def _split(self, node: Node) -> tuple[str, Node | None]:
        """A command's word, and its value if it has a colon."""
        given = None
        if isinstance(node.value, str) and not node.is_null:
            word = node.value
        elif isinstance(node.value, dict) and node.value:
            (word, given), *others = node.value.items()
            if others:
                name, other = others[0]
                advice = "Put a dash before it" if name in COMMANDS else "Indent it further"
                raise self.fault(other, f"{name[:100]} stands level with {word[:100]}. {advice}.")
            if word == "action" and isinstance(given.value, str):
                word, given = given.value, None
        else:
            raise self.fault(node, "A command is a word, or a word with a colon and its value.")
        word = OLD_NAMES.get(word, word)
        if word not in COMMANDS:
            self._refuse_if_lacking(node, word)
            advice = f" {ADVICE[word]}" if word in ADVICE else suggestion(word, COMMANDS)
            raise self.fault(node, f"{word[:100]!r} is not a command.{advice}")
        return word, given

    def _refuse_if_lacking(self, node: Node, word: str) -> None:
        if reason := LACKING.get(word):
            raise _Lacking(Place(self.file, node.line), f"sim-mcp lacks {word}: {reason}.")

    def _with_selector(
        self, given: Node, word: str, known: Mapping[str, Field], fields: dict[str, Any]
    ) -> dict[str, Node]:
        """Put a command's selector in `fields`, and return the keys that are the command's own."""
        keys = given.value if isinstance(given.value, dict) else {}
        own = {key: node for key, node in keys.items() if key in known}
        is_point = "point" in own and not own["point"].is_null and keys.keys() <= COMMAND_KEYS
        if not is_point:
            fields[COMMANDS[word].selector or ""] = self.read_Selector(given, word)
        return own

    def _complete(
        self, node: Node, word: str, keys: Mapping[str, Node], fields: dict[str, Any]
    ) -> None:
        """Check the fields against each other, and add those that follow from them."""
        for key in keys.keys() & ("element", "from", "visible", "notVisible"):
            inner = keys[key].value
            if isinstance(inner, dict):
                # Written in the selector, these still count for the command.
                own = {name: inner[name] for name in inner.keys() & ("optional", "point")}
                known = fields_of(COMMANDS[word].step)
                lifted = self.fields({k: v for k, v in own.items() if k in known}, known, word)
                fields |= {name: value for name, value in lifted.items() if value}
        if fields.get("wait_to_settle_timeout_ms", 0) > MAX_SETTLE_MS:
            fields["wait_to_settle_timeout_ms"] = MAX_SETTLE_MS
        problem = None
        match COMMANDS[word].step:
            case steps.Tap:
                fields["repeat"] = fields.get("repeat") or 1
            case steps.RunScript:
                fields["code"] = self._loader.script(fields["file"])
            case steps.RunFlow | steps.Retry if ("flow" in fields) == ("steps" in fields):
                problem = "takes either a file or commands"
            case steps.Repeat if "times" not in fields and fields.get("condition") in _ALWAYS:
                problem = "would never end. Give it times, or a while that can become false"
            case steps.Expect if not (fields.get("visible") or fields.get("not_visible")):
                problem = "needs visible or notVisible"
            case steps.SetDarkMode | steps.AndroidOnly if "value" not in fields:
                problem = "takes enabled or disabled"
            case steps.Swipe if fields.keys() & {"direction", "start", "end"} not in _SWIPES:
                problem = "takes either a direction, or a start and an end"
        if problem:
            raise self.fault(node, f"{word} {problem}.")


_ALWAYS = (None, Condition(), Condition(true="true"), Condition(true="${true}"))
_SWIPES = ({"direction"}, {"start", "end"})


@cache
def _keys_of(word: str) -> dict[str, Field]:
    command = COMMANDS[word]
    return fields_of(command.step, _NOT_WRITTEN | {*command.fixed, command.selector or ""})


def _nearest_file(path: Path) -> str:
    try:
        return suggestion(path.name, os.listdir(path.parent)[:1000])  # noqa: PTH208
    except OSError:
        return ""
