"""The record's stored forms: a story, and the actions that it consists of."""

from typing import Any, Literal

from msgspec import Struct

Scalar = str | int | float | bool
StoryKind = Literal["lease", "build", "test", "flow"]
StoryOutcome = Literal["running", "ok", "failed", "crashed"]

CRASH = "crash"
APP_EXITED = "app_exited"


class Event(Struct, frozen=True, omit_defaults=True):
    """Something that came to light during an action, such as an alert or a failed request."""

    kind: str
    text: str
    """One line."""
    detail: str | None = None


class Action(Struct, omit_defaults=True):
    """One call, or one step of a batch or a flow. The work that it describes fills it in.

    `summary`, `steps` and `arguments` must never be given a secret. The rest is masked as the
    action is logged.
    """

    tool: str
    summary: str
    t: int = 0
    """When it began, in milliseconds since the epoch."""
    ms: int = 0
    error: str | None = None
    """The failure's code."""
    is_input: bool = False
    steps: list[str] = []
    """Batch steps that repeat its input."""
    refs: int = 0
    """How many refs the lease had issued, so that none is issued again after a restart."""
    arguments: dict[str, Any] | None = None
    """The arguments that repeat it, if no batch step can."""
    message: str | None = None
    outcome: str | None = None
    target: str | None = None
    element: dict[str, str] | None = None
    """The target's role, id and label."""
    point: tuple[float, float] | None = None
    to: tuple[float, float] | None = None
    """Where a swipe or a drag ended."""
    selector: dict[str, Any] | None = None
    """How a flow names the target."""
    page: int = 0
    """A checksum of the screen's title, which tells one list from another."""
    in_list_at: tuple[float, float] | None = None
    """The target's centre, if it is in something that scrolls."""
    strokes: list[tuple[float, float, float, float]] = []
    """The start and the end of each stroke that scrolled, or that set a control."""
    ends_with_return: bool = False
    """Whether a secret that it typed did."""
    size: tuple[float, float] | None = None
    """The screen's, in points, before the input."""
    result: dict[str, Scalar] = {}
    build: dict[str, str] = {}
    """The app that it built, installed or launched."""
    changes: str | None = None
    findings: list[Event] = []
    picture: str | None = None
    """The name of the picture of the screen afterwards. That may never have been saved."""
    withheld: bool = False
    """Whether it has no picture because one might show a secret."""
    after_secret: bool = False
    """Whether its lease had been given a secret, which a later daemon would not know."""
    number: int = 0
    """A step's place in its batch or flow. A call has none."""
    parts: list["Action"] = []
    private: list[str] = []
    """Texts to mask wherever it quotes them. It is emptied as the action is logged."""

    @property
    def death(self) -> Event | None:
        """The crash or the exit that it brought to light, itself or in a step."""
        if not (self.findings or self.parts):
            return None
        events = (event for each in (self, *self.parts) for event in each.findings)
        return next((event for event in events if event.kind in (CRASH, APP_EXITED)), None)

    @property
    def has_failed(self) -> bool:
        return bool(self.error or self.death)


class Story(Struct, omit_defaults=True):
    """The heading of the record of one lease, build, test run or flow."""

    handle: str
    kind: StoryKind
    outcome: StoryOutcome
    began_at: int
    """In milliseconds since the epoch."""
    calls: int
    failures: int
    ended_at: int | None = None
    session_id: str | None = None
    client: str | None = None
    task: str | None = None
    device: str | None = None
    udid: str | None = None
    code: str | None = None
    why: str | None = None
    """Completes the sentence "it ended because ..."."""
    crashes: int = 0
    trouble: str | None = None
    """The first crash, or else the last failure."""
    build: dict[str, str] = {}
    picture: str | None = None
    """The name of the newest."""
    lease: str | None = None
    """The handle of the lease that a flow ran on."""

    def count(self, action: Action) -> None:
        self.calls += 1
        self.failures += action.has_failed
        self.build = action.build or self.build
        death = action.death
        if action.has_failed and not self.crashes:
            problem = death.text if death else action.message or action.error
            self.trouble = " ".join(f"{action.tool}: {problem}".split())[:300]
        self.crashes += bool(death and death.kind == CRASH)

    def end(self, at: int, code: str | None = None, why: str | None = None) -> None:
        self.ended_at, self.code, self.why = at, code, why
        self.outcome = "crashed" if self.crashes else "failed" if self.failures else "ok"
