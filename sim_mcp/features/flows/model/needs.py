"""What a flow asks of its target, so that a lack is refused before any step runs."""

from collections.abc import Iterable, Iterator
from enum import Enum

from sim_mcp.base.errors import Failure
from sim_mcp.core.model.matching import NOUNS
from sim_mcp.core.model.records import Kind
from sim_mcp.features.flows.model import permissions, values
from sim_mcp.features.flows.model import steps as s
from sim_mcp.features.flows.model.variants import Variant

PLATFORM = "ios"


class Need(Enum):
    """Its value completes "It needs ..."."""

    SIMULATOR = "a simulator"
    IOS = "a simulator or a phone"
    RESTART = "a simulator or a phone, unless it has `stopApp: false` and nothing else"
    TOUCH = "touches at points"
    DOUBLE_TAP = "double taps, which on a simulator need idb"
    HOME = "the home button"
    LOCK = "the lock button"


BY_KIND: dict[Kind, frozenset[Need]] = {
    "simulator": frozenset({Need.SIMULATOR, Need.IOS, Need.RESTART}),
    "device": frozenset({Need.IOS, Need.RESTART}),
    "mac": frozenset(),
    "harness": frozenset(),
}
BY_DRIVER = frozenset(Need) - BY_KIND["simulator"]
"""Those that only a lease's screen driver can tell."""

_FOR_SIMULATORS = (
    *(s.ClearState, s.ClearKeychain, s.SetLocation, s.Travel, s.SetDarkMode, s.AssertAppearance),
    *(s.AddMedia, s.StartRecording, s.StopRecording),
)


def require(flow: s.Flow, variant: Variant, kind: Kind, abilities: frozenset[Need]) -> None:
    """Raise `unsupported`, naming what the target cannot do and where the flow asks for it."""
    wanted = [(f"the variant {variant.name}", Need.SIMULATOR)] * bool(variant.settings)
    wanted += [(f"the variant {variant.name}", Need.IOS)] * variant.is_landscape
    wanted += [(f"{flow.file}: simMcp", Need.SIMULATOR)] * _sets_up(flow)
    wanted += [(f"{step.at}: {step.word}", need) for step in walk(flow) for need in _needs(step)]
    lacks = {f"{what} needs {need.value}.": None for what, need in wanted if need not in abilities}
    if lacks:
        lines = "\n".join(list(lacks)[:10])
        message = f"{flow.file.name} cannot run on this {NOUNS[kind]}, so no step ran.\n{lines}"
        raise Failure("unsupported", message, outcome="refused")


def walk(flow: s.Flow) -> Iterator[s.Step]:
    """Every step that may run on our platform. A sub-flow's come once, however often it is used."""
    seen = set[int]()

    def of_flow(flow: s.Flow) -> Iterator[s.Step]:
        return within((*flow.on_flow_start, *flow.steps, *flow.on_flow_complete))

    def within(steps: Iterable[s.Step]) -> Iterator[s.Step]:
        for step in steps:
            condition = getattr(step, "when", None) or getattr(step, "condition", None)
            if isinstance(condition, s.Condition) and condition.platform not in (None, PLATFORM):
                continue
            yield step
            yield from within(getattr(step, "steps", ()))
            if (inner := getattr(step, "flow", None)) and id(inner) not in seen:
                seen.add(id(inner))
                yield from of_flow(inner)

    return of_flow(flow)


def is_double_tap(tap: s.Tap) -> bool:
    return tap.word == "doubleTapOn"


def _needs(step: s.Step) -> Iterator[Need]:
    match step:
        case s.Tap() if is_double_tap(step):
            yield Need.DOUBLE_TAP
        case s.Tap() if step.point or step.is_long:
            yield Need.TOUCH
        case s.Swipe() | s.Scroll() | s.ScrollUntilVisible():
            yield Need.TOUCH
        case s.PressKey() if "${" not in step.key:
            if button := {"home": Need.HOME, "lock": Need.LOCK}.get(values.key(step.key)):
                yield button
        case s.LaunchApp():
            sets_permissions = permissions.needs_simctl(step.permissions or {})
            if step.clear_keychain or step.clear_state or sets_permissions:
                yield Need.SIMULATOR
            elif step.stop_app or step.arguments:
                yield Need.RESTART
        case s.SetPermissions() if permissions.needs_simctl(step.permissions):
            yield Need.SIMULATOR
        case s.RunFlow() | s.Retry() if step.flow and _sets_up(step.flow):
            yield Need.SIMULATOR
        case s.StopApp() | s.OpenLink() | s.SetOrientation():
            yield Need.IOS
        case _ if isinstance(step, _FOR_SIMULATORS):
            yield Need.SIMULATOR


def _sets_up(flow: s.Flow) -> bool:
    return flow.mocks is not None or bool(flow.settings)
