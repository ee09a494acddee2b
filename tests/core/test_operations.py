"""Work that outlasts its call: order, joining, kept results, progress and cancelling."""

from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import pytest
import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.operations import Lasting, progress_listener, report_progress
from sim_mcp.features.apps import simulator_apps
from sim_mcp.toolkit import perform, start_or_collect
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.support.waiting import eventually, is_alive


@pytest.fixture
async def holder(rig):
    return await rig.acquire()


async def until_waiting(rig, holder, count):
    await eventually(lambda: len(rig.actor(f"lease/{holder.handle}")._unanswered) == count)


@asynccontextmanager
async def dropped(rig, holder, tool, **arguments):
    """A call whose client gives up at the end of the block."""
    async with trio.open_nursery() as nursery:
        nursery.start_soon(partial(holder.call, tool, **arguments))
        yield
        nursery.cancel_scope.cancel()
    await until_waiting(rig, holder, 0)


async def install_past_its_call(rig, holder):
    with rig.mac.inject("simctl", "install", hang=True):
        async with dropped(rig, holder, "app_install", app_path=str(rig.mac.sample_app)):
            await eventually(lambda: rig.mac.calls("simctl", "install"))
    await eventually(lambda: not rig.daemon.operations)


@pytest.mark.parametrize(
    ("tools", "sent"),
    [
        (["install", "install"], ["install"]),
        (["install", "uninstall", "install"], ["install", "uninstall", "install"]),
    ],
)
async def test_an_install_joins_the_one_under_way_unless_an_input_came_between(
    rig, holder, tools, sent
):
    arguments = {
        "install": {"app_path": str(rig.mac.sample_app)},
        "uninstall": {"bundle_id": SAMPLE_BUNDLE_ID},
    }
    async with trio.open_nursery() as nursery:
        with rig.mac.inject("simctl", "install", hang=True):
            for count, tool in enumerate(tools, 1):
                nursery.start_soon(partial(holder.ok, f"app_{tool}", **arguments[tool]))
                await until_waiting(rig, holder, count)
    assert [call.args[1] for call in rig.mac.calls("simctl") if "install" in call.args[1]] == sent
    await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, observe=False)


@pytest.mark.parametrize(("meanwhile", "installs"), [(None, 1), ("rebuild", 2), ("uninstall", 2)])
async def test_a_repeat_collects_an_install_that_still_holds(rig, holder, meanwhile, installs):
    await install_past_its_call(rig, holder)
    if meanwhile == "rebuild":
        (rig.mac.sample_app / "new.png").touch()
    elif meanwhile == "uninstall":
        await holder.ok("app_uninstall", bundle_id=SAMPLE_BUNDLE_ID)
    repeat = await holder.ok("app_install", app_path=str(rig.mac.sample_app))
    assert (repeat["status"], repeat["bundle_id"]) == ("installed", SAMPLE_BUNDLE_ID)
    assert len(rig.mac.calls("simctl", "install")) == installs


async def test_a_dropped_install_that_failed_is_done_again(rig, holder):
    with rig.mac.inject("simctl", "install", fail=(1, "No.")):
        await install_past_its_call(rig, holder)
    await holder.ok("app_install", app_path=str(rig.mac.sample_app))


async def test_only_an_input_that_ran_outdates_work(rig, holder):
    may_end, runs = trio.Event(), []

    async def work(name, lease):
        runs.append(name)
        await may_end.wait()

    def call(name, patience=0):
        lasting, action = Lasting(name, "at work", outdated_by_input=True), Action(name, "")
        options = {"is_input": True, "patience": patience}
        return start_or_collect(
            rig.daemon, holder.id, action, partial(work, name), lasting, **options
        )

    first = await call("a")
    with pytest.raises(Failure, match="not sent"):
        await perform(rig.daemon, holder.id, Action("tap", ""), work, is_input=True, patience=0)
    assert await call("a") == first
    may_end.set()
    await call("b", 60)
    await call("a", 60)
    assert runs == ["a", "b"]


