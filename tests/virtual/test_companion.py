import asyncio
import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from grpclib import GRPCError
from grpclib.exceptions import StreamTerminatedError
from idb.grpc import idb_pb2 as pb
from PIL import Image

from sim_mcp.virtual import DeviceSpec
from tests.support.shared import recorded
from tests.virtual.companion import Companion, centre, delay, key, touch, walk


def refusal(action, *args, **fields):
    with pytest.raises(GRPCError) as caught:
        action(*args, **fields)
    return caught.value.status.value, caught.value.message


def test_the_real_idb_command_drives_it(shell, mac, companion, tmp_path):
    def idb(*args):
        command = [Path(sys.executable).with_name("idb"), *map(str, args)]
        env = {"IDB_COMPANION": str(companion.path), "HOME": str(tmp_path)}
        return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout

    shell.launch()
    assert json.loads(idb("describe", "--json"))["screen_dimensions"]["width_points"] == 402
    flat = {node["AXUniqueId"]: node for node in json.loads(idb("ui", "describe-all"))}
    idb("ui", "tap", *map(round, centre(flat["email"])))
    idb("ui", "text", "Ann@x.io")
    assert shell.app["fields"]["email"] == "Ann@x.io"
    idb("screenshot", tmp_path / "shot.png")
    with Image.open(tmp_path / "shot.png") as image:
        assert image.size == (1206, 2622)
    assert {each.path for each in mac.inputs()} == {"idb"}
    assert [each.fields for each in mac.requests("tree")] == [{}]
    assert len(mac.calls("idb_companion")) == 1
    assert not mac.automation(shell.udid)


def test_it_refuses_to_start_wrongly(shell, udid):
    def start(*args, status):
        return shell.run("idb_companion", "--udid", udid, *args, status=status)

    assert "TCP" in start(status=70)
    assert "TCP" in start("--grpc-domain-sock", "", status=70)
    assert "not modelled" in start("--grpc-domain-socket", "s", status=70)
    assert "TooLong" in start(
        "--grpc-domain-sock", f"{shell.env['TMPDIR']}/".ljust(104, "s"), status=1
    )


@pytest.mark.parametrize("cause", ["signal", "shutdown", "idle"])
def test_it_cleans_up_as_it_ends(shell, mac, udid, cause):
    idle = "0.1" if cause == "idle" else "600"
    with Companion(shell, "--terminate-offline", "1", "--idle-shutdown-time", idle) as companion:
        if cause == "signal":
            companion.process.terminate()
        elif cause == "shutdown":
            mac.shutdown(udid)
        assert companion.process.wait() == 0
    assert not companion.path.exists()
    assert not list(Path(shell.env["TMPDIR"], "IDB").iterdir())


def test_a_second_one_takes_the_socket(shell, mac, companion):
    with Companion(shell) as second:
        companion.call("describe")
    assert [each.pid for each in mac.requests()] == [second.process.pid]


def test_a_typed_tree_is_shaped_like_the_recorded_one(shell, mac, udid, companion):
    real = json.loads(recorded("idb/settings.complete.derived.json").read_text())
    shell.launch("-screen", "list", "-rows", "500")
    ours = companion.read()
    assert ours.keys() == real.keys()
    assert ours["elements"][0].keys() == real["elements"][0].keys()
    assert ours["automation"] == {"enabled": True, "asserted": True}

    def row(document):
        cells = [node for node in walk(document["elements"][0]) if node["type"] == "Cell"]
        return [
            (node["type"], node["traits"])
            for node in walk(cells[2])
            if node["label"] or node["children"]
        ]

    assert row(ours) == row(real)
    assert companion.find("List")["type"] == "NavigationBar"
    assert not companion.find("row-20")
    mac.set_companion(udid, cells="all")
    cut = companion.read()
    assert (cut["truncated"], cut["frames"]["total"]) == (True, 3000)
    assert cut["automation"] == {"enabled": True, "asserted": False}


def test_automation_mode_outlasts_the_companion(shell, mac, udid):
    setting = ("com.apple.Accessibility", "AutomationEnabled")
    assert "does not exist" in shell.simctl("spawn", "defaults", "read", *setting, status=1)
    with Companion(shell) as companion:
        companion.read()
    assert shell.simctl("spawn", "defaults", "read", *setting) == "1\n"
    shell.simctl("spawn", "defaults", "write", *setting, "-bool", "false")
    assert not mac.automation(udid)


def test_a_point_read_is_one_node_without_children(shell, mac, udid, companion):
    shell.launch("-screen", "welcome")
    point = centre(companion.find("list"))
    assert (companion.at(*point)["type"], companion.at(*point)["identifier"]) == (
        "StaticText",
        None,
    )
    mac.set_companion(udid, hits="control", blank="error")
    assert (companion.at(*point)["identifier"], companion.at(*point)["children"]) == ("list", [])
    assert refusal(companion.at, 5, 700) == (
        13,
        "The axbridge backend found no element at (5.0, 700.0)",
    )
    assert "bounds" in refusal(companion.at, 5, 900)[1]
    assert refusal(companion.read, keys=["label"])[0] == 3
    assert companion.read(keys=["AXLabel", "label"])["elements"][0].keys() == {"label", "children"}
    assert refusal(companion.call, "focus")[0] == 12


