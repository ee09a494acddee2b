"""Getting a simulator, keeping it and giving it back."""

from typing import Annotated

import trio
from msgspec import Meta, field

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.settings import Milliseconds
from sim_mcp.core import pool_client
from sim_mcp.core.actor import PATIENCE, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import news
from sim_mcp.core.model.records import Criteria, Kind, LeaseSpec
from sim_mcp.core.model.refusals import require_session, ticket_over
from sim_mcp.core.pool.messages import Finish, Patience, Poll, TicketStatus
from sim_mcp.core.remote import calling_machine
from sim_mcp.daemon.tools import resume, views
from sim_mcp.kinds.simulator.slimming import Categories, known_features, split_categories
from sim_mcp.toolkit import (
    EVERY_KIND,
    Arguments,
    BundleId,
    Effect,
    Fields,
    Leased,
    MaxChars,
    Name,
    Seconds,
    Toolset,
    absolute_path,
    doc,
    fit_rows,
)
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.remote import Remote
from sim_mcp.toolkit.replies import MAX_CHARS, present
from sim_mcp.toolkit.router import acquire_anywhere, shared_queue

toolset = Toolset("lease", kinds=EVERY_KIND)

Condition = Annotated[str, Meta(max_length=200)]
OwnSession = Annotated[Name | None, doc("Checked if given")]


class LeaseAcquire(Arguments):
    """Lease a simulator for your sole use (an iPhone by default). Gives a lease_id, or if all are
    busy a ticket_id for queue_status."""

    session_id: Annotated[Name, doc("Names you in every call, e.g. your worktree")]
    resume: Annotated[bool, doc("Get this session's lost lease_id back")] = False
    client: Annotated[Name | None, doc("Default: your MCP client")] = None
    task: Annotated[Annotated[str, Meta(max_length=1000)] | None, doc("Shown to others")] = None
    udid: Condition | None = None
    device: Annotated[Condition | None, doc("Part of its name")] = None
    os_version: Annotated[Condition | None, doc('"26" or "26.5"')] = field(
        default=None, name="osVersion"
    )
    platform: Annotated[Condition | None, doc("iOS, watchOS, ...")] = None
    host: Annotated[Name | None, doc("A Mac of your fleet")] = None
    wait_sec: Annotated[Seconds | None, doc("Hold the call until granted")] = None
    request_id: Annotated[Name | None, doc("Random; repeat it on a retry")] = None
    queue: Annotated[bool, doc("false: fail if busy")] = True
    auto_boot: Annotated[bool, doc("false: only a running one")] = True
    fresh: Annotated[bool, doc("A clean one, deleted at release")] = False
    slim: Annotated[bool | None, doc("Save memory; lasting, breaks push and StoreKit")] = None
    slim_except: Categories | None = None
    requires: Annotated[
        tuple[Condition, ...], Meta(max_length=50), doc("push, storekit, universal-links, ...")
    ] = ()
    stream: Annotated[bool, doc("Also give a streamUrl to watch")] = False
    ttl_ms: Annotated[Milliseconds | None, doc("Idle time until it expires")] = None
    kind: Annotated[
        Kind | None, doc("Default simulator. device: a phone; mac, harness: an app")
    ] = None
    bundle_id: Annotated[BundleId | None, doc("mac")] = None
    app_name: Annotated[Name | None, doc("mac, harness")] = None
    url: Annotated[Name | None, doc("harness")] = None
    path: Annotated[str | None, doc("harness: a debug build to launch, with args and env")] = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)


_ONLY_FOR: dict[str, tuple[Kind, ...]] = {
    **dict.fromkeys(("slim", "slim_except", "requires", "stream", "fresh"), ("simulator",)),
    **dict.fromkeys(("url", "path", "args", "env"), ("harness",)),
    "bundle_id": ("mac",),
    "app_name": ("mac", "harness"),
}


