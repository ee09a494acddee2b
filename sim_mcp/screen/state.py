"""What a lease remembers of its screen from one call to the next."""

import math

from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.motion import Motion
from sim_mcp.screen.model.refs import Refs
from sim_mcp.screen.model.screen import Screen


class ScreenState(LeaseState):
    """A lease's refs, its last reading of the screen and the fingers that it has down."""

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
        self.jumped_at = 0.0
        """When a launch or a link last left the page, on the wall clock."""
        self.calls = 0
        """How many of the lease's finished calls only used the screen."""
        self.other_calls_at_reading = 0
        self.input_calls = 0
        """How many of the lease's inputs that have begun only use the screen."""
        self.inputs_sent = 0
        """Touches, keys, launches and links."""
        self.secret_typed_at = -math.inf

    def saw(self, screen: Screen, began: float, live: LiveLease) -> None:
        # Reads overlap, so the one that began last counts. `began` is wall-clock time.
        if began >= self.read_at:
            self.latest, self.read_at = screen, began
            self.other_calls_at_reading = live.actions.performed - self.calls
        self.keyboards_are_listed |= screen.keyboard is not None


def screen_state(live: LiveLease) -> ScreenState:
    state = ScreenState.of(live)
    if not state.refs.issued:
        # The lease may be older than this daemon, and its holder may still have the earlier refs.
        state.refs.issued = live.actions.refs
    return state


def latest_screen(live: LiveLease) -> Screen | None:
    """The last reading, unless something since, such as a launch, may have turned the screen."""
    state = ScreenState.of(live)
    is_fresh = live.actions.performed - state.calls == state.other_calls_at_reading
    return state.latest if is_fresh else None
