import json
import os
import shutil
from functools import partial
from pathlib import Path

import httpx2
import pytest
import trio
from msgspec.structs import replace

from sim_mcp.core.lease import news
from sim_mcp.daemon.catalogue import all_tools, tools_for_peers
from sim_mcp.fleet import borrowing, lending
from sim_mcp.fleet.borrowing import Borrowing
from sim_mcp.fleet.fleet import Fleet
from sim_mcp.fleet.model.listing import Entry
from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.toolkit.reference import arguments
from sim_mcp.toolkit.remote import Remote
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.core.test_news import next_crash, unsent
from tests.features.builds.project import APP, BASKET, Project
from tests.fleet.machines import Background, in_touch
from tests.support.waiting import eventually

PNG = b"\x89PNG\r\n\x1a\n"
SAMPLE = {"bundle_id": SAMPLE_BUNDLE_ID}


def own_copy(mac, tmp_path):
    return Path(shutil.copytree(mac.sample_app, tmp_path / "my build" / "Sample.app"))


def is_on(rig, path):
    return Path(path).is_relative_to(rig.daemon.temporary_folder) and Path(path).exists()


async def test_a_machine_without_xcode_drives_another_macs_simulator(machines, tmp_path):
    mini, laptop = await machines.pair()
    holder = await laptop.acquire("me", host="Mini", task="Sign in")
    assert (holder.id.endswith("@mini"), holder.grant["host"]) == (True, "mini")
    assert (await mini.row(holder.udid))["lease"]["session_id"] == "me@laptop"
    assert not laptop.daemon.notices

    app = own_copy(mini.mac, tmp_path)
    for file in app.iterdir():
        os.utime(file, (1e9, 1e9))
    installed = await holder.ok("app_install", app_path=str(app))
    assert (installed["app_path"], installed["built_at"][:4]) == (str(app), "2001")
    launched = await holder.ok("app_launch", **SAMPLE)
    assert ('"Sign in"' in launched.text, launched["build"]["path"]) == (True, str(app))
    missing = await holder.fails("bad_bundle", "app_install", app_path=f"{tmp_path}/No.app")
    assert missing["error"].startswith(f"{tmp_path}/No.app does not exist")
    await holder.fails("bad_bundle", "app_install", app_path=str(tmp_path))

    shot = await holder.ok("ui_screenshot")
    assert is_on(laptop, shot["path"])
    assert Path(shot["path"]).read_bytes()[:4] == shot.picture[:4] == b"\x89PNG"
    assert "path" not in await holder.ok("video_start")
    movie = await holder.ok("video_stop")
    assert is_on(laptop, movie["path"]) and Path(movie["path"]).stat().st_size == movie["bytes"]
    out = tmp_path / "out"
    kept = await holder.ok("ui_screenshot", save_to=str(out / "login.png"))
    assert Path(kept["path"]) == out / "login.png" and (out / "login.png").exists()
    report = await holder.ok("lease_actions", format="report", save_to=str(out))
    assert Path(report["path"]).parent == out
    assert "video_stop" in Path(report["path"], report["html"]).read_text()
    pulled = await holder.ok("app_pull_container", **SAMPLE, container="app", output_dir=str(out))
    assert Path(pulled["path"]).parent == out
    assert Path(pulled["path"], "Info.plist").read_bytes() == (app / "Info.plist").read_bytes()
    await holder.ok("sim_configure", media=shot["path"])

    view = await holder.ok("stream_start")
    assert view["url"] == view["streamUrl"] and view["url"].startswith(laptop.url)
    async with httpx2.AsyncClient(timeout=60, **LOOPBACK) as http:
        async with http.stream("GET", view["url"]) as moving:
            seen = b""
            async for data in moving.aiter_bytes():
                if (seen := seen + data).count(b"\xff\xd8") > 1:
                    break
        await holder.ok("stream_stop")
        assert (await http.get(view["url"])).status_code == 404

    no_xcode = await laptop.fails(
        "missing_program", "app_build", **Project(mini.mac, tmp_path / "project").args
    )
    assert "Builds run where the worktree is" in no_xcode["error"]
    assert (await laptop.ok("lease_acquire", session_id="me", resume=True))["lease_id"] == holder.id
    await mini.fails("nothing_to_resume", "lease_acquire", session_id="me@laptop", resume=True)
    ticket = await laptop.enqueue(host="mini")
    await holder.ok("video_start")
    assert is_on(laptop, (await holder.ok("lease_release", session_id="me"))["video"])
    assert (await laptop.collect(ticket)).udid == holder.udid
    await holder.fails("lease_ended", "ui_describe")
    await holder.fails("lease_ended", "app_install", app_path=str(app))
    assert "app_install" in {each["tool"] for each in (await holder.ok("lease_actions"))["actions"]}