def _spec(args: LeaseAcquire) -> LeaseSpec:
    kind = args.kind or "simulator"
    for name, kinds in _ONLY_FOR.items():
        if getattr(args, name) and kind not in kinds:
            raise invalid(f"`{name}` is only for kind {' or '.join(kinds)}, and this is {kind}.")
    conditions = (args.udid, args.device, args.os_version, args.platform)
    udid, device, os_version, platform = ((text or "").strip() or None for text in conditions)
    if args.fresh and (udid or not args.auto_boot):
        raise invalid("`fresh` boots a new simulator, so leave out `udid` and `auto_boot`.")
    features = known_features(args.requires)
    wanted = Criteria(udid, device, os_version, platform, features, kind, args.fresh)
    path = str(absolute_path("path", args.path)) if args.path else None
    return LeaseSpec(wanted, args.bundle_id, args.app_name, args.url, path, args.args, args.env)


@toolset.tool(Effect.CHANGES, core=True)
async def lease_acquire(daemon: Daemon, args: LeaseAcquire) -> Fields:
    if args.host and not daemon.fleet:
        raise invalid("This machine has joined no fleet, so leave out `host`.")
    if args.resume:
        return await _resume(daemon, args)
    ticket = pool_client.new_ticket(
        session_id=args.session_id,
        client=args.client or pool_client.calling_client.get(),
        task=args.task,
        request_id=args.request_id,
        ttl=(args.ttl_ms or daemon.settings.lease_ttl_ms) / 1000,
        auto_boot=args.auto_boot,
        may_queue=args.queue,
        slim=args.slim,
        slim_except=split_categories(args.slim_except),
        stream=args.stream,
        borrower=calling_machine(),
    )
    deadline = _deadline(args.wait_sec)
    acquire = pool_client.acquire if args.host else acquire_anywhere
    status = await acquire(daemon, ticket, _spec(args), args.wait_sec)
    fields = await _status(daemon, status, deadline, is_first=not status.reused)
    return {"queued": "lease_id" not in fields, **fields, "reused": status.reused or None}


async def _resume(daemon: Daemon, args: LeaseAcquire) -> Fields:
    wanted = _spec(args).wanted
    chooses = args.kind or wanted.udid or wanted.device or wanted.os_version or wanted.platform
    ticket, fields = resume.find(daemon, args.session_id, wanted if chooses else None)
    patience = Patience(args.wait_sec or 0, PATIENCE if args.wait_sec is None else args.wait_sec)
    deadline = _deadline(args.wait_sec)
    status = await ask(daemon.pool, Poll(ticket.id, patience))
    recap = resume.recap(daemon, ticket.lease_id) if status.lease else {}
    found = await _status(daemon, status, deadline, resumes=True)
    return {"queued": "lease_id" not in found, **found, **present(fields), **recap}


def _deadline(wait: float | None) -> float:
    """Until when a call waits for a Mac that has granted its ticket, and then fallen silent."""
    return trio.current_time() + (wait or 0)


async def _status(daemon: Daemon, status: TicketStatus, deadline: float, **how: bool) -> Fields:
    if status.placement:
        wait = deadline - trio.current_time()
        return await shared_queue(daemon).collect(status.placement, wait, **how)
    if status.lease:
        return views.grant(daemon, status.lease)
    return {
        "ticket_id": status.ticket.id,
        "handle": status.ticket.handle,
        "position": status.position,
        "reason": status.reason,
        **views.outlook(daemon, status.ticket),
    }


class LeaseRelease(Leased):
    """Give your simulator back, for the next in the queue. It stays booted."""

    session_id: OwnSession = None


