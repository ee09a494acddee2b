"""What apps write to stdout and stderr."""

from pathlib import Path

import pytest

from sim_mcp.features.apps.printing.output_file import MAX_FILE, OutputFile
from sim_mcp.virtual.ui.app import App
from tests.features.apps.scene import TROUBLED, Scene
from tests.support.rig import Holder, open_rig
from tests.support.waiting import eventually


def say(scene, text, stream="stdout"):
    with scene.mac.host.device(scene.udid) as device:
        App(device, TROUBLED, device.data["launches"][TROUBLED]).print(text, stream)


def files(scene):
    return list(Path(scene.mac.host.device(scene.udid).folder).glob("data/tmp/*/*.std*"))


def texts(reply):
    return [line.partition("] ")[2] for line in reply.get("printed", "").splitlines()]


@pytest.mark.parametrize("habits", [[], ["on_the_mac", "at_offset"]])
async def test_prints_are_in_replies_once_and_in_the_log(scene, habits):
    scene.configure(output=habits)
    await scene.launch()
    assert (await scene.act("print"))["printed"] == ["Loaded 3 orders"]
    say(scene, "\n".join(f"row {number} é" for number in range(9)))
    say(scene, "Uncaught Kotlin exception", "stderr")
    latest = ["… 7 more; see sim_log_show", "row 7 é", "row 8 é", "Uncaught Kotlin exception"]
    assert (await scene.act())["printed"] == latest
    assert "printed" not in await scene.launch()
    assert len(files(scene)) == 2, "those of the first run have gone"

    assert len(texts(await scene.ok("sim_log_show", process="Troubled"))) == 11
    assert texts(await scene.ok("sim_log_show", process="Other")) == []
    wanted = """process == "Troubled" AND eventMessage CONTAINS[c] 'LOADED'"""
    assert texts(await scene.ok("sim_log_show", predicate=wanted)) == ["Loaded 3 orders"]
    assert "left out" in (await scene.ok("sim_log_show", predicate="messageType == error"))["note"]
    short = await scene.ok("sim_log_show", max_chars=200)
    assert len(short["printed"] + short["log"]) <= 200 and "Kotlin" in short["printed"]


async def test_an_app_that_a_link_started_is_said_not_to_be_captured(scene):
    await scene.act("print")
    assert "app_launch" in (await scene.ok("sim_log_show"))["note"]


async def test_files_stay_small_and_hold_nothing_after_the_lease(make_mac, no_hidden_crash):
    mac = make_mac()
    async with open_rig(mac) as rig:
        scene = await Scene.set_up(rig, session_id="first")
        await scene.launch()
        await scene.act("print")
    async with open_rig(mac) as rig:
        holder = Holder(rig.connection, scene.holder.grant)
        say(scene, "token hunter2")
        assert (await holder.ok("ui_wait", label="Troubled"))["printed"] == ["token hunter2"]
        await holder.ok("lease_release")
        await eventually(lambda: not any(file.stat().st_size for file in files(scene)))

        say(scene, "hunter2\n" * MAX_FILE)
        await eventually(lambda: not any(file.stat().st_size for file in files(scene)))
        second = await rig.acquire("second", udid=scene.udid)
        assert "printed" not in await second.ok("sim_log_show") and not files(scene)


@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_no_line_is_lost_or_repeated_as_a_file_is_emptied(tmp_path, mode):
    output, sent, read = OutputFile(tmp_path / "out"), [], []
    with output.path.open(mode, buffering=0) as app:
        for batch in range(40):
            lines = [f"{batch} {number} {'x' * 90}" for number in range(1000)]
            sent += lines
            content = "".join(f"{line}\n" for line in lines).encode()
            for part in (content[:-50], content[-50:], b""):
                app.write(part)
                read += output.read()[0]
            assert output.path.stat().st_blocks * 512 < 2 * MAX_FILE
        app.write(b"no newline")
    assert read + output.read(is_last=True)[0] == [*sent, "no newline"]
