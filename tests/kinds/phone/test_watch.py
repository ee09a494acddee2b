"""An app that dies on a phone, and what the next holder finds there."""

import json
import os
import signal

import pytest

from sim_mcp.virtual import SAMPLE_BUNDLE_ID, SETTINGS_BUNDLE_ID
from tests.support.waiting import eventually

APP = {"bundle_id": SAMPLE_BUNDLE_ID}
TROUBLED = "com.example.Troubled"


def running(phone):
    return set(phone.mac.phones.host.device(phone.udid).running())


def open_as_the_owner(phone, bundle_id, *args):
    with phone.mac.phones.host.device(phone.udid) as device:
        return device.launch(bundle_id, list(args), {})


async def kill_app(phone):
    os.kill(pid := phone.app["pid"], signal.SIGKILL)
    await eventually(lambda: SAMPLE_BUNDLE_ID not in running(phone))
    return pid


async def test_the_action_that_kills_an_app_says_so_once_however_it_was_started(phone):
    pid = open_as_the_owner(phone, SAMPLE_BUNDLE_ID, "-screen", "controls")
    exit = (await phone.ok("ui_tap", id="crash"))["app_exited"]
    assert (exit["app"], exit["pid"]) == (SAMPLE_BUNDLE_ID, pid)
    assert "app_exited" not in await phone.ok("ui_button", button="home")
    phone.mac.phones.install(phone.udid, "troubled")
    pid = (await phone.ok("app_launch", bundle_id=TROUBLED))["pid"]
    resumed = await phone.rig.ok("lease_acquire", session_id="tester", resume=True)
    assert resumed["apps"] == [{"bundle_id": TROUBLED, "pid": pid}]
    assert (await phone.ok("app_open_url", url="troubled://exit"))["app_exited"]["app"] == TROUBLED


async def test_no_input_goes_to_the_home_screen_in_place_of_a_dead_app(phone):
    await phone.open("controls")
    reply = await phone.call("ui_batch", steps=["tap --id crash", "tap -x 60 -y 130"])
    assert (reply["code"], reply["app_exited"]["app"]) == ("app_exited", SAMPLE_BUNDLE_ID)
    assert (phone.requests.count("POST /actions"), running(phone)) == (1, set())


@pytest.mark.crashes
async def test_an_exit_is_told_without_a_runner_and_never_when_it_was_asked_for(phone):
    await phone.open()
    bundle = {"app_path": str(phone.mac.phones.bundle())}
    steps = ("app_launch", APP), ("app_install", bundle), ("app_launch", APP)
    for tool, arguments in (*steps, ("app_terminate", APP), ("app_launch", APP)):
        assert "app_exited" not in await phone.ok(tool, **arguments)
    pid = await kill_app(phone)
    phone.rig.crash(f"lease/{phone.holder.handle}")
    await eventually(lambda: phone.rig.actor(f"lease/{phone.holder.handle}").snapshot().restarts)
    assert (await phone.ok("app_launch", **APP))["app_exited"]["pid"] == pid
    assert not phone.runners


async def test_another_session_finds_the_development_builds_stopped_and_the_owners_apps_not(phone):
    await phone.ok("app_launch", bundle_id=SETTINGS_BUNDLE_ID)
    phone.mac.phones.install(phone.udid, "troubled")
    open_as_the_owner(phone, TROUBLED)
    open_as_the_owner(phone, SAMPLE_BUNDLE_ID)
    await phone.ok("ui_type", id="email", text="ada@example.com", observe=False)
    await phone.ok("lease_release")
    await (await phone.rig.acquire(kind="device")).ok("lease_release")
    assert phone.app["fields"]["email"] == "ada@example.com"
    await phone.rig.acquire("another", kind="device")
    assert running(phone) == {SETTINGS_BUNDLE_ID, TROUBLED}


async def test_only_what_a_holder_copied_is_taken_off_the_pasteboard(phone, tmp_path):
    await phone.open()
    phone.set(clipboard="the owner's")
    await phone.ok("ui_tap", id="email")
    await phone.ok("lease_release")
    holder = await phone.rig.acquire(kind="device")
    assert phone.state["clipboard"] == "the owner's"

    frame = {"x": 20, "y": 700, "width": 80, "height": 40}
    item = {"type": "MenuItem", "label": "Copy", "rect": frame}
    app = {"type": "Application", "label": "Sample", "children": [item]}
    app["rect"] = {"x": 0, "y": 0, "width": 402, "height": 874}
    (source := tmp_path / "source.json").write_text(json.dumps({"value": app}))
    phone.mac.phones.show_source(phone.udid, source)
    await holder.ok("ui_tap", label="Copy", observe=False)
    phone.set(clipboard="the holder's")
    await holder.ok("lease_release")
    await phone.rig.acquire(kind="device")
    assert (phone.state["clipboard"], phone.state["front"]) == (" ", SAMPLE_BUNDLE_ID)