def test_recordings_can_be_read_and_hit(mac, udid, companion, shell):
    path = recorded("idb/settings.complete.derived.json")
    mac.show_tree(udid, path)
    assert companion.read() == json.loads(path.read_text())
    mac.set_companion(udid, hits="control")
    assert [companion.at(60, y)["type"] for y in (130, 406, 820)] == [
        "StaticText",
        "Button",
        "SearchField",
    ]
    assert "com.apple.settings.general" in shell.elements()
    mac.show_tree(udid, recorded("simulator/ax-tree-keyboard-kana-ja.json"))
    assert (companion.at(120, 600)["type"], companion.at(120, 600)["label"]) == ("Key", "あ")
    assert companion.find("Keyboard")["frame"]["y"] == 583


def test_a_switch_needs_a_hold_and_an_alert_is_modal(shell, mac, udid, companion):
    shell.launch("-screen", "welcome")
    mac.set_companion(udid, switches="control", switch_values="bool")
    point = centre(companion.find("notifications"))
    companion.tap(*point, hold=0)
    assert companion.find("notifications")["value"] is False
    companion.tap(*point)
    assert companion.find("notifications")["value"] is True
    companion.press("delete-account")
    assert companion.read()["modal"]["label"] == "Delete account?"
    assert companion.find("logout")
    assert not companion.find("Alert")


def test_a_value_that_is_set_is_logged_in_public(shell, mac, udid, companion):
    shell.launch()
    wish = {
        "point": dict(zip("xy", centre(companion.find("email")), strict=True)),
        "backend": "AXBRIDGE",
    }
    companion.call("accessibility_action", set_value={"value": "sécret"}, **wish)
    mac.set_companion(udid, set_value="ignored")
    companion.call("accessibility_action", set_value={"value": "other"}, **wish)
    assert shell.app["fields"]["email"] == "sécret"
    assert "sécret" in mac.unified_log()


def test_cancelling_lifts_the_finger_but_not_the_keys(shell, mac, udid, companion):
    async def leave(stub):
        async with stub.hid.open() as stream:
            for event in (touch(200, 140, "DOWN"), key(225, "DOWN")):
                await stream.send_message(pb.HIDEvent(**event))
            while not mac.held_keys(udid):
                await asyncio.sleep(0.01)
            await stream.cancel()

    shell.launch()
    companion.use(leave)
    companion.hid(key(4, "DOWN"), key(4, "UP"))
    assert (shell.app["fields"]["email"], mac.held_keys(udid)) == ("A", [225])


@pytest.mark.parametrize(("landscape", "point"), [("interface", (86, 24)), ("portrait", (378, 86))])
def test_landscape(shell, mac, udid, companion, landscape, point):
    shell.launch()
    mac.set_companion(udid, landscape=landscape, hits="control")
    companion.call("set_orientation", orientation="LANDSCAPE_LEFT")
    assert mac.host.device(udid).data["orientation"] == "landscape_right"
    assert companion.call("get_orientation").orientation == pb.GetOrientationResponse.LANDSCAPE_LEFT
    hit = companion.read(point=dict(zip("xy", point, strict=True)))
    assert hit["elements"][0]["identifier"] == "corner"
    assert bool(hit["screen"]) == (landscape == "interface")
    companion.tap(*point)
    assert shell.app["counts"] == {"corner": 1}


def test_a_video_frame_spans_payloads(companion):
    async def watch(stub):
        async with stub.video_stream.open() as stream:
            start = {"format": "MJPEG", "fps": 30, "scale_factor": 0.25}
            await stream.send_message(pb.VideoStreamRequest(start=start))
            parts = [b""]
            while not parts[-1].endswith(b"\xff\xd9"):
                parts.append((await stream.recv_message()).payload.data)
            await stream.send_message(pb.VideoStreamRequest(stop={}), end=True)
            async for _ in stream:
                pass
            return parts[1:]

    parts = companion.use(watch)
    assert len(parts) > 1
    assert Image.open(io.BytesIO(b"".join(parts))).size == (302, 656)
    assert len(companion.call("screenshot", format="TIFF").image_data) > 9_000_000
    assert refusal(companion.call, "screenshot", compression_quality=0.5)[0] == 3


def test_faults(shell, mac, udid, companion):
    with mac.inject("idb", "point", fail=(13, "100% 不")):
        assert refusal(companion.at, 1, 1) == (13, "100% 不")
        companion.read()
    mac.set_companion(udid, die_after_input=2)
    companion.hid({"shake": {}})
    with pytest.raises(StreamTerminatedError):
        companion.hid(touch(-5, 9000, "DOWN"), delay(0.6), touch(-5, 9000, "UP"))
    assert companion.process.wait() == -signal.SIGKILL
    assert [(each.kind, each.x) for each in mac.inputs()] == [("shake", None), ("long_press", 0)]
    assert len(mac.requests("hid")[1].fields["events"]) == 3


def test_earlier_releases(make_shell):
    phone = DeviceSpec("iPhone 17 Pro", booted=True)
    old, august = make_shell(phone, idb="old"), make_shell(phone, idb="august")
    assert json.loads(old.run("idb_companion", "--version"))["build_date"].endswith("2022")
    with Companion(old) as companion:
        assert companion.read()[0]["type"] == "Application"
    with Companion(august) as companion:
        assert companion.read()["elements"][0]["traits"] is None
        assert refusal(companion.call, "get_orientation")[0] == 12
