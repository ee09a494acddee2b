import hashlib
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.daemon.catalogue import all_tools
from sim_mcp.fleet.borrowing import Borrowing
from sim_mcp.fleet.fleet import Fleet
from sim_mcp.fleet.transfers import Parcel
from sim_mcp.toolkit.remote import Remote
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from sim_mcp.virtual.origin import Origin
from tests.features.proxy.support import client
from tests.fleet.machines import in_touch
from tests.support.shared import require_program
from tests.support.waiting import eventually


async def test_a_mocked_file_follows_its_edits_and_no_key_leaves_the_machine(machines, tmp_path):
    require_program("mitmdump")
    mini, laptop = await machines.pair()
    holder, body = await laptop.acquire(host="mini"), tmp_path / "feed.json"
    body.write_text("first")
    rules = [{"match": {"url_regex": "/feed"}, "action": {"map_local": str(body)}}]
    with Origin(mini.mac) as origin:
        with_key = tmp_path / "both.pem"
        with_key.write_text(f"{origin.certificate.read_text()}-----BEGIN EC PRIVATE KEY-----")
        await holder.fails("invalid_argument", "net_proxy_start", origin_ca=str(with_key))
        assert not list(mini.daemon.temporary_folder.rglob("both.pem"))
        started = await holder.ok("net_proxy_start", rules=rules, origin_ca=str(origin.certificate))
        async with client(started["port"]) as web:
            url = f"http://127.0.0.1:{origin.port}/feed"
            assert (await web.get(url)).text == "first"
            body.write_text("edited")
            status = await holder.ok("net_proxy_status")
            assert status["mocks"][0]["action"]["map_local"] == str(body)
            assert (await web.get(url)).text == "edited"

            # As after a restart, when the borrower knows only what it has stored.
            fleet = Fleet.of(laptop.daemon)
            fleet._borrowing = Borrowing(laptop.daemon, fleet.member, fleet.transfers)
            body.write_text("edited again")
            await holder.ok("lease_heartbeat")
            assert (await web.get(url)).text == "edited again"
    await holder.ok("net_assert_flow", url_regex="/feed", min_count=3, timeout_sec=60)
    har = Path((await holder.ok("net_flows", har=True))["path"])
    assert har.is_relative_to(laptop.daemon.temporary_folder)
    assert len(json.loads(har.read_text())["log"]["entries"]) == 3


async def test_crash_reports_and_long_messages_cross_but_only_to_whom_they_are_offered(
    machines, monkeypatch
):
    mini, laptop = await machines.pair()
    holder = await laptop.acquire(host="mini")
    text = "é" * 200_000
    rules = [{"action": {"body": text}}]
    await holder.fails("no_proxy", "net_proxy_set_rules", rules=rules)

    mini.mac.install(holder.udid)
    await holder.ok(
        "app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=["-screen", "controls"], observe=False
    )
    await holder.ok("ui_tap", id="crash")

    async def reported():
        return (await holder.ok("app_crashes"))["crashes"]

    report = Path((await eventually(reported))[0]["path"])
    assert report.is_relative_to(laptop.daemon.temporary_folder)
    assert SAMPLE_BUNDLE_ID in report.read_text()

    other = await machines.borrower("other")
    await in_touch(other, mini)
    content = report.read_bytes()
    parcel = Parcel(hash=hashlib.sha256(content).digest(), size=len(content))
    assert await Fleet.of(laptop.daemon).transfers.unpack("mini", parcel) == content
    with pytest.raises(Failure):
        await Fleet.of(other.daemon).transfers.unpack("mini", parcel)

    # A result that its tool forgot to declare must not pass for a file of the borrower's.
    forgetful = replace(all_tools()["ui_screenshot"], remote=Remote())
    monkeypatch.setitem(Fleet.of(mini.daemon).lending._tools, "ui_screenshot", forgetful)
    assert (await holder.ok("ui_screenshot"))["path"].startswith("mini:/")
