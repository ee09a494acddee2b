import os
from contextlib import ExitStack

import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.features.proxy import host_proxy
from sim_mcp.features.proxy.networksetup import NETWORKSETUP, SUDO, Networksetup
from sim_mcp.host.programs import Finder
from sim_mcp.host.runner import Runner
from sim_mcp.host.sidecar.journal import Journal, replay
from sim_mcp.virtual import VirtualMac, network
from sim_mcp.virtual.apps.feed import BUNDLE_ID
from sim_mcp.virtual.origin import HEADLINE
from tests.features.proxy.support import client, launch_feed, load, mock
from tests.support.rig import Holder
from tests.support.waiting import eventually, is_alive

NAME = "USB 10/100 LAN; $(touch x)"
PORT = 45678


def set_up_network(mac, **changes):
    """One service, whose owner has used a proxy before."""
    service = network.new_service()
    for kind in "webproxy", "securewebproxy":
        service[kind] |= {"server": "127.0.0.1", "port": 8888}
    services = {"Off": network.new_service(enabled=False), NAME: service | changes}
    mac.host.configure(network=services)
    return services


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


def driver(mac, journal):
    finder = Finder(str(mac.bin), {}, fallbacks=())
    return Networksetup(Runner(finder, mac.environment(), Journal(journal), timeout=60))


async def test_each_connection_goes_to_its_own_lease_and_the_rest_pass_unread(serve, mac, origin):
    before = set_up_network(mac)
    rig = await serve(mac, SIM_MCP_HOST_PROXY=1, SIM_MCP_SWEEP_MS=200)
    one, other = await rig.acquire("one"), await rig.acquire("other", ttl_ms=2000)
    busy = ExitStack()
    busy.enter_context(rig.daemon.live_leases[other.id].in_use())
    for holder, headline in (one, "One"), (other, "Other"):
        await holder.ok("net_proxy_start", scope="host", rules=[mock(headline)])
        await launch_feed(mac, holder)
    assert (await load(one, "web-view"), await load(other, "web-view")) == ("One", "Other")

    async with client(network.secure_proxy(mac.host)[1], origin.certificate) as person:
        assert (await person.get(f"{origin.url}/feed")).json() == {"headline": HEADLINE}
        for text in "first", "second" * 50_000:
            echo = await person.post(f"http://127.0.0.1:{origin.port}/a?b=c", content=text)
            assert (echo.json()["path"], echo.json()["body"]) == ("/a?b=c", text)
            assert echo.headers["connection"] == "close"
        assert [(await each.ok("net_flows"))["total"] for each in (one, other)] == [1, 1]

        await one.ok("net_proxy_stop")
        assert (await load(one, "web-view"), await load(other, "web-view")) == (HEADLINE, "Other")
        assert (await person.get(f"{origin.url}/feed")).is_success
    await other.ok("net_proxy_stop")
    assert network.services(mac.host) == before

    await other.ok("net_proxy_start", scope="host")
    assert network.secure_proxy(mac.host)
    busy.close()
    await eventually(lambda: network.services(mac.host) == before)
    await eventually(lambda: not mac.running_apps(other.udid))
    assert "expired" in (await other.call("net_proxy_status"))["error"]


@pytest.mark.crashes
async def test_the_host_proxy_outlives_a_crash_and_retries_a_failed_restore(
    serve, mac, origin, monkeypatch
):
    monkeypatch.setattr(host_proxy, "RETRY_SECONDS", 0.1)
    before = set_up_network(mac)
    rig = await serve(mac, SIM_MCP_HOST_PROXY=1)
    holder, actor = await rig.acquire(), rig.actor("host-proxy")
    names = [child.name for child in rig.daemon.root.snapshot().children]
    assert names.index("host-proxy") < names.index("pool")
    origin.headers["Cache-Control"] = "max-age=3600"
    await launch_feed(mac, holder)
    assert await load(holder) == HEADLINE
    trust = {"origin_ca": str(origin.certificate)}
    await holder.ok("net_proxy_start", scope="host", rules=[mock("Other", "/other")], **trust)
    await holder.fails("not_proxied", "ui_tap", id="refresh")
    await launch_feed(mac, holder)
    assert await load(holder) == HEADLINE
    await holder.ok("net_proxy_set_rules", rules=[mock("Mocked")])
    assert await load(holder) == "Mocked", "neither of the two earlier answers is cached"
    assert [child.name for child in actor.snapshot().children] == ["front"]

    rig.crash("host-proxy")
    await eventually(lambda: actor.snapshot().restarts and not actor.snapshot().jobs)
    await launch_feed(mac, holder)
    await eventually(lambda: not actor.snapshot().jobs)
    assert await load(holder, "web-view") == "Mocked"

    mac.host.configure(admin=False)
    await holder.fails("host_proxy_failed", "net_proxy_stop")
    assert await load(holder, "web-view") == HEADLINE
    mac.host.configure(admin=True)
    await eventually(lambda: network.services(mac.host) == before)
    await eventually(lambda: not actor.snapshot().children)


