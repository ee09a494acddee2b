"""What becomes of calls and transfers when the hub, the network or a machine fails."""

import os
import shutil
import signal
import subprocess
import sys

import msgspec
from msgspec.structs import replace

from sim_mcp.daemon.catalogue import all_tools
from sim_mcp.fleet.fleet import Fleet
from sim_mcp.fleet.trust.hub import Hub, is_listening
from sim_mcp.fleet.trust.membership import Address
from sim_mcp.host.home import Home
from sim_mcp.toolkit import Leased
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.fleet.conftest import free_port
from tests.fleet.machines import LONG, QUICK, Background, in_touch
from tests.support.rig import Holder, environment_for
from tests.support.shared import require_program
from tests.support.waiting import eventually, is_alive

ACTION = {"tool": "app_uninstall", "bundle_id": SAMPLE_BUNDLE_ID}


def actions(mac):
    return mac.calls("simctl", "uninstall")


def outcome(reply):
    return reply.get("code"), reply.get("outcome")


async def works(caller, tool, **arguments):
    async def succeeds():
        return (reply := await caller.call(tool, **arguments))["ok"] and reply

    return await eventually(succeeds)


async def borrow_from_process(agent):
    """Its clock is real, so on a loaded machine any one call may come too late."""
    request = {"session_id": "s", "request_id": "r", "host": "mini", "wait_sec": 120}
    return Holder(agent.connection, await works(agent, "lease_acquire", **request))


async def test_without_the_hub_leases_stand_and_open_work_finishes_when_it_is_back(
    machines, nursery, tmp_path
):
    mini, laptop = await machines.pair(simulators=2)
    holder, hub = await laptop.acquire(host="mini"), machines.fleet
    with mini.mac.inject("uninstall", hang=True):
        action = Background(nursery, holder, **ACTION)
        await eventually(lambda: actions(mini.mac))
        await hub.stop()
        await eventually(lambda: laptop.member.hub_problem)
        refused = await holder.call("ui_describe")
        assert outcome(refused) == ("unreachable", "refused") and "hub" in refused["error"]
        await (await mini.acquire()).ok("lease_heartbeat")
    await eventually(lambda: not is_alive(actions(mini.mac)[0].pid))
    await hub.start()
    assert (await action.result())["ok"]
    assert len(actions(mini.mac)) == 1

    app = shutil.copytree(mini.mac.sample_app, tmp_path / "Sample.app")
    (app / "big").write_bytes(os.urandom(3 * 2**20))
    mini.relay.cut_at = mini.relay.carried + 2**20
    install = Background(nursery, holder, "app_install", app_path=str(app))
    await eventually(lambda: mini.relay.is_cut)
    await hub.stop()
    mini.relay.mend()
    await hub.start()
    assert (await install.result())["status"] == "installed"
    assert len(mini.mac.calls("simctl", "install")) == 1


async def test_a_partition_gives_unknown_and_a_sleeping_mac_never_runs_a_stale_call(
    machines, nursery
):
    mini, laptop = await machines.pair()
    holder = await laptop.acquire(host="mini")
    running = Fleet.of(mini.daemon)._incoming._running["laptop"]

    async def gives_up(call):
        def has_ended():
            laptop.clock.now += LONG
            return call.has_ended

        await eventually(has_ended)
        assert outcome(await call.result()) == ("unreachable", "unknown")

    with mini.mac.inject("uninstall", hang=True):
        action = Background(nursery, holder, **ACTION)
        await eventually(lambda: actions(mini.mac))
        behind_it = Background(nursery, holder, **ACTION)
        await eventually(lambda: len(running) == 2)
        mini.relay.cut()
        await gives_up(action)
        await gives_up(behind_it)
        # Its turn comes before the Mac has concluded that nobody waits any more.
        mini.clock.now += QUICK.silence + QUICK.beat
    await eventually(lambda: len(running) < 2)
    mini.clock.now += LONG
    await eventually(lambda: not laptop.member.hub_problem)
    mini.relay.mend()
    await in_touch(laptop, mini)

    async def has_followed_every_earlier_input():
        reply = await holder.call("app_terminate", bundle_id=SAMPLE_BUNDLE_ID)
        return reply["code"] == "not_running"

    await eventually(has_followed_every_earlier_input)
    logged = [each["tool"] for each in (await works(holder, "lease_actions"))["actions"]]
    assert logged.count("app_uninstall") == len(actions(mini.mac)) == 1

    mini.relay.cut()
    stale = Background(nursery, holder, **ACTION)
    await eventually(lambda: Fleet.of(laptop.daemon)._borrowing._calls._open)
    await gives_up(stale)

    async def is_refused_as_silent():
        laptop.clock.now += 1
        if laptop.member.why_unusable("mini"):
            reply = await holder.call("lease_heartbeat")
            assert outcome(reply) == ("unreachable", "refused")
            return "mini has been silent" in reply["error"]
        return False

    await eventually(is_refused_as_silent)
    mini.clock.now += LONG
    mini.relay.mend()
    await in_touch(laptop, mini)
    await works(holder, "lease_heartbeat")
    assert len(actions(mini.mac)) == 1


