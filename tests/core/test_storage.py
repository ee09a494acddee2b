import errno
import json
import os
from functools import partial
from pathlib import Path

import psutil
import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.host.home import Home
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.support.rig import Holder, environment_for, open_rig
from tests.support.waiting import eventually

FORMAT_1 = Path(__file__).with_name("state-format-1.json")


def state_file(mac):
    path = Path(environment_for(mac)["SIM_MCP_STATE_FILE"])
    path.parent.mkdir(exist_ok=True)
    return path


def fill_the_disk(monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", no_space)


async def test_a_grant_and_a_ticket_are_on_disk_when_they_are_answered(serve, monkeypatch):
    monkeypatch.setattr("sim_mcp.core.store.LAZY_WRITE_SECONDS", 3600)
    rig = await serve()
    holder = await rig.acquire()
    [stored] = json.loads(state_file(rig.mac).read_text())["pool"]["leases"]
    assert stored["ticket"]["lease_id"] == holder.id
    assert (await rig.enqueue(udid=holder.udid))["ticket_id"] in state_file(rig.mac).read_text()


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "pool": {"lea', b"[]", b"\xff\xfe"])
async def test_a_corrupt_state_file_is_set_aside_and_reported(serve, make_mac, content):
    state_file(mac := make_mac()).write_bytes(content)
    rig = await serve(mac)
    await rig.acquire()
    [kept] = state_file(mac).parent.glob("state.json.corrupt-*")
    assert kept.read_bytes() == content
    assert str(kept) in (await rig.ok("pool_status"))["warnings"][0]


async def test_a_state_file_from_a_later_release_is_left_alone(make_mac):
    state_file(mac := make_mac()).write_text('{"format": 99, "pool": 5}')
    with pytest.raises(Failure, match="has format 99"):
        async with open_rig(mac):
            pass
    assert state_file(mac).read_text() == '{"format": 99, "pool": 5}'


async def test_format_1_opens_whole(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17", booted=True)])
    mac.install(udid := mac.udids[0])
    with mac.host.device(udid) as device:
        device.launch(SAMPLE_BUNDLE_ID, [], {})
    stored = json.loads(FORMAT_1.read_text().replace("THE-UDID", udid))
    state_file(mac).write_text(json.dumps(stored))
    rig = await serve(mac)
    ended = await rig.fails("lease_ended", "lease_heartbeat", lease_id="lease_ended")
    assert "it was released" in ended["error"]
    holder = Holder(rig.connection, {"lease_id": "lease_held", "udid": "", "handle": ""})
    await holder.ok("lease_release", session_id="holder")
    assert (await rig.collect({"ticket_id": "ticket_waiting"})).grant["ttl_ms"] == 90_000
    assert mac.running_apps(udid) == {}


async def test_on_a_full_disk_a_grant_is_refused_not_forgotten(rig, monkeypatch):
    holder = await rig.acquire()
    ticket = await rig.enqueue(udid=holder.udid)
    fill_the_disk(monkeypatch)
    refusal = await rig.fails("storage", "lease_acquire", session_id="new", wait_sec=120)
    assert "No space left" in refusal["error"]
    assert "not on disk" in (await holder.ok("lease_release"))["warnings"][0]
    await rig.fails("storage", "queue_status", ticket_id=ticket["ticket_id"], wait_sec=120)
    assert holder.id in state_file(rig.mac).read_text()
    monkeypatch.undo()
    successor = await rig.collect(ticket)
    assert [row["handle"] for row in (await rig.ok("lease_list"))["leases"]] == [successor.handle]


async def test_after_a_restart_a_grant_that_nobody_heard_of_is_still_only_a_grant(make_mac):
    async with open_rig(mac := make_mac()) as rig:
        holder = await rig.acquire()
        ticket = await rig.enqueue(udid=holder.udid)
        await holder.ok("lease_release")
        await eventually(lambda: rig.daemon.live_leases)
    async with open_rig(mac) as rig:
        await rig.ok("queue_cancel", ticket_id=ticket["ticket_id"])
        assert (await rig.ok("lease_list"))["leases"] == []


async def test_after_a_restart_a_retry_finds_its_lease_though_nothing_can_be_listed(make_mac):
    async with open_rig(mac := make_mac()) as rig:
        holder = await rig.acquire(request_id="r1")
    mac.inject("simctl", "list", fail=(1, "CoreSimulatorService connection became invalid"))
    async with open_rig(mac) as rig:
        assert not rig.daemon.state.lapses
        assert (await rig.acquire(request_id="r1")).id == holder.id


async def test_a_deleted_folder_is_made_again_from_memory(spawn_daemon, one_iphone):
    home = Home(state_file(one_iphone))
    home.config.write_text("max_sims = 3")
    # A sweep would write the state file too.
    daemon = spawn_daemon(one_iphone, SIM_MCP_SWEEP_MS=3_600_000)
    async with daemon.agent() as agent:
        holder = await agent.acquire()
        await holder.ok("ui_describe")
        helpers = psutil.Process(daemon.pid).children()
        token = home.token_file.read_text()
        home.folder.rename(home.folder.with_name("trash"))
        await eventually(lambda: home.state_file.exists() and home.log.exists())
        assert (home.running().pid, home.token_file.read_text()) == (daemon.pid, token)
        assert home.config.read_text() == "max_sims = 3"
        guardian, companion = sorted(helpers, key=lambda process: process.pid)[:2]
        assert f'"pid":{companion.pid},' in home.journal.read_text()

        def new_guardian_holds_the_lock():
            children = psutil.Process(daemon.pid).children()
            paths = {file.path for child in children for file in child.open_files()}
            return not guardian.is_running() and str(home.cleanup_lock) in paths

        await eventually(new_guardian_holds_the_lock)
        assert companion.is_running()
    await daemon.kill_9()
    async with open_rig(one_iphone) as rig:
        assert not companion.is_running() or companion.status() == psutil.STATUS_ZOMBIE
        await rig.ok("lease_heartbeat", lease_id=holder.id)


async def test_health_fails_while_another_daemon_has_the_deleted_folder(rig):
    async def has_status(status):
        return (await http.get("/health")).status_code == status

    home = rig.daemon.home
    async with rig.http() as http:
        home.folder.rename(home.folder.with_name("trash"))
        with home.claimed():
            await eventually(partial(has_status, 503))
            assert "Another daemon holds" in (await rig.ok("pool_status"))["warnings"][0]
            await rig.fails("folder_lost", "lease_acquire", session_id="s", wait_sec=0)
            assert not home.state_file.exists()
        await eventually(partial(has_status, 200))
    await rig.acquire()
