"""What a lease's calls work with."""

from actors import Actor
from sim_mcp.core.actor import Helpers
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.lease.observers import Observers


class LeaseContext:
    """The device, helpers and observers that a lease's calls use, for one life of its actor."""

    def __init__(self, daemon: Daemon, live: LiveLease, owner: Actor) -> None:
        self.daemon = daemon
        self.live = live
        self.record = live.record
        self.udid = live.record.udid
        self.feature_state = live.feature_state
        self.features = daemon.features_for(live.record.kind)
        self.helpers = Helpers(owner)
        self.observers = Observers()
