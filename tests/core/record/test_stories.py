"""What a lease's story holds, as the debug page fetches it."""

import io
import shutil
from pathlib import Path

import pytest
import trio
from PIL import Image, ImageOps

from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.support.rig import open_rig
from tests.support.waiting import eventually

PASSWORD = 'tr0ub4"dor&3'
PICTURES = {"SIM_MCP_RECORD_PICTURES": "on"}


@pytest.fixture
def mac(make_mac):
    return make_mac([DeviceSpec("iPhone 17")], boot_seconds=0)


async def get(rig, path, status=200, **query):
    async with rig.http() as http:
        response = await http.get(f"/debug/{path}", params=query)
    assert response.status_code == status, response.text
    return response.json() if "json" in response.headers["content-type"] else response.content


async def last_picture(rig, holder):
    """Waits for the picture of the last call, and returns it."""

    async def name():
        return (await get(rig, f"stories/{holder.handle}"))["actions"][-1].get("picture")

    await eventually(name)
    return Image.open(io.BytesIO(await get(rig, f"pictures/{await name()}")))


def on_disk(rig):
    files = (path for path in rig.daemon.home.lease_logs.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files)


async def test_a_crash_and_its_screen_outlast_the_lease_its_simulator_and_the_daemon(mac):
    async with open_rig(mac, **PICTURES) as rig:
        holder = await rig.with_sample_app("ada", ["-screen", "controls"], task="Fix the cart")
        await holder.ok("ui_tap", id="log-error")
        await last_picture(rig, holder)
        await holder.fails("invalid_argument", "ui_tap", lable="Crash")
        await holder.fails("not_found", "ui_batch", steps=["assert --id crash", "tap --id absent"])
        await holder.ok("ui_tap", id="crash")
        await last_picture(rig, holder)
        await holder.ok("lease_release")
        listed = (await holder.ok("lease_actions"))["actions"]
        assert any("crashed" in e["text"] for a in listed for e in a.get("findings", ()))
    mac.shutdown(holder.udid)
    mac.delete(holder.udid)
    released = Path(__file__).parent.with_name("released") / "60d31f85.jsonl"
    shutil.copy(released, rig.daemon.home.lease_logs)

    async with open_rig(mac) as rig:
        told = await get(rig, f"stories/{holder.handle}")
        story, (launch, logged, refused, batch, crash, *_) = told["story"], told["actions"]
        assert (story["outcome"], story["code"]) == ("crashed", "released")
        assert story["device"].startswith("iPhone 17 (")
        assert story["build"]["bundle_id"] == launch["result"]["bundle_id"] == SAMPLE_BUNDLE_ID
        found = {e["kind"]: e for a in told["actions"] for e in a.get("findings", ())}
        assert found["crash"]["text"] in story["trouble"]
        assert found["crash"]["detail"] and found["log_error"]["text"]
        assert logged["changes"] == "nothing changed"
        assert crash["result"]["changed"] == "screen" and "Settings" in crash["changes"]
        assert refused["outcome"] == "refused" and "Did you mean label" in refused["message"]
        assert [(p["number"], p["tool"], p.get("error")) for p in batch["parts"]] == [
            (1, "assert", None),
            (2, "tap", "not_found"),
        ]
        assert batch["failed"] and crash["failed"] and "failed" not in logged
        assert crash["element"]["id"] == "crash" and crash["size"] == [402, 874]
        assert crash["point"] == pytest.approx([mac.inputs()[-1].x, mac.inputs()[-1].y], abs=1)
        pictures = [await get(rig, f"pictures/{crash[when]}") for when in ("before", "picture")]
        assert pictures[0] != pictures[1]
        assert Image.open(io.BytesIO(pictures[0])).size == (402, 874)
        later = await get(rig, f"stories/{holder.handle}", **{"from": 4})
        assert later["actions"] == told["actions"][4:]

        async def handles(**query):
            return [each["handle"] for each in (await get(rig, "stories", **query))["stories"]]

        assert await handles(session="ADA", task="cart", outcome="crashed") == [holder.handle]
        assert await handles(q="iphone CART") == [holder.handle]
        assert await handles(outcome="ok") == ["60d31f85"]
        assert await handles(kind="build") == await handles(session="bob") == []
        first = await get(rig, "stories", limit=1)
        pages = [first["stories"][0]["handle"], *await handles(before=first["next"])]
        assert sorted(pages) == sorted([holder.handle, "60d31f85"])
        assert len((await get(rig, "stories/60d31f85"))["actions"]) == 7

        assert "limit" in (await get(rig, "stories", 409, limit="many"))["error"]
        for absent in ("stories/00000000", "stories/state", "pictures/state.json"):
            await get(rig, absent, 404)
        async with rig.http(authorised=False) as http:
            for path in ("stories", f"stories/{holder.handle}", f"pictures/{crash['picture']}"):
                assert (await http.get(f"/debug/{path}")).status_code in (401, 403)