async def test_a_dropped_pull_is_not_what_its_repeat_gets(rig, holder, monkeypatch):
    rig.mac.install(holder.udid)
    pull = {"bundle_id": SAMPLE_BUNDLE_ID}
    note = Path((await holder.ok("app_pull_container", **pull))["source"], "Documents", "note")
    note.write_text("old")
    real, copied, may_end = simulator_apps.SimulatorApps.pull, trio.Event(), trio.Event()

    async def slow(*args):
        result = await real(*args)
        copied.set()
        await may_end.wait()
        return result

    monkeypatch.setattr(simulator_apps.SimulatorApps, "pull", slow)
    async with dropped(rig, holder, "app_pull_container", **pull):
        await copied.wait()
    may_end.set()
    note.write_text("new")
    copy = (await holder.ok("app_pull_container", **pull))["path"]
    assert Path(copy, "Documents", "note").read_text() == "new"


async def test_a_trace_from_before_a_relaunch_is_not_collected_after_it(rig):
    holder = await rig.with_sample_app()
    await holder.ok("profile_trace", wait_sec=0)
    await eventually(lambda: not rig.daemon.operations)
    launched = await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, observe=False)
    assert (await holder.ok("profile_trace", wait_sec=120))["pid"] == launched["pid"]


async def test_work_is_cancelled_by_its_id_and_leaves_no_process_or_result(rig):
    holder = await rig.with_sample_app()
    with rig.mac.inject("xctrace", "record", hang=True):
        operation = {"operation_id": (await holder.ok("profile_trace", wait_sec=0))["operation_id"]}
        [recording] = await eventually(lambda: rig.mac.calls("xctrace", "record"))
        assert (await rig.ok("queue_cancel", **operation))["cancelled"] == "profile_trace"
        assert not is_alive(recording.pid)
    await rig.fails("not_found", "queue_cancel", **operation)
    await rig.fails("invalid_argument", "queue_cancel")
    assert (await holder.ok("lease_actions"))["actions"][-1]["error"] == "cancelled"
    assert (await holder.ok("profile_trace", wait_sec=120))["samples"]


async def test_work_without_a_lease_reports_progress_and_keeps_its_result_for_one_caller(rig):
    may_end, runs, heard = trio.Event(), [], []

    async def work(daemon):
        runs.append(daemon)
        report_progress("half way")
        await may_end.wait()
        return len(runs)

    lasting = Lasting("key", "counting")
    call = partial(start_or_collect, rig.daemon, None, Action("count", ""), work, lasting)
    progress_listener.set(heard.append)
    first, second = await call(patience=0.05), await call(patience=0)
    assert first["operation_id"] == second["operation_id"]
    assert (second["status"], second["progress"]) == ("counting", "half way")
    may_end.set()
    await eventually(lambda: not rig.daemon.operations)
    assert [await call(), await call()] == [1, 2]
    assert heard[-1] == "half way"


async def test_a_file_in_the_way_fails_one_call_and_no_other(rig):
    holder = await rig.with_sample_app()
    (rig.daemon.temporary_folder / "sim-mcp-videos").touch()
    async with trio.open_nursery() as nursery:
        with rig.mac.inject("simctl", "listapps", hang=True):
            nursery.start_soon(holder.ok, "app_list")
            await until_waiting(rig, holder, 1)
            assert "sim-mcp-videos" in (await holder.fails("storage", "video_start"))["error"]
    assert rig.actor(f"lease/{holder.handle}").snapshot().restarts == 0


@pytest.mark.crashes
@pytest.mark.parametrize("restarts", [False, True])
async def test_a_crash_whose_caller_hung_up_is_in_the_next_reply_and_no_other(rig, restarts):
    holder = await rig.with_sample_app(args=["-screen", "controls"])
    actions = rig.daemon.live_leases[holder.id].actions.recent
    await holder.ok("ui_describe")
    with rig.mac.inject("idb", "hid", hang=True):
        async with dropped(rig, holder, "ui_tap", id="crash"):
            await eventually(lambda: rig.mac.requests("hid"))
    await eventually(lambda: actions[-1].tool == "ui_tap" and untold(rig, holder))
    if restarts:
        rig.crash(f"lease/{holder.handle}")
    assert (await holder.ok("lease_heartbeat"))["crash"]["app"] == SAMPLE_BUNDLE_ID
    assert "crash" not in await holder.ok("lease_heartbeat")


def untold(rig, holder):
    """Whether any news waits for a reply."""
    return any(not each.delivery for each in rig.daemon.untold._news.get(holder.id, ()))
