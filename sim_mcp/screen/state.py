"""What a lease remembers of its screen from one call to the next."""

from itertools import takewhile

from sim_mcp.core.lease.live import LiveLease
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.motion import Motion
from sim_mcp.screen.model.refs import Refs
from sim_mcp.screen.model.screen import Screen


class ScreenState:
    def __init__(self) -> None:
        self.refs = Refs()
        self.motion = Motion()
        self.is_disturbed = False
        """Whether an input has been under way since the last reading began."""
        self.has_tried_recovery = False
        """Since the screen last could be read."""
        self.field = ""
        """The ref of the field that was last touched, and so may have the focus."""
        self.keyboards_are_listed = False
        self.finger: Point | None = None
        """Where one is being held down."""
        self.stray_finger: Point | None = None
        """Where a gesture that was cut off may have left one."""
        self.latest: Screen | None = None
        self.read_at = 0.0

    def saw(self, screen: Screen, began: float) -> None:
        """Reads overlap, so the one that began last counts. `began` is wall-clock time."""
        if began >= self.read_at:
            self.latest, self.read_at = screen, began
        self.keyboards_are_listed |= screen.keyboard is not None


def screen_state(live: LiveLease) -> ScreenState:
    state = live.kept(ScreenState)
    if not state.refs.issued:
        # The lease may be older than this daemon, and its holder may still have the earlier refs.
        state.refs.issued = max((action.refs for action in live.actions.recent), default=0)
    return state


def latest_screen(live: LiveLease) -> Screen | None:
    """The last reading, unless something since, such as a launch, may have turned the screen."""
    is_fresh = all(tool.startswith("ui_") for tool in _tools_since_reading(live))
    return live.kept(ScreenState).latest if is_fresh else None


def may_have_jumped(live: LiveLease) -> bool:
    """Whether a launch or a link has come since the last reading."""
    return any(tool in ("app_launch", "app_open_url") for tool in _tools_since_reading(live))


def _tools_since_reading(live: LiveLease) -> list[str]:
    read_at = live.kept(ScreenState).read_at * 1000
    since = takewhile(lambda each: each.t + each.ms >= read_at, reversed(live.actions.recent))
    return [action.tool for action in since]