async def test_a_killed_lender_leaves_its_call_unknown_and_its_lease_alive(
    machines, nursery, spawn_daemon
):
    mac = machines.mac()
    machines.fleet.join(mac, "mini")
    lender, laptop = spawn_daemon(mac, SIM_MCP_LEND_TO="laptop"), await machines.borrower()
    holder = await borrow_from_process(laptop)
    with mac.inject("uninstall", hang=True):
        action = Background(nursery, holder, **ACTION)
        await eventually(lambda: actions(mac))
        await lender.kill_9()
        await spawn_daemon(mac, SIM_MCP_LEND_TO="laptop").ready()
    lost = await action.result()
    assert outcome(lost) == ("unreachable", "unknown") and "restarted" in lost["error"]
    await works(holder, "lease_heartbeat")
    assert len(actions(mac)) == 1


async def test_the_calls_of_a_caller_that_left_or_a_killed_borrower_are_cancelled(
    machines, nursery, spawn_daemon
):
    mini, mac = await machines.lender(), machines.mac(0)
    machines.fleet.join(mac, "laptop")
    borrower = spawn_daemon(mac)

    async def reading(holder):
        count = len(mini.mac.calls("listapps"))
        call = Background(nursery, holder, "app_list")
        return call, (await eventually(lambda: mini.mac.calls("listapps")[count:]))[0].pid

    async with borrower.agent() as agent:
        holder = await borrow_from_process(agent)
        with mini.mac.inject("listapps", hang=True):
            call, pid = await reading(holder)
            call.scope.cancel()
            await eventually(lambda: not is_alive(pid), 25)

            call, pid = await reading(holder)
            borrower.process.send_signal(signal.SIGSTOP)
            call.scope.cancel()
            await borrower.kill_9()

            def is_cancelled():
                mini.clock.now += LONG
                return not is_alive(pid)

            await eventually(is_cancelled, 25)
    async with spawn_daemon(mac).agent() as agent:
        await works(agent, "lease_heartbeat", lease_id=holder.id)


async def test_another_version_is_listed_or_refuses_what_it_does_not_know(machines, monkeypatch):
    mini, laptop = await machines.pair()
    holder, tools = await laptop.acquire(host="mini"), Fleet.of(mini.daemon).lending._tools
    monkeypatch.delitem(tools, "app_list")
    monkeypatch.setitem(
        tools, "lease_actions", replace(all_tools()["lease_actions"], arguments=Leased)
    )
    for tool, more in [("app_list", {}), ("lease_actions", {"limit": 3})]:
        assert outcome(await holder.call(tool, **more)) == ("other_version", "refused")

    future = {"is": "Beat", "protocol": 2, "version": "9.0", "clock": "of another type"}
    link = Fleet.of(mini.daemon).link
    monkeypatch.setattr(
        mini.member, "beat", lambda to="all": link.send(to, "beat", msgspec.msgpack.encode(future))
    )
    await eventually(lambda: laptop.member.peers["mini"].beat.protocol == 2)
    refused = await holder.call("lease_heartbeat")
    assert outcome(refused) == ("other_version", "refused") and "9.0" in refused["error"]
    assert not laptop.member.present()


async def test_strangers_and_removed_or_unlisted_machines_get_nothing(machines, serve, tmp_path):
    mini, laptop = await machines.pair(lend_to="laptop,stranger")

    async def refusal(rig):
        return outcome(await rig.call("lease_acquire", session_id="s", host="mini"))

    unlisted = await machines.borrower("unlisted")
    await in_touch(unlisted, mini)
    assert await refusal(unlisted) == ("not_lent", "refused")
    unlisted.member.why_unusable = lambda name: None
    assert await refusal(unlisted) == ("unreachable", "refused")

    # It trusts our hub, but another authority has signed its certificate.
    address, mac = Address("127.0.0.1", machines.fleet.port), machines.mac(0)
    other_hub = Hub(Home(tmp_path / "another fleet" / "state.json"))
    other_hub.create(address, address)
    path = machines.fleet.join(mac, "unused")
    foreign = other_hub.add("stranger", path, lends=True, borrows=True, force=True)
    replace(foreign, authority=Fleet.of(mini.daemon).membership.authority).copy(path, path)
    stranger = await serve(mac)
    member = Fleet.of(stranger.daemon).member
    await eventually(lambda: "connecting" not in member.hub_problem)
    assert await refusal(stranger) == ("unreachable", "refused")
    assert not member.peers and "stranger" not in mini.member.peers

    machines.fleet.remove("laptop")
    await eventually(lambda: "does not admit" in (laptop.member.hub_problem or ""))
    assert await refusal(laptop) == ("unreachable", "refused")
    assert not list(mini.daemon.state.requests())


async def test_a_hub_without_tls_is_told_nothing(machines):
    port = free_port()
    argv = [require_program("nats-server"), "--addr", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as impostor:
        try:
            await eventually(lambda: is_listening(impostor.pid))
            mini = await machines.add("mini", machines.mac(0), via=port)
            await eventually(lambda: "does not speak TLS" in mini.member.hub_problem)
        finally:
            impostor.kill()


def test_a_daemon_that_has_joined_nothing_imports_neither_the_fleet_nor_its_client(make_mac):
    script = """
import os, sys, trio
from sim_mcp.cli import process

async def main():
    home = process.Home.locate(os.environ)
    async with process.open_daemon(home, home.settings(os.environ), os.environ):
        print([name for name in sys.modules if name.startswith(("nats", "sim_mcp.fleet"))])

trio.run(main)
"""
    environment = environment_for(make_mac([]))
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"[]\n"