@toolset.tool(Effect.DESTROYS, core=True, remote=Remote(results=("video",)))
async def lease_release(daemon: Daemon, args: LeaseRelease) -> Fields:
    lease = (live := daemon.live_lease(args.lease_id)).record
    require_session(lease.ticket, args.session_id, "Lease")
    for feature in daemon.features_for(lease.kind) if lease.ticket.borrower else ():
        await feature.before_remote_release(daemon, live)
    await news.gather(daemon, live)
    # Taken now, or a call that the release interrupts would take it.
    daemon.untold.take_back(lease.id)
    last_news = daemon.untold.with_news(lease.id, {})
    warnings = await ask(daemon.pool, Finish(lease.ticket.id, "released", "it was released"))
    successors = [
        successor for successor in daemon.state.leases.values() if successor.udid == lease.udid
    ]
    return last_news | {
        "released": lease.handle,
        "udid": lease.udid,
        "dispatched": [views.lease_row(daemon, successor) for successor in successors],
        "warnings": warnings or None,
    }


class LeaseHeartbeat(Leased):
    """Renew your lease across a long idle spell. Any other call with it renews it too."""

    session_id: OwnSession = None


@toolset.tool(Effect.CHANGES, core=True)
async def lease_heartbeat(daemon: Daemon, args: LeaseHeartbeat) -> Fields:
    lease = (live := daemon.live_lease(args.lease_id)).record
    require_session(lease.ticket, args.session_id, "Lease")
    if not live.is_in_use:
        await news.gather(daemon, live)
    ttl_ms = views.milliseconds(lease.ticket.ttl)
    return {"handle": lease.handle, "udid": lease.udid, "expires_in_ms": ttl_ms}


class LeaseList(Arguments):
    """List who holds which simulator, and for how much longer."""

    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.READS)
async def lease_list(daemon: Daemon, args: LeaseList) -> Fields:
    rows = [views.lease_row(daemon, lease) for lease in daemon.state.leases.values()]
    rows += views.borrowed_rows(daemon.state)
    return fit_rows("leases", rows, len(rows), args.max_chars)


class QueueStatus(Arguments):
    """Check your ticket: "waiting", or "assigned" with a lease_id. It lapses if not polled for 10
    minutes. Without a ticket_id, list the queue."""

    ticket_id: str | None = None
    wait_sec: Annotated[Seconds, doc("Hold the call until granted; 25 is good")] = 0
    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.READS, core=True)
async def queue_status(daemon: Daemon, args: QueueStatus) -> Fields:
    if not args.ticket_id:
        state = daemon.state
        rows = (views.ticket_row(state, t, n) for n, t in enumerate(state.tickets.values(), 1))
        return fit_rows("waiting", rows, len(state.tickets), args.max_chars)
    poll = Poll(args.ticket_id, Patience(args.wait_sec, args.wait_sec))
    deadline = _deadline(args.wait_sec)
    fields = await _status(daemon, await ask(daemon.pool, poll), deadline)
    return {"status": "assigned" if "lease_id" in fields else "waiting", **fields}


class QueueCancel(Arguments):
    """Leave the queue, or stop work that gave you an operation_id."""

    ticket_id: str | None = None
    operation_id: str | None = None
    session_id: OwnSession = None


@toolset.tool(Effect.DESTROYS, core=True)
async def queue_cancel(daemon: Daemon, args: QueueCancel) -> Fields:
    if args.operation_id and not args.ticket_id:
        return await _cancel_operation(daemon, args.operation_id)
    if args.operation_id or not args.ticket_id:
        raise invalid("Pass either `ticket_id` or `operation_id`.")
    if not (ticket := daemon.state.request(args.ticket_id)):
        raise ticket_over(daemon.state.ending_of(args.ticket_id))
    require_session(ticket, args.session_id, "Ticket")
    cancel = Finish(ticket.id, "cancelled", "it was cancelled", only_if_waiting=True)
    return {"cancelled": ticket.handle, "warnings": await ask(daemon.pool, cancel) or None}


async def _cancel_operation(daemon: Daemon, operation_id: str) -> Fields:
    if not (operation := daemon.operations.get(operation_id)):
        message = (
            "No work with that id is under way. If it has ended, repeat its call for the result."
        )
        raise Failure(Code.NOT_FOUND, message, outcome="refused")
    with trio.move_on_after(PATIENCE):
        await operation.cancel()
    return {"cancelled": operation.request.action.tool}
