"""Apps that carry macos-ui-mcp's harness, in either dialect."""

import io

import httpx2
import pytest
import trio
from PIL import Image

from sim_mcp.kinds.harness import wire
from tests.kinds.harness.support import ending_of
from tests.support.migration import migration_rows

both_dialects = pytest.mark.parametrize("dialect", ["appkit", "tauri"])


@both_dialects
async def test_the_dialects_give_one_screen_and_no_password(rig, start_notes, dialect):
    app = start_notes(dialect)
    holder = await rig.acquire(kind="harness", url=app.url)
    screen = await holder.ok("ui_describe")
    assert (holder.grant["name"], screen["size"]) == ("Notes", [400, 300])
    assert 'button "Save" #save @120,112\n' in screen.text
    assert screen.text.endswith('button "Close" @120,262')
    crop = Image.open(io.BytesIO((await holder.ok("ui_screenshot", id="save")).picture))
    assert (crop.size, crop.getpixel((100, 12))) == ((200, 24), (0, 0, 255))

    replies = [
        await holder.ok("ui_type", id="password", text="hunter2"),
        await holder.ok("ui_describe", format="raw"),
        await holder.ok("lease_actions", format="steps"),
    ]
    assert app.windows[0].views[2].value == "hunter2"
    assert "hunter2" not in "".join(f"{reply}{reply.text}" for reply in replies)


async def test_what_appkit_would_wrongly_call_done_is_refused(rig, start_notes):
    app = start_notes("appkit")
    holder = await rig.acquire(kind="harness", url=app.url)
    refusals = [
        await holder.fails("unsupported", "ui_tap", id="status"),
        await holder.fails("disabled", "ui_tap", id="publish"),
        await holder.fails("ambiguous", "ui_tap", label="Remove all"),
        await holder.fails("unsupported", "ui_type", id="title", text="go\n"),
        await holder.fails("not_found", "app_action", name="sead"),
        await holder.fails("unsupported", "app_action"),
    ]
    assert {refusal["outcome"] for refusal in refusals} == {"refused"}
    # Its tap would send the field's action, as Return does.
    assert "focused" in (await holder.ok("ui_tap", id="title")).text
    assert app.received == []
    await holder.ok("ui_type", text="Milk")
    assert app.windows[0].views[1].value == "Milk"


@both_dialects
async def test_an_input_never_lands_in_another_window(rig, start_notes, dialect):
    app = start_notes(dialect)
    holder = await rig.acquire(kind="harness", url=app.url)
    assert '"Save settings"' in (await holder.ok("ui_tap", id="settings")).text
    await holder.ok("ui_tap", id="sync", observe=False)
    assert '"Publish"' in (await holder.ok("ui_tap", selector='window "Notes"')).text
    await holder.fails("ambiguous", "ui_tap", id="save")
    close = await holder.call("ui_tap", label="Close")
    if dialect == "tauri":
        assert (close["outcome"], "focused window" in close["error"]) == ("refused", True)
    assert app.received == ["Settings", "Sync"] + ["Close"] * (dialect == "appkit")


async def test_every_spelling_of_a_url_is_one_target(rig, start_notes):
    app = start_notes("tauri")
    holder = await rig.acquire(kind="harness", url=app.url)
    for url in (
        f"HTTP://LocalHost:{app.port}/",
        f"localhost:{app.port}",
        f"http://[::1]:{app.port}",
    ):
        ticket = await rig.enqueue(kind="harness", url=url)
    assert ticket["position"] == 3
    assert (await holder.ok("lease_release"))["dispatched"][0]["udid"] == holder.udid


async def test_only_loopback_is_dialled(rig, monkeypatch):
    dialled = []

    async def record(client, request, **options):
        dialled.append(str(request.url))
        raise httpx2.ConnectError("nothing is dialled in this test")

    monkeypatch.setattr(
        "sim_mcp.kinds.harness.apps.new_client",
        type("Client", (httpx2.AsyncClient,), {"send": record}),
    )
    for url in (
        "http://example.invalid:9",
        "http://127.0.0.1.example.invalid:9",
        "http://127.0.0.1:9@example.invalid:9",
        "https://127.0.0.1:9",
        "http://127.0.0.1",
        "http://127.0.0.1:99999",
        "http://127.0.0.1:9/tree",
        "http://[:9",
    ):
        await rig.fails(
            "invalid_argument", "lease_acquire", session_id="a", kind="harness", url=url
        )
    await rig.fails("invalid_argument", "lease_acquire", session_id="a", kind="harness")
    assert dialled == []
    await rig.fails("no_match", "lease_acquire", session_id="a", kind="harness", url="localhost:9")
    assert dialled == ["http://127.0.0.1:9/about"]


async def test_a_server_that_is_no_harness_is_not_leased(rig):
    await rig.fails("no_match", "lease_acquire", session_id="a", kind="harness", url=rig.url)


async def test_a_hung_app_costs_only_its_own_calls_and_one_that_quits_its_lease(
    rig, start_notes, monkeypatch
):
    hung, well = start_notes("appkit"), start_notes("tauri")
    stuck = await rig.acquire(kind="harness", url=hung.url)
    other = await rig.acquire(kind="harness", url=well.url)
    hung.responsive.clear()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(stuck.call, "ui_describe")
        assert "Did: Save" in (await other.ok("ui_tap", id="save")).text
        nursery.cancel_scope.cancel()
    with monkeypatch.context() as patch:
        patch.setattr(wire, "ANSWER_SECONDS", 0.3)
        assert (await stuck.fails("timeout", "ui_tap", id="save"))["outcome"] == "refused"

    well.quit()
    await other.call("ui_describe")
    assert "its app quit" in (await ending_of(other))["error"]
    hung.responsive.set()
    await stuck.ok("ui_describe")
    assert hung.received == []


async def test_every_row_of_the_migration_page(rig, notes_build):
    rows = migration_rows("macos-ui-mcp")
    expected = {
        "list_windows": 'window "Notes"',
        "get_ui_tree": '"frame"',
        "screenshot": "",
        "click": "Did: Save",
        "type": '="Milk and eggs"',
        "invoke_action": "Seeded ada",
        "wait_for": "#status",
    }
    [(tool, arguments)] = rows.pop("launch_app")
    assert (tool, rows.keys()) == ("lease_acquire", expected.keys())
    holder = await rig.acquire(**arguments | {"path": str(notes_build), "args": ["tauri"]})
    for name in sorted(rows, key=lambda name: name == "list_windows"):
        if name == "list_windows":
            await holder.ok("ui_tap", id="settings")
        replies = [await holder.ok(tool, **arguments) for tool, arguments in rows[name]]
        assert expected[name] in "".join(reply.text or "" for reply in replies), name
        assert bool(replies[0].picture) == (name == "screenshot")
