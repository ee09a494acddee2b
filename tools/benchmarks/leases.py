"""What the pool adds to the cost of a call, and of a hand-over."""

import os
import statistics
import time
from functools import partial

import trio

from sim_mcp.core.model.boot_budget import BOOTS_AT_ONCE
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.support.waiting import eventually
from tools.benchmarks._bare import bare_server, raw_client
from tools.benchmarks._common import Figure, daemon_on, medians, scratch_mac, timed

BOOTS = 8


async def measure():
    with scratch_mac([DeviceSpec("iPhone 17")] * (BOOTS + 1)) as mac:
        async with (
            bare_server() as bare_url,
            daemon_on(mac) as daemon,
            raw_client(bare_url) as bare,
            raw_client(await daemon.ready(), daemon.token) as ours,
            raw_client(await daemon.ready(), daemon.token) as waiter,
        ):
            noop = partial(bare.call, "noop")
            hand_overs = await _hand_overs(mac, ours, waiter, noop)
            return [*await _heartbeats(mac, ours, noop), *hand_overs]


async def _heartbeats(mac, ours, noop):
    grant = await ours.call("lease_acquire", session_id="bench")
    lease = {"lease_id": grant["lease_id"]}
    heartbeat = partial(ours.call, "lease_heartbeat", **lease)
    await medians(noop, heartbeat, rounds=200)
    listings = len(mac.calls("simctl", "list", "-j"))
    bare, idle = await medians(noop, heartbeat, rounds=1500)
    for _ in range(20):
        await ours.call("app_uninstall", bundle_id=SAMPLE_BUNDLE_ID, **lease)
        await ours.call("ui_describe", **lease)
    listings = len(mac.calls("simctl", "list", "-j")) - listings

    with mac.inject("simctl", "boot", hang=True):
        for _ in range(BOOTS):
            await ours.call("lease_acquire", session_id="booting", wait_sec=0)
        await eventually(lambda: len(mac.calls("simctl", "boot")) == BOOTS_AT_ONCE + 1)
        _, booting = await medians(noop, heartbeat, rounds=1500)
    return [
        Figure("no-op on the bare SDK and hypercorn", bare, "ms"),
        Figure("lease_heartbeat / no-op", idle / bare, "x", at_most=1.3),
        Figure(
            f"lease_heartbeat with {BOOTS} boots asked for / idle", booting / idle, "x", at_most=1.5
        ),
        Figure("device listings during gated calls", listings, at_most=0),
    ]


async def _hand_overs(mac, holder, waiter, noop):
    plain, bare, fsync = await _time_hand_overs(mac, holder, waiter, noop, rounds=150)
    used, _, _ = await _time_hand_overs(mac, holder, waiter, noop, rounds=15, use="ui_describe")
    return [
        Figure("from lease_release to the waiter's grant", plain, "ms"),
        Figure("the same / no-op", plain / bare, "x", at_most=5),
        Figure("the same, with a companion to stop and its setting to undo", used, "ms"),
        Figure("one fsync on this disk", fsync, "ms"),
    ]


async def _time_hand_overs(mac, holder, waiter, noop, rounds, use=None):
    request = {"session_id": "bench", "udid": mac.udids[0]}
    grant, samples = await holder.call("lease_acquire", **request), []
    for _ in range(rounds):
        if use:
            await holder.call(use, lease_id=grant["lease_id"])
        ticket = await waiter.call("lease_acquire", **request)
        async with trio.open_nursery() as nursery:
            release = partial(holder.call, "lease_release", lease_id=grant["lease_id"])
            nursery.start_soon(_release_soon, release, released := [])
            grant = await waiter.call("queue_status", ticket_id=ticket["ticket_id"], wait_sec=30)
            took = (time.perf_counter() - released[0]) * 1000
        await noop()
        samples.append((took, await timed(noop), _fsync(mac.folder / "probe")))
    await holder.call("lease_release", lease_id=grant["lease_id"])
    return map(statistics.median, zip(*samples, strict=True))


async def _release_soon(release, released):
    await trio.sleep(0.01)  # The waiter's poll must be open first.
    released.append(time.perf_counter())
    await release()


def _fsync(path):
    with path.open("wb", buffering=0) as file:
        file.write(bytes(4096))
        began = time.perf_counter()
        os.fsync(file.fileno())
        return (time.perf_counter() - began) * 1000
