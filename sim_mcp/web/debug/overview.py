"""The whole daemon as one object. Fields that end in `_at` are milliseconds since the epoch."""

import os
import time
from collections.abc import Mapping, Sequence
from itertools import islice

import trio

from sim_mcp.base.actions import Action, Story
from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.version import version_info
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.matching import newest_first
from sim_mcp.core.model.records import Device, Ending, Lease, State
from sim_mcp.core.model.transaction import GRANT_LAPSE
from sim_mcp.core.operations import Operation
from sim_mcp.core.pool.messages import Rescan
from sim_mcp.core.record.log import brief, decode
from sim_mcp.daemon.tools import views
from sim_mcp.daemon.tools.views import milliseconds
from sim_mcp.daemon.tree_warnings import find_warnings
from sim_mcp.toolkit import Fields
from sim_mcp.toolkit.replies import present
from sim_mcp.toolkit.router import router_of
from sim_mcp.web.debug.budget import budget
from sim_mcp.web.debug.screenshots import Screenshot
from sim_mcp.web.debug.tree import measured, resident_bytes

TICKETS_SHOWN = 100
ACTIONS_SHOWN = 200


def overview(daemon: Daemon, screenshots: Mapping[str, Screenshot]) -> Fields:
    state, tree = daemon.state, daemon.root.snapshot()
    if "device" not in state.surveyed:
        # Phones are not listed until somebody cares. They show from a later poll on.
        daemon.pool.signal(Rescan("device"))
    devices = sorted(
        state.devices.values(), key=lambda d: (not d.running, newest_first(d.identity))
    )
    tickets = islice(state.tickets.values(), TICKETS_SHOWN)
    timeline = _timeline(state)
    latest: dict[str, Story | None] = {}
    for span in timeline:
        story = latest[span["udid"]] = daemon.stories.known(span["handle"])
        span |= present({"trouble": story and story.trouble})
    fleet = router.overview() if (router := router_of(daemon)) else None
    hub_problem = [fleet["problem"]] if fleet and "problem" in fleet else []
    return {
        "server": {
            **version_info(),
            "url": daemon.url,
            "pid": os.getpid(),
            "virtual": daemon.virtual,
            "uptime_ms": milliseconds(trio.current_time() - daemon.started),
            "memory": resident_bytes(os.getpid()),
        },
        "now": milliseconds(time.time()),
        "counts": {
            "total": len(devices),
            "booted": sum(device.running for device in devices),
            "leased": len(state.leases),
            "waiting": len(state.tickets),
            "max_sims": state.rules.max_booted or None,
        },
        "memory": budget(state),
        "warnings": [*daemon.notices, *hub_problem, *find_warnings(tree, state)],
        "devices": [
            _device(daemon, d, screenshots.get(d.udid), latest.get(d.udid)) for d in devices
        ],
        "queue": [present(views.ticket_row(state, t, n)) for n, t in enumerate(tickets, 1)],
        "work": [_work(operation) for operation in daemon.operations.values()],
        "timeline": timeline,
        "fleet": fleet,
        "tree": measured(tree),
    }


def actions_of(daemon: Daemon, handle: str) -> Sequence[Action]:
    """The latest actions of a lease that lives or lately ended, oldest first."""
    if live := next((r for r in daemon.live_leases.values() if r.record.handle == handle), None):
        return list(live.actions.recent)[-ACTIONS_SHOWN:]
    if any(span["handle"] == handle for span in _timeline(daemon.state)):
        lines = daemon.stories.records.read_actions(handle)[-ACTIONS_SHOWN:]
        return [brief(action) for action in decode(lines)]
    raise Failure(Code.NOT_FOUND, "No recent lease has that handle. The timeline lists them.")


def _device(
    daemon: Daemon, device: Device, screenshot: Screenshot | None, story: Story | None
) -> Fields:
    """`story` is that of its present lease, or else of its last."""
    row = views.device_row(daemon, device)
    row["story"] = story
    if lease := daemon.state.holder_of(device):
        live = daemon.live_leases.get(lease.id)
        last_action = live.actions.recent[-1] if live and live.actions.recent else None
        ttl = lease.ticket.ttl if row["lease"].get("picked_up", True) else GRANT_LAPSE
        extras = {"ttl_ms": milliseconds(ttl), "last_action": last_action}
        row["lease"] |= present(extras)
    return present(row | {"screenshot_at": screenshot and milliseconds(screenshot.taken_at)})


def _work(operation: Operation) -> Fields:
    """Work that outlasts its call, such as a build. Its id would let anybody cancel it."""
    action, lasting = operation.request.action, operation.request.lasting
    return {
        "tool": action.tool,
        "summary": action.summary,
        "asked_at": milliseconds(operation.asked_at),
        "progress": operation.progress or (lasting and lasting.status),
    }


def _timeline(state: State) -> list[Fields]:
    """Who held what, in order of grant. A lease that lives has no `ended_at`."""
    spans = [*map(_live_span, state.leases.values()), *filter(None, map(_span, state.endings))]
    for span in spans:
        device = state.devices.get(span["udid"])
        span["device"] = device.identity.title if device else span["device"] or span["udid"]
    return sorted(map(present, spans), key=lambda span: span["granted_at"])


def _live_span(lease: Lease) -> Fields:
    return {
        **views.requester(lease.ticket),
        "udid": lease.udid,
        "granted_at": milliseconds(lease.granted_at),
    }


def _span(ending: Ending) -> Fields | None:
    if ending.granted_at is None:
        return None
    return {
        "handle": ending.handle,
        "session_id": ending.session_id,
        "client": ending.client,
        "task": ending.task,
        "udid": ending.udid,
        "device": ending.device,
        "granted_at": milliseconds(ending.granted_at),
        "ended_at": milliseconds(ending.ended_at),
        "code": ending.code,
        "why": ending.why,
    }