async def test_a_rebuild_sends_only_what_changed_and_a_long_transfer_answers_early(
    machines, tmp_path, nursery, monkeypatch
):
    mini, laptop = await machines.pair()
    holder, app = await laptop.acquire(host="mini"), own_copy(mini.mac, tmp_path)
    (app / "Frameworks").mkdir()
    (app / "Frameworks/big").write_bytes(os.urandom(3 * 2**20))
    (app / "empty").touch(0o755)
    (app / "old").write_text("old")
    (app / "link").symlink_to("Frameworks/big")

    async def install(app):
        before = mini.relay.carried
        await holder.ok("app_install", app_path=str(app))
        copy = Path(mini.mac.calls("simctl", "install")[-1].args[-1])
        assert copy.is_relative_to(mini.daemon.temporary_folder)
        assert content_of(copy) == content_of(app)
        return mini.relay.carried - before

    assert await install(app) > 3 * 2**20
    (app / "old").unlink()
    (app / "new").write_bytes(os.urandom(2**19))
    assert 2**19 < await install(app) < 2**20
    first_copy = Path(mini.mac.calls("simctl", "install")[-1].args[-1])
    await holder.ok("app_launch", **SAMPLE, observe=False)
    assert (await holder.ok("app_install", app_path=str(app)))["already_installed"]
    await holder.fails("not_running", "app_terminate", **SAMPLE)
    moved = Path(shutil.copytree(app, tmp_path / "next build" / "Sample.app", symlinks=True))
    (moved / "new").write_text("small")
    assert await install(moved) < 2**19
    assert not first_copy.exists()

    (app / "link").unlink()
    (app / "link").symlink_to("../secret")
    refused = await holder.fails("bad_file_list", "app_install", app_path=str(app))
    assert refused["outcome"] == "refused"

    (moved / "more").write_bytes(os.urandom(2 * 2**20))
    mini.relay.cut_at = mini.relay.carried + 2**19
    slow = Background(nursery, holder, "app_install", app_path=str(moved))
    await eventually(lambda: mini.relay.is_cut)
    [operation] = mini.daemon.operations.values()
    assert operation.request.lasting.status == "installing"
    mini.relay.mend()
    assert (await slow.result())["status"] == "installed"

    # A tool that cannot answer `installing` has not run yet, and its file goes on coming.
    (photo := tmp_path / "photo.png").write_bytes(PNG + os.urandom(2**20))
    with monkeypatch.context() as patch:
        patch.setattr(lending, "PATIENCE", 0)
        early = await holder.fails("still_copying", "sim_configure", media=str(photo))
    assert early["outcome"] == "refused" and not mini.mac.calls("simctl", "addmedia")
    await eventually(lambda: list(mini.daemon.temporary_folder.rglob(photo.name)))
    await holder.ok("sim_configure", media=str(photo))

    # On the way back the tool has run, so a repeat must only collect its files.
    pull = {**SAMPLE, "container": "app", "output_dir": str(tmp_path / "out")}
    with monkeypatch.context() as patch:
        patch.setattr(borrowing, "PATIENCE", 0)
        patch.setattr(borrowing, "LONG_RESULT_BYTES", 2**20)
        assert (await holder.ok("app_pull_container", **pull))["status"] == "copying"
        # After an input, the same call means the container as it is now.
        await holder.call("app_terminate", **SAMPLE)
        assert (await holder.ok("app_pull_container", **pull))["status"] == "copying"
    pulled = Path((await holder.ok("app_pull_container", **pull))["path"])
    assert (pulled / "more").read_bytes() == (moved / "more").read_bytes()
    logged = [each["tool"] for each in (await holder.ok("lease_actions"))["actions"]]
    assert logged.count("app_pull_container") == 2


def content_of(folder):
    def describe(path):
        if path.is_symlink() or path.is_dir():
            return path.is_symlink() and path.readlink()
        return path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns

    return {path.relative_to(folder): describe(path) for path in folder.rglob("*")}