async def test_kill_9_restores_the_host_and_a_restart_brings_the_proxy_back(
    spawn_daemon, mac, origin
):
    before = set_up_network(mac)
    mac.host.configure(admin=False, sudoers=True)
    daemon = spawn_daemon(mac, SIM_MCP_HOST_PROXY=1)
    async with daemon.agent() as agent:
        holder = await agent.acquire()
        await holder.ok("net_proxy_start")
        await launch_feed(mac, holder)
        started = await holder.ok("net_proxy_start", scope="host", rules=[mock("Kept")])
        assert await load(holder) == "Kept"
    assert network.secure_proxy(mac.host)

    await daemon.kill_9()
    await eventually(lambda: network.services(mac.host) == before and not is_alive(started["pid"]))
    assert BUNDLE_ID in mac.running_apps(holder.udid)

    async with spawn_daemon(mac, SIM_MCP_HOST_PROXY=1).agent() as agent:
        holder = Holder(agent.connection, holder.grant)
        status = await holder.ok("net_proxy_status")
        assert (status["port"], status["rule_count"]) == (started["port"], 1)
        assert "restart" in status["note"]
        assert (await load(holder), await load(holder, "web-view")) == ("Kept", "Kept")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pac": "file:///proxy.pac"}, "automatic proxy configuration"),
        ({"discovery": True}, "auto-discovery"),
        ({"webproxy": {"on": True, "server": "127.0.0.1", "port": 1, "login": False}}, "web proxy"),
        ({"webproxy": {"on": False, "server": "127.0.0.1", "port": 1, "login": True}}, "password"),
    ],
)
async def test_somebody_elses_proxy_is_never_overridden(mac, journal, changes, cause):
    before = set_up_network(mac, **changes)
    with pytest.raises(Failure, match=cause):
        await driver(mac, journal).point_at(PORT)
    assert network.services(mac.host) == before


async def test_nothing_changes_without_the_right_or_without_a_journal(mac, journal, tmp_path):
    before = set_up_network(mac)
    with pytest.raises(Failure, match="cannot write its journal"):
        await driver(mac, tmp_path / "missing" / "journal").point_at(PORT)
    mac.host.configure(admin=False)
    with pytest.raises(Failure, match=r"admin privileges.*sudo without a password"):
        await driver(mac, journal).point_at(PORT)
    assert network.services(mac.host) == before
    replay(journal)
    assert not journal.exists()


@pytest.mark.parametrize("undoer", ["daemon", "guardian"])
async def test_a_failed_undo_is_kept_and_the_persons_edit_is_spared(mac, journal, undoer):
    async def undo():
        if undoer == "guardian":
            replay(journal)
        else:
            await driver(mac, journal).restore()

    expected = set_up_network(mac)
    await driver(mac, journal).point_at(PORT)
    services = network.services(mac.host)
    for each in services, expected:
        each[NAME]["webproxy"] |= {"on": True, "port": 9999}
    mac.host.configure(network=services, admin=False)
    try:
        await undo()
    except Failure as failure:
        assert "not all restored" in str(failure)
    assert network.secure_proxy(mac.host) == ("127.0.0.1", PORT)
    mac.host.configure(admin=True)
    await undo()
    assert network.services(mac.host) == expected
    assert not Journal(journal).host_changes


async def test_a_service_that_never_had_a_proxy_is_switched_off_again(mac, journal):
    await driver(mac, journal).point_at(PORT)
    replay(journal)
    assert not network.secure_proxy(mac.host)
    assert not mac.calls("networksetup", "Thunderbolt Bridge")


def test_a_virtual_mac_hides_the_real_networksetup_and_sudo(mac, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for program in NETWORKSETUP, SUDO:
        (tmp_path / program.name).touch(0o755)
        (mac.bin / program.name).unlink()
        finder = Finder(VirtualMac(mac.folder).environment()["PATH"], {})
        assert finder.find(program) == str(mac.bin / program.name)
