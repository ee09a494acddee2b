"""Our web-view harness in real Chromium. The shared screen tests cover the everyday tools."""

import io
import socket
import subprocess

import pytest
import trio
from PIL import Image

from sim_mcp.cli.harness import SCRIPT, SOURCES, harness
from sim_mcp.host.home import Home
from sim_mcp.kinds.harness import page as pages
from sim_mcp.kinds.harness import wire
from sim_mcp.kinds.harness.keys import harness_keys
from sim_mcp.kinds.harness.kind import Harnesses
from tests.kinds.harness.support import ending_of, lease_page
from tests.kinds.harness.webview import chromium_command, open_showcase, serve_showcase
from tests.support.rig import open_rig
from tests.support.waiting import eventually

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "c2l4dGVlbiBieXRlcyEhIQ==",
}
FOREIGN = {"Origin": "tauri://localhost"}


async def test_every_control_is_driven_and_no_process_starts(request, rig, monkeypatch):
    holder, page = await lease_page(request, rig, screen="controls")
    started, start = [], subprocess.Popen.__init__
    monkeypatch.setattr(
        subprocess.Popen, "__init__", lambda *a, **k: (started.append(a[1]), start(*a, **k))[1]
    )
    for tool, arguments, result in [
        ("ui_tap", {"id": "save"}, "save 1"),
        ("ui_tap", {"label": "In a shadow"}, "shadow"),
        ("ui_set_value", {"id": "volume", "value": "30"}, "volume 3"),
        ("ui_set_value", {"id": "plan", "value": "Team"}, "plan t"),
        ("ui_type", {"id": "editor", "text": " two"}, "wrote Draft two"),
        ("ui_key", {"keys": ["cmd+k"]}, "cmd k"),
        ("app_action", {"name": "seed"}, "seeded"),
    ]:
        assert f"Last: {result}" in (await holder.ok(tool, **arguments)).text
    # The simulators are listed now and then, whatever a harness does.
    assert [argv for argv in started if "list" not in argv] == []

    screen = (await holder.ok("ui_describe", all=True)).text
    assert ("Half an emoji" in screen, "Not shown" in screen) == (True, False)
    await holder.fails("invalid_argument", "ui_set_value", id="plan", value="Gold")
    await holder.fails("invalid_argument", "ui_type", id="notes", text="two\nlines")
    assert "seed" in (await holder.ok("app_action"))["actions"]
    assert "seed?" in (await holder.fails("not_found", "app_action", name="sead"))["error"]
    failed = await holder.fails("harness_failed", "app_action", name="fail")
    assert ("the store is locked" in failed["error"], failed["outcome"]) == (True, "unknown")
    await holder.ok("app_action", name="veil")
    assert (await holder.fails("covered", "ui_tap", id="save"))["outcome"] == "refused"
    assert page.state["saves"] == 1


async def test_a_shown_password_stays_masked_and_return_submits(request, rig):
    holder, page = await lease_page(request, rig)

    async def picture_of(password):
        await holder.ok("ui_set_value", id="password", value=password, observe=False)
        return (await holder.ok("ui_screenshot", id="password")).picture

    await holder.ok("ui_tap", id="show", observe=False)
    assert await picture_of("iiii") == await picture_of("WWWW") != await picture_of("")
    typed = await holder.ok("ui_type", id="password", text="hunter2")
    assert "hunter2" not in typed.text + (await holder.ok("ui_describe", format="raw")).text
    assert "Welcome" in (await holder.ok("ui_type", id="email", text="ada\n")).text
    assert page.state["fields"] == {"email": "ada", "password": "hunter2", "notes": ""}


async def test_an_action_touches_only_what_was_meant(request, rig):
    holder, page = await lease_page(request, rig, screen="traps")
    assert "Last: opened" in (await holder.ok("ui_tap", label="Milk")).text
    assert "Plain, <b>bolder</b>" in (await holder.ok("ui_type", id="rich", text="er")).text
    assert "Last: read" in (await holder.ok("ui_tap", label="Small print")).text
    assert "30%" in (await holder.ok("ui_describe")).text
    await holder.ok("ui_wait", label="Framed", timeout=30)
    await holder.fails("covered", "ui_tap", label="Framed")
    await holder.fails("invalid_argument", "ui_type", id="code", text="1234")
    await holder.ok("ui_tap", id="erase")
    await holder.fails("covered", "ui_type", id="behind", text="x\n")
    assert page.state["saves"] == 1
    # This password is shown before the harness has ever read its field.
    shown = (await holder.ok("app_action", name="peek")).text
    assert ("•••••••" in shown, "hunter2" in shown) == (True, False)


async def test_a_screenshot_shows_what_was_scrolled_to(request, rig):
    holder, _ = await lease_page(request, rig, screen="list")
    await holder.fails("offscreen", "ui_screenshot", id="row-30")
    await holder.ok("ui_tap", id="row-30", action="reveal")
    shot = Image.open(io.BytesIO((await holder.ok("ui_screenshot")).picture))
    x, y, _, height = (await holder.ok("ui_inspect", id="row-30"))["frame"]
    column = [shot.getpixel((x + 20, y + down)) for down in (2, height - 2, height + 12)]
    assert column == [(10, 96, 255), (10, 96, 255), (244, 245, 247)]
    await holder.ok("app_action", name="darken")
    shot = Image.open(io.BytesIO((await holder.ok("ui_screenshot")).picture))
    assert shot.convert("L").getpixel((2, 2)) < 50


