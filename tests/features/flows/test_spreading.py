import json
import os
import shutil
from functools import partial
from pathlib import Path

import pytest
import trio
from PIL import Image

from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.features.builds.project import Project
from tests.features.flows.running import (
    SHORT_WAITS,
    TO_THE_END,
    launch,
    on_an_iphone,
    picture,
    write,
)
from tests.support.waiting import eventually


def runs_of(reply):
    return json.loads(Path(reply["report"]).read_bytes())


async def test_each_flow_runs_on_each_device_and_none_is_held_idle(rig, tmp_path):
    folder, project = tmp_path / "flows", Project(rig.mac, tmp_path / "shop")
    for name in ("a", "b"):
        write(folder / f"{name}.yaml", f"{launch('welcome')}\n- assertVisible: Welcome")
    write(folder / "slow.yaml", "- tapOn: Absent", "tags: [slow]")
    other = await rig.acquire("other", device="iPhone 17")
    arguments = {"path": str(folder), "session_id": "me", "app": str(project.folder)}
    arguments |= {"devices": ["iPhone 17", "iPhone 17 Pro"], "tags": ["!slow"]}
    project.copy_scheme("Staging")
    project.add_script("Mark", f'echo "$MARK" > {tmp_path}/mark')
    arguments |= {"scheme": "Staging", "build_env": {"MARK": "mine"}}

    async def only_waits():
        reply = await rig.ok("flow_run", wait_sec=0.1, **arguments)
        is_half_done = reply.get("progress", "").startswith("2 of 4 done")
        return is_half_done and len(rig.daemon.state.leases) == 1

    await eventually(only_waits)
    assert "Staging" in project.builds()[0].args and (tmp_path / "mark").read_text() == "mine\n"
    project.title("Edited")
    await other.ok("lease_release")
    reply = await rig.ok("flow_run", **TO_THE_END, **arguments)
    assert (reply["passed"], reply["devices"], len(json.dumps(reply)) < 500) == (4, 2, True)
    assert "SampleApp.swift changed after the app was built" in reply["warnings"][0]
    ran = {(run["flow"], run["device"]) for run in runs_of(reply)}
    assert ran == {(flow, device) for flow in "ab" for device in arguments["devices"]}
    assert not (rig.daemon.state.leases or rig.daemon.state.tickets)


async def test_every_device_gets_the_build_that_the_run_began_with(rig, tmp_path):
    app = Path(shutil.copytree(rig.mac.sample_app, tmp_path / "Sample.app"))
    (app / "edition").write_text("first")
    other = await rig.acquire("other", device="iPhone 17 Pro")
    arguments = {"path": write(tmp_path / "flow.yaml", "- launchApp"), "app": str(app)}
    arguments |= {"session_id": "me", "devices": [other.udid], **TO_THE_END}
    async with trio.open_nursery() as nursery:
        nursery.start_soon(partial(rig.ok, "flow_run", **arguments))
        await eventually(lambda: rig.daemon.state.tickets)
        (app / "edition").write_text("second")
        await other.ok("lease_release")
    installed = rig.mac.host.device(other.udid).data["apps"][SAMPLE_BUNDLE_ID]["Path"]
    assert Path(installed, "edition").read_text() == "first"
    assert not list(rig.daemon.home.folder.rglob("edition"))


@pytest.mark.usefixtures("no_screenshots")
async def test_a_sequence_stops_at_a_failure_and_a_lost_lease_costs_no_run(rig, tmp_path):
    folder = tmp_path / "flows"
    for name, condition in {"one": "true", "two": "false", "three": "true"}.items():
        write(folder / f"{name}.yaml", f'- assertTrue: "{condition}"')
    write(folder / "free.yaml", "- launchApp")
    order = "executionOrder: {continueOnFailure: false, flowsOrder: [one, two, three]}"
    (config := tmp_path / "nightly.yaml").write_text(order)
    arguments = {"path": str(folder), "session_id": "me", "app": str(rig.mac.sample_app)}
    arguments |= {"devices": ["17 pro"], "config": str(config)}
    with rig.mac.inject("simctl", "launch", hang=True, times=1):
        await rig.ok("flow_run", wait_sec=0, **arguments)
        await eventually(lambda: rig.mac.calls("simctl", "launch"))
        await rig.ok("lease_release", lease_id=next(iter(rig.daemon.state.leases)))
        reply = await rig.fails("flows_failed", "flow_run", **TO_THE_END, **arguments)
    verdicts = {run["flow"]: run["verdict"] for run in runs_of(reply)}
    assert verdicts == {"one": "passed", "two": "failed", "three": "not_run", "free": "passed"}


