"""What `doctor`, `selftest` and `status` say of a fleet."""

from datetime import timedelta

import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.cli import status
from sim_mcp.cli.selftest.fleet import try_fleet
from sim_mcp.fleet.trust import authority
from sim_mcp.host.home import Home
from tests.support.rig import environment_for, open_rig
from tests.support.waiting import eventually


async def checks(rig):
    found = (await rig.ok("doctor"))["checks"]
    return {each["name"]: each for each in found}


async def test_the_machines_a_lost_hub_and_an_old_certificate_are_reported(machines, monkeypatch):
    mini, laptop = await machines.pair()
    await laptop.acquire("agent", host="mini")

    async def summary():
        async with laptop.http() as http:
            state = (await http.get("/debug/state")).json()
        with (console := status._console()).capture() as shown:
            console.print(status.Group(*status._summary(state)))
        return " ".join(shown.get().split())

    async def shows_the_loan():
        return "agent@laptop" in (text := await summary()) and "mini present yes 1 0 0" in text

    await eventually(shows_the_loan)
    assert [each for each in (await checks(laptop)).values() if each["status"] == "fail"] == []
    daemon = laptop.daemon
    selftest = (daemon.home, daemon.settings, daemon.environment)
    assert (await try_fleet(*selftest))[0] == "ok"

    monkeypatch.setattr(authority, "MEMBER_LIFE", timedelta(days=3))
    machines.fleet.join(mini.mac, "mini")
    found = await checks(mini)
    assert found["certificate"]["status"] == "warn"
    assert "fleet add mini --force" in found["certificate"]["fix"]
    assert "launchd restart" in found["fleet"]["fix"]

    await machines.fleet.stop()
    await eventually(lambda: laptop.member.hub_problem)
    assert "mini silent" in await summary()
    assert (await checks(laptop))["fleet"]["status"] == "fail"
    verdict, detail = await try_fleet(*selftest)
    assert verdict == "FAIL" and "fleet hub --launchd" in detail


async def test_a_damaged_membership_is_named_before_the_daemon_starts(make_mac):
    membership = Home.locate(environment_for(mac := make_mac([]))).membership
    membership.parent.mkdir(parents=True)
    membership.write_text("{}")
    with pytest.raises(Failure, match="not a whole join file"):
        async with open_rig(mac):
            pass
