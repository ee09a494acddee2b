"""Getting a lease back after losing its id."""

from sim_mcp.core.model.records import Criteria
from sim_mcp.daemon.features import FEATURES
from sim_mcp.toolkit.spread import Borrower, borrow
from sim_mcp.virtual import DeviceSpec
from tests.support.rig import Holder, open_rig

RESUME = {"session_id": "s", "resume": True}


async def test_every_dead_end_leads_back_to_the_lease(serve, one_iphone):
    rig = await serve(one_iphone)
    holder = await rig.with_sample_app("s", task="fix the login")
    ticket = await rig.enqueue("s")
    dead_ends = [
        ticket["reason"],
        (await rig.fails("busy", "lease_acquire", session_id="s", queue=False))["error"],
        (await rig.fails("invalid_argument", "ui_describe"))["error"],
        (await rig.fails("unknown_lease", "ui_describe", lease_id=holder.handle))["error"],
        (await rig.fails("unknown_ticket", "queue_status", ticket_id="lost"))["error"],
        (await rig.fails("held", "sim_shutdown", udid=holder.udid))["error"],
    ]
    assert [text for text in dead_ends if "resume=true" not in text] == []
    assert "resume" not in (await rig.enqueue("another"))["reason"]

    back = await rig.ok("lease_acquire", **RESUME)
    assert back.items() >= {"lease_id": holder.id, "resumed": True, "task": "fix the login"}.items()
    assert [row["ticket_id"] for row in back["other_tickets"]] == [ticket["ticket_id"]]
    live = rig.daemon.live_leases[holder.id]
    for feature in FEATURES:
        assert back.keys() >= {k for k, v in feature.recap(rig.daemon, live).items() if v}
    assert "com.example.Sample" in str(back)


async def test_udid_chooses_among_several_even_after_a_restart(make_mac):
    async with open_rig(mac := make_mac()) as rig:
        holders = [await rig.acquire("s", task=task) for task in ("one", "two")]
    async with open_rig(mac) as rig:
        refusal = await rig.fails("ambiguous", "lease_acquire", **RESUME)
        assert [(row["udid"], row["task"]) for row in refusal["choices"]] == [
            (holders[0].udid, "one"),
            (holders[1].udid, "two"),
        ]
        back = await rig.ok("lease_acquire", **RESUME, udid=holders[1].udid.lower())
        assert back["lease_id"] == holders[1].id
        await rig.fails("nothing_to_resume", "lease_acquire", **RESUME, device="iPad")


async def test_a_kind_or_a_version_resumes_an_ipad_too(serve, make_mac):
    rig = await serve(make_mac([DeviceSpec("iPad Air")]))
    holder = await rig.acquire("s", device="iPad")
    for condition in ({"kind": "simulator"}, {"osVersion": holder.grant["osVersion"]}):
        assert (await rig.ok("lease_acquire", **RESUME, **condition))["lease_id"] == holder.id


async def test_a_ticket_is_resumed_in_its_place_and_nothing_is_never_a_new_request(rig):
    refusal = await rig.fails("nothing_to_resume", "lease_acquire", **RESUME)
    assert "Check the session_id" in refusal["error"]
    holder = await rig.acquire()
    ticket = await rig.enqueue("s", udid=holder.udid)
    back = await rig.ok("lease_acquire", **RESUME)
    assert (back["ticket_id"], back["position"]) == (ticket["ticket_id"], 1)
    await holder.ok("lease_release")
    successor = Holder(rig.connection, await rig.ok("lease_acquire", **RESUME, wait_sec=120))
    await successor.ok("lease_release")
    refusal = await rig.fails("nothing_to_resume", "lease_acquire", **RESUME)
    assert "because it was released" in refusal["error"]


async def test_a_lease_that_the_daemon_works_on_is_not_given_out(rig):
    async with borrow(rig.daemon, Borrower("s", "client", "run the tests"), Criteria()):
        await rig.fails("nothing_to_resume", "lease_acquire", **RESUME)