async def test_cancelling_or_editing_stops_the_run_and_undoes_its_variant(rig, tmp_path):
    flows = await on_an_iphone(rig, tmp_path)
    path = write(flows.file, "- extendedWaitUntil: {visible: Absent, timeout: 500000}")
    arguments = {"path": path, "variants": ["dark"], "wait_sec": 0.1}

    async def is_waiting():
        reply = await flows.holder.ok("flow_run", **arguments)
        return "extendedWaitUntil" in reply.get("progress", "") and reply["operation_id"]

    def appearance():
        return rig.mac.host.device(flows.holder.udid).data["appearance"]

    first = await eventually(is_waiting)
    os.utime(path, (1, 1))
    second = await eventually(is_waiting)
    assert (list(rig.daemon.operations), appearance()) == ([second], "dark") and first != second
    await rig.ok("queue_cancel", operation_id=second)
    assert appearance() == "light"


@pytest.mark.usefixtures("no_screenshots")
async def test_variants_have_their_own_baselines_and_leave_no_trace(serve, make_mac, tmp_path):
    rig = await serve(make_mac([DeviceSpec("iPhone 17")]), **SHORT_WAITS)
    flows = await on_an_iphone(rig, tmp_path)
    await flows.holder.ok("sim_configure", appearance="dark", observe=False)
    commands = f"{launch('welcome')}\n- assertScreenshot: {{path: home, thresholdPercentage: 99.9}}"
    reply = await flows.passes(commands, variants=["default", "light+large-text+de+landscape"])
    plain, varied = map(Path, reply["new_baselines"])
    assert plain == flows.file.parent / "home" / "iPhone 17-iOS 26.png"
    assert (picture(plain).size, picture(varied).size) == ((402, 874), (874, 402))
    sent = str([call.args for call in rig.mac.calls("simctl")])
    assert all(word in sent for word in ("accessibility-extra-large", "AppleLanguages", "light"))
    assert rig.daemon.ledger.undo_log(flows.holder.udid).changed.keys() & {
        *("appearance", "text size", "language", "locale", "orientation")
    } == {"appearance"}
    assert rig.mac.host.device(flows.holder.udid).data["appearance"] == "dark"

    def paint(top, bottom):
        (image := picture(plain)).paste("black", (0, top, 402, bottom))
        image.save(plain)

    Image.new("RGB", (30, 30)).save(flows.file.with_name("other.png"))
    assert (
        "other.png has another shape"
        in (await flows.passes("- assertScreenshot: other"))["warnings"][0]
    )
    paint(0, 54)
    assert "new_baselines" not in await flows.passes(commands)
    paint(600, 620)
    failure = await flows.fails("unmet", commands)
    assert failure["baseline"] == str(plain) and "must be 99.9%" in failure["error"]
    marked = picture(failure["difference"])
    is_red = [marked.getpixel((marked.width - 200, y)) == (255, 0, 64) for y in (30, 610, 700)]
    assert is_red == [False, True, False]


async def test_bad_arguments_are_refused_before_a_lease_is_taken(rig, tmp_path):
    path = write(tmp_path / "flow.yaml", "- launchApp")
    for code, words, arguments in [
        ("invalid_argument", "session_id", {"session_id": None}),
        ("invalid_argument", "Did you mean dark", {"variants": ["drak"]}),
        ("invalid_argument", "names nothing", {"app": str(tmp_path / "No.app")}),
        ("no_match", "iPhone 99", {"devices": ["iPhone 99"]}),
        ("bad_flow", "Did you mean tapOn", {"path": write(tmp_path / "bad.yaml", "- tapon: x")}),
    ]:
        given = {"path": path, "session_id": "me", **TO_THE_END} | arguments
        assert words in (await rig.fails(code, "flow_run", **given))["error"]
    assert not rig.mac.calls("simctl", "boot")