async def test_secrets_stay_out_of_the_text_and_the_pictures(serve, mac):
    rig = await serve(mac, **PICTURES)
    holder = await rig.acquire()
    mac.install(holder.udid)
    env = {"MODE": "demo", "K": "k3y-9f8e7d", "API_TOKEN": "t0ken-of-the-app"}
    launch = {"args": ["-rows", "5", "-pin", "4711"], "env": env}
    with mac.inject("idb", "screenshot", hang=True):
        await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, **launch)
        await eventually(lambda: mac.requests("screenshot"))
        await holder.ok("ui_type", id="password", text=PASSWORD)
    # The launch's picture arrives only now, and shows the password's last character.
    await rig.daemon.live_leases[holder.id].actions.pictures_taken.wait()
    assert not rig.daemon.stories.records.picture_names(holder.handle)
    await holder.ok("ui_screenshot")
    # An open field that shows it stands for a "show password" button.
    await holder.ok("ui_type", id="email", text=PASSWORD)
    await holder.fails("unmet", "ui_batch", steps=["assert --value an0ther-secret"])
    await holder.fails("invalid_argument", "ui_key", keys=["an0ther-secret"])
    await holder.ok("ui_tap", id="login")
    await holder.ok("app_open_url", url="sample://list?tab=all&t=m4gic-l1nk")
    await last_picture(rig, holder)
    await holder.ok("app_open_url", url="sample://welcome")
    await holder.ok("ui_batch", steps=["tap --id delete-account", "alert Cancel"])

    actions = (await get(rig, f"stories/{holder.handle}"))["actions"]
    await holder.call("app_open_url", url="other://reset/r3setT0ken9f8e7d6c5b4a/step-2")
    await holder.fails("invalid_argument", "app_launch", bundle_id="a.b", env={"K=k3y-1": ""})
    said = f"t0ken-of-the-app {rig.token} {rig.url}/stream/{'5e' * 16}.mjpeg"
    rig.daemon.live_leases[holder.id].actions.hear({"log_errors": [said]})
    _, typed, shot, shown, batch, _, welcome, *_, asked = actions
    [alert] = asked["parts"][0]["findings"]
    assert alert["text"] == "Delete account? This cannot be undone. [Cancel] [Delete]"
    for action in (typed, shot, shown, *batch["parts"], welcome):
        assert action["withheld"] and "picture" not in action, action
    assert "***" in welcome["changes"]
    stored = on_disk(rig)
    for secret in ("tr0ub4", "an0ther", '4711"', "k3y-", "m4gic", holder.id):
        assert secret.encode() not in stored
    assert not [s for s in ("r3set", "t0ken", rig.token, "5e" * 16) if s.encode() in stored]
    assert b"other://reset/***/step-2" in stored
    assert b'"args":["-rows","5","-pin","***"],"env":{"MODE":"demo","K":"***",' in stored
    assert b"sample://list?tab=all&t=***" in stored


async def test_a_secret_that_a_restart_made_the_daemon_forget_still_stays_out(mac):
    async with open_rig(mac) as rig:
        holder = await rig.with_sample_app()
        await holder.ok("ui_type", id="password", text=PASSWORD)
        # An open field that holds it stands for an app that shows it.
        await holder.ok("ui_type", id="email", text=PASSWORD)
    async with open_rig(mac, **PICTURES) as rig:
        shown = await rig.ok("ui_tap", lease_id=holder.id, id="login")
        await rig.ok("ui_screenshot", lease_id=holder.id)
        rig.daemon.live_leases[holder.id].actions.hear({"log_errors": [f"Bad {PASSWORD}"]})
        *_, tap, shot, logged = (await get(rig, f"stories/{holder.handle}"))["actions"]
    assert "tr0ub4" in shown.text and b"tr0ub4" not in on_disk(rig)
    assert tap["withheld"] and shot["withheld"] and tap["summary"] == '#"login"'
    assert "restarted" in logged["findings"][0]["text"]


async def test_no_call_waits_for_a_picture_and_a_late_one_is_dropped(serve, mac):
    rig = await serve(mac, **PICTURES)
    holder = await rig.with_sample_app(args=["-screen", "controls"])
    fault = mac.inject("idb", "screenshot", hang=True, times=1)
    await holder.ok("ui_tap", id="double-tap", count=2)
    await eventually(lambda: mac.requests("screenshot"))
    await holder.ok("sim_rotate", orientation="landscape_left")
    fault.lift()
    picture = await last_picture(rig, holder)
    assert "picture" not in (await get(rig, f"stories/{holder.handle}"))["actions"][1]

    # The companion sent it on its side.
    upright = ImageOps.exif_transpose(picture).convert("L")
    truth = Image.open(io.BytesIO((await holder.ok("ui_screenshot")).picture)).convert("L")
    assert upright.size == truth.size == (874, 402)

    def distance(image):
        return sum(abs(a - b) for a, b in zip(image.tobytes(), truth.tobytes(), strict=True))

    assert distance(upright) < distance(upright.rotate(180)) / 2

    # The picture from before a scroll has something else at the point.
    assert (await holder.ok("ui_tap", id="log-error"))["scrolled"]
    assert "before" not in (await get(rig, f"stories/{holder.handle}"))["actions"][-1]

    async def running():
        return (await get(rig, f"stories/{holder.handle}"))["running"]

    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: holder.call("ui_wait", id=rig.token, timeout=100))
        await eventually(running)
        assert (await running())[0]["summary"] == '#"***"'
        assert (await holder.ok("lease_actions"))["running"][0]["tool"] == "ui_wait"
        nursery.cancel_scope.cancel()