async def test_a_lease_outlasts_a_reload_and_a_restart_but_not_its_page(
    request, make_mac, no_hidden_crash, monkeypatch
):
    mac = make_mac()
    monkeypatch.setattr(pages, "RELOAD_SECONDS", 60)
    # Held throughout, so that the page can only ever dial a daemon of this test.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setattr("sim_mcp.web.server._listen", lambda _: listener.dup())
        async with open_rig(mac) as rig:
            holder, page = await lease_page(request, rig)
            await holder.ok("ui_type", id="email", text="before")
            await holder.call("app_action", name="reload")
            await eventually(lambda: page.loads == 2 and not page.state["fields"]["email"])
            await holder.ok("ui_type", id="email", text="after")
        async with open_rig(mac) as rig:
            holder.connection = rig.connection
            assert "=after" in (await holder.ok("ui_describe")).text
            monkeypatch.setattr(pages, "RELOAD_SECONDS", 0)
            page.close()
            assert "its page closed" in (await ending_of(holder))["error"]


async def test_two_apps_never_cross_and_a_hung_one_holds_up_no_other(request, rig, monkeypatch):
    notes, notes_page = await lease_page(request, rig, "Notes")
    pro, pro_page = await lease_page(request, rig, "Notes Pro")
    await rig.enqueue(kind="harness", app_name="notes")

    async def spell(holder, word):
        for letter in word:
            await holder.ok("ui_type", id="email", text=letter)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(spell, notes, "abcd")
        nursery.start_soon(spell, pro, "1234")
    assert [page.state["fields"]["email"] for page in (notes_page, pro_page)] == ["abcd", "1234"]

    with monkeypatch.context() as patch:
        patch.setattr(wire, "ANSWER_SECONDS", 0.3)
        assert (await notes.fails("timeout", "app_action", name="hang"))["outcome"] == "unknown"
    await spell(pro, "5")
    notes_page.unhung.set()
    await notes.ok("ui_describe")

    open_showcase(request, rig.url, rig.daemon.home, "Notes")
    await eventually(lambda: len(Harnesses.of(rig.daemon).apps.pages("Notes")) == 2)
    spec = {"session_id": "a", "kind": "harness", "app_name": "Notes"}
    twin = (await rig.fails("ambiguous", "lease_acquire", **spec))["choices"][1].split()[0]
    assert (await rig.acquire(kind="harness", udid=twin)).udid != notes.udid


async def test_a_launched_build_is_known_by_the_page_that_it_opens(request, rig, tmp_path):
    page = serve_showcase(request, rig.url, rig.daemon.home)
    path, *args = chromium_command(tmp_path / "profile", "--remote-debugging-port=0", page.url)
    # Chromium's sockets would not fit in the virtual Mac's temporary folder.
    spec = {"path": path, "args": args, "env": {"TMPDIR": "/tmp"}, "app_name": "Showcase"}

    async def granted():
        reply = await rig.call("lease_acquire", session_id="a", kind="harness", **spec)
        return reply.get("code") != "timeout" and reply

    grant = await eventually(granted, 200)
    assert "Sign in" in (await rig.ok("ui_describe", lease_id=grant["lease_id"])).text


@pytest.mark.parametrize("auth", ["on", "off"])
async def test_the_key_lets_a_page_offer_itself_and_nothing_more(serve, auth, monkeypatch):
    rig = await serve(SIM_MCP_AUTH=auth)
    key = harness_keys(rig.daemon.home).dial
    async with rig.http(authorised=False) as http:

        async def status(path, headers, **query):
            query = {"name": "App", "instance": "1"} | query
            async with http.stream("GET", path, params=query, headers=headers) as response:
                return response.status_code

        for wrong in ("", "é", rig.token or "", harness_keys(rig.daemon.home).token):
            assert await status("/harness/dial", UPGRADE | FOREIGN, key=wrong) == 403
        assert Harnesses.of(rig.daemon).apps.pages() == []
        assert await status("/harness/dial", UPGRADE | FOREIGN, key=key) == 101
        monkeypatch.setattr("sim_mcp.kinds.harness.apps.MAX_PAGES", 0)
        assert await status("/harness/dial", UPGRADE | FOREIGN, key=key, instance="2") == 403
        assert await status("/harness/dial", UPGRADE | {"Host": "app.invalid"}, key=key) == 421
        for path in ("/mcp", "/debug/actors", "/health", "/harness/dial/"):
            assert await status(path, UPGRADE | FOREIGN, key=key) == 403
        assert await status("/harness/dial", FOREIGN, key=key) == 403
        if auth == "on":
            assert await status("/mcp", {"Authorization": f"Bearer {key}"}, token=key) == 403


def test_the_command_writes_the_script_and_the_lines_to_add(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SIM_MCP_STATE_FILE", str(tmp_path / "home" / "state.json"))
    monkeypatch.setenv("SIM_MCP_PORT", "4567")
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / ".gitignore").write_text("dist")
    for name in ("Draft", 'My "App" </script>'):
        harness("web", tmp_path / "src", name=name)
    assert (tmp_path / "src" / ".gitignore").read_text() == f"dist\n/{SCRIPT}\n"
    script, home = (tmp_path / "src" / SCRIPT).read_text(), Home(tmp_path / "home" / "state.json")
    assert '"url": "ws://127.0.0.1:4567/harness/dial"' in script
    assert harness_keys(home).dial in script
    assert "</script>" not in script
    assert script.count("\n") == (SOURCES / SCRIPT).read_text().count("\n")
    assert r'"app_name": "My \"App\" </script>"' in capsys.readouterr().out
