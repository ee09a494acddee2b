"""Debug builds that the daemon launches."""

import os

import trio

from sim_mcp.kinds.harness import kind as harness
from tests.kinds.harness.support import ending_of
from tests.support.rig import open_rig
from tests.support.waiting import eventually, is_alive


async def test_a_build_is_launched_once_kept_at_release_and_replaced_when_rebuilt(
    rig, notes_build, starts
):
    spec = {"kind": "harness", "path": str(notes_build), "args": ["tauri"]}
    holders = []

    async def acquire():
        holders.append(await rig.acquire(request_id="retried", **spec))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(acquire)
        nursery.start_soon(acquire)
    await acquire()
    assert len({holder.id for holder in holders}) == len(starts()) == 1
    url = f"http://127.0.0.1:{holders[0].udid.split('-')[1]}"
    waiting = await rig.enqueue(kind="harness", url=url)
    await holders[0].ok("ui_tap", id="save")
    await holders[0].ok("lease_release")
    successor = await rig.collect(waiting)
    assert "Did: Save" in (await successor.ok("ui_describe")).text

    executable = notes_build / "Contents" / "MacOS" / "Notes"
    os.utime(executable, (1, 1))
    beside = await rig.acquire(**spec)
    assert [is_alive(pid) for pid in starts()] == [True, True]
    await successor.ok("lease_release")
    os.utime(executable, (2, 2))
    await rig.acquire(**spec)
    assert [is_alive(pid) for pid in starts()] == [False, True, True]

    assert (await beside.call("app_action", name="quit"))["outcome"] == "unknown"
    assert "its app quit with exit status 3" in (await ending_of(beside))["error"]


async def test_a_build_ends_when_idle_and_with_the_daemon_while_others_keep_their_leases(
    make_mac, no_hidden_crash, notes_build, starts, start_notes, monkeypatch
):
    mac, own = make_mac(), start_notes("appkit")
    # This dialect ignores the port that it is given, and here takes any.
    spec = {"kind": "harness", "path": str(notes_build), "args": ["appkit", "0"]}
    monkeypatch.setattr(harness, "SWEEP_SECONDS", 0.1)
    async with open_rig(mac) as rig:
        kept = await rig.acquire(kind="harness", url=own.url)
        launched = await rig.acquire(**spec)
        idle = await rig.acquire(**spec, env={"NOTES_ACCOUNT": "ada"})
        await idle.ok("lease_release")
        with monkeypatch.context() as patch:
            patch.setattr(harness, "IDLE_SECONDS", 0)
            await eventually(lambda: not is_alive(starts()[1]))
        await launched.ok("ui_describe")
    assert not is_alive(starts()[0])
    async with open_rig(mac) as rig:
        kept.connection = launched.connection = rig.connection
        assert "its app quit" in (await ending_of(launched))["error"]
        assert "Did: Save" in (await kept.ok("ui_tap", id="save")).text


async def test_two_builds_with_one_page_name_never_get_each_other_s_page(rig, monkeypatch):
    monkeypatch.setattr(harness, "LAUNCH_SECONDS", 0.2)
    common = {"kind": "harness", "path": "/bin/sleep", "app_name": "Notes"}
    mine, theirs = (common | {"session_id": who, "args": [who]} for who in ("600", "601"))

    async def granted(spec):
        reply = await rig.call("lease_acquire", **spec)
        return reply.get("code") != "timeout" and reply["udid"]

    await rig.fails("timeout", "lease_acquire", **mine)
    await rig.fails("busy", "lease_acquire", **theirs)
    apps = harness.Harnesses.of(rig.daemon).apps
    with apps.dialled("Notes", "first", "").connected():
        await rig.fails("busy", "lease_acquire", **theirs)
        assert await eventually(lambda: granted(mine)) == apps.pages()[0].udid
        await rig.fails("timeout", "lease_acquire", **theirs)
        with apps.dialled("Notes", "second", "").connected():
            assert await eventually(lambda: granted(theirs)) == apps.pages()[1].udid


async def test_a_build_that_cannot_serve_says_why(rig, notes_build, tmp_path, monkeypatch):
    async def refusal(code, path, **more):
        spec = {"session_id": "a", "kind": "harness", "path": str(path), **more}
        return await rig.fails(code, "lease_acquire", **spec)

    assert "does not exist" in (await refusal("bad_bundle", tmp_path / "None.app"))["error"]
    assert "not a Mac app" in (await refusal("bad_bundle", tmp_path))["error"]
    await refusal("bad_bundle", notes_build / "Contents" / "Info.plist")
    crashed = await refusal("launch_failed", notes_build)
    assert ("exit status 1" in crashed["error"], "IndexError" in crashed["output"]) == (True, True)
    await refusal("launch_failed", notes_build, env={"A=B": "C"})
    monkeypatch.setattr(harness, "LAUNCH_SECONDS", 0.2)
    assert "no harness" in (await refusal("timeout", "/bin/sleep", args=["600"]))["error"]