async def test_a_borrower_reaches_nothing_but_its_own_leases(machines, tmp_path, monkeypatch):
    mini, laptop = await machines.pair(
        lend_to="laptop,other", simulators=2, SIM_MCP_HOST_PROXY="on"
    )
    other = await machines.borrower("other")
    await in_touch(other, mini)
    holder, local = await laptop.acquire(host="mini"), await mini.acquire()
    for tool, more in [
        ("sim_shutdown", {"udid": local.udid, "force": True}),
        ("sim_memory_warning", {"force": True}),
        ("sim_log_show", {"udid": local.udid}),
        ("camera_start", {**SAMPLE, "source": "webcam"}),
        ("net_proxy_start", {"scope": "host"}),
        ("debug_launch", {"path": "/bin/true"}),
    ]:
        assert (await holder.fails("not_lent", tool, **more))["outcome"] == "refused"
    for kind in ("device", "mac", "harness"):
        await laptop.fails("not_lent", "lease_acquire", session_id="s", host="mini", kind=kind)
    await other.fails("unknown_lease", "lease_heartbeat", lease_id=holder.id)
    await laptop.fails("unknown_lease", "lease_release", lease_id=f"{local.id}@mini")
    ticket = await laptop.enqueue(host="mini")
    await other.fails("unknown_ticket", "queue_cancel", ticket_id=ticket["ticket_id"])
    await laptop.ok("queue_cancel", ticket_id=ticket["ticket_id"])
    forward = Fleet.of(laptop.daemon).forward
    for tool, more in [("sim_boot", {"udid": local.udid}), ("pool_status", {})]:
        with pytest.raises(Exception, match="without a lease"):
            await forward("mini", tool, more)

    # A path that its tool forgot to declare, here one that is read inside the lease's operation.
    forgetful = replace(all_tools()["net_proxy_start"], remote=Remote())
    monkeypatch.setitem(Fleet.of(mini.daemon).lending._tools, "net_proxy_start", forgetful)
    (tmp_path / "ca.pem").touch()
    await holder.fails("not_lent", "net_proxy_start", origin_ca=str(tmp_path / "ca.pem"))

    # A sender that does not check its own list.

    app = str(tmp_path / "A.app")
    for inputs in [
        {app: (Entry(""), Entry("../escaped"))},
        {app: (Entry(""), Entry("up", target="/"), Entry("up/escaped"))},
        {f"{app}/../../escaped": (Entry(""),)},
    ]:

        async def offer(*_, inputs=inputs):
            return inputs

        monkeypatch.setattr(Borrowing, "_offer", offer)
        await holder.fails("bad_file_list", "app_install", app_path=app)
    assert not list(mini.daemon.temporary_folder.rglob("escaped"))


async def test_builds_run_here_and_their_apps_and_tests_there(machines, tmp_path):
    mini, laptop = await machines.pair(has_xcode=True)
    project, holder = Project(laptop.mac, tmp_path / "worktree"), await laptop.acquire(host="mini")
    first = await holder.ok("app_run", **project.args)
    assert ('"Sign in"' in first.text, first["build"]["worktree"]) == (True, str(project.folder))
    assert (await holder.ok("app_run", **project.args, observe=False))["already_installed"]
    project.edit(BASKET, "price * count", "price * count * count")
    project.title("Hello")
    stale = (await holder.ok("app_launch", **SAMPLE, observe=False))["build"]
    assert APP in stale["sources_changed"] and "sources" not in stale

    await holder.ok("lease_release")
    order = {"session_id": "s", "simulators": 1, "only": ["SampleTests"]}
    tested = await laptop.fails("tests_failed", "test_run", **project.args, **order)
    await eventually(lambda: not mini.daemon.state.leases)
    [failure] = tested["failures"]
    assert (failure["file"], failure["line"]) == (project.file("SampleTests/BasketTests.swift"), 6)
    assert len(json.loads(Path(tested["report"]).read_text())["tests"]) == tested["passed"] + 1
    assert list(Path(tested["report"]).parent.glob("test-*.xcresult"))
    assert mini.mac.calls("xcodebuild") == mini.mac.calls("xcodebuild", "test-without-building")
    assert mini.mac.calls("xcodebuild") and not project.test_runs()


NOT_SENT = {
    "lease_acquire": {"path"},  # A harness is not lent.
    "debug_launch": {"path"},  # Refused.
    "app_pull_container": {"path"},  # Inside the container.
}
PATH_WORDS = {"path", "paths", "file", "files", "dir", "folder", "media", "dsym", "binary", "ca"}


def test_every_argument_that_looks_like_a_path_is_declared():
    for name, tool in tools_for_peers().items():
        if "simulator" not in tool.handlers or tool.remote.runs_here:
            continue
        declared = {
            *tool.remote.inputs,
            *tool.remote.names,
            tool.remote.results_folder,
            tool.remote.copy_to,
        } - {None}
        described = {
            each.name.replace("[]", ""): each.notes.lower()
            for each in arguments(tool)
            if each.type != "boolean"
        }
        assert {place.partition(".")[0] for place in declared} <= described.keys(), name
        paths = {
            argument
            for argument, notes in described.items()
            if argument.replace(".", "_").rpartition("_")[2] in PATH_WORDS
            or any(words in notes for words in ("absolute", "path of", " file"))
        }
        assert paths - declared == NOT_SENT.get(name, set()), name


async def test_a_borrower_keeps_the_news_of_a_lost_reply_and_a_release_gets_the_last(machines):
    mini, laptop = await machines.pair()
    holder = await laptop.acquire("me", host="mini")
    [live] = mini.daemon.live_leases.values()
    news.tell(mini.daemon, live, {"crash": "A"})
    async with unsent(partial(holder.ok, "lease_heartbeat")):
        pass
    assert await next_crash(holder) == "A"
    async with trio.open_nursery() as nursery:
        nursery.start_soon(partial(holder.call, "ui_wait", label="Nothing", timeout=600))
        await eventually(lambda: live.actions.running)
        news.tell(mini.daemon, live, {"crash": "B"})
        released = await holder.ok("lease_release")
    assert (released["crash"], released.get("earlier_crash")) == ("B", None)
