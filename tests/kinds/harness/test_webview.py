"""Our web-view harness in real Chromium. The shared screen tests cover the everyday tools."""

import io
import json
import re
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
import trio
import wsproto
from PIL import Image
from wsproto import events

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


class Line:
    """One end of a WebSocket."""

    def __init__(self, stream, side):
        self._stream, self.protocol = stream, wsproto.WSConnection(side)

    async def send(self, event):
        is_json = isinstance(event, dict)
        event = events.TextMessage(json.dumps(event)) if is_json else event
        await self._stream.send_all(self.protocol.send(event))

    async def receive(self):
        while not (event := next(self.protocol.events(), None)):
            self.protocol.receive_data(await self._stream.receive_some() or None)
        return json.loads(event.data) if isinstance(event, events.TextMessage) else event


@pytest.mark.parametrize("auth", ["on", "off"])
async def test_the_key_lets_a_page_offer_itself_and_nothing_more(serve, auth, monkeypatch):
    rig = await serve(SIM_MCP_AUTH=auth)
    keys, port = harness_keys(rig.daemon.home), urlsplit(rig.url).port
    apps = Harnesses.of(rig.daemon).apps

    async def dial(prove, instance="1"):
        """Returns why the daemon hung up, or None once it has admitted the page."""
        async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
            line, before = Line(stream, wsproto.ConnectionType.CLIENT), len(apps.by_udid)
            await line.send(events.Request(f"127.0.0.1:{port}", "/harness/dial?nonce=7"))
            await line.receive()
            greeting = await line.receive()
            await line.send({"proof": prove(greeting), "name": "App", "instance": instance})
            if prove is rightly and instance == "1":
                return await eventually(lambda: len(apps.by_udid) > before) and None
            return (await line.receive()).reason

    def rightly(greeting):
        return keys.proof("page", port, greeting["challenge"])

    for wrongly in (
        lambda greeting: keys.page,
        lambda greeting: "é",
        lambda greeting: greeting["proof"],
        lambda greeting: keys.proof("page", port + 1, greeting["challenge"]),
    ):
        assert await dial(wrongly) == "bad_key"
    assert apps.pages() == []
    assert await dial(rightly) is None
    monkeypatch.setattr("sim_mcp.kinds.harness.apps.MAX_PAGES", 0)
    assert await dial(rightly, "2") == "busy"
    async with rig.http(authorised=False) as http:

        async def status(path, headers, **query):
            async with http.stream("GET", path, params=query, headers=headers) as response:
                return response.status_code

        assert await status("/harness/dial", UPGRADE | FOREIGN, nonce=1) == 101
        assert await status("/harness/dial", UPGRADE | FOREIGN, key=keys.page) == 403
        assert await status("/harness/dial", UPGRADE | {"Host": "app.invalid"}, nonce=1) == 421
        for path in ("/mcp", "/debug/actors", "/health", "/harness/dial/"):
            assert await status(path, UPGRADE | FOREIGN, nonce=1) == 403
        assert await status("/harness/dial", FOREIGN, nonce=1) == 403
        if auth == "on":
            bearer = {"Authorization": f"Bearer {keys.page}"}
            assert await status("/mcp", bearer, token=keys.page) == 403


async def test_a_page_tells_nothing_to_another_program_on_the_daemons_port(request, tmp_path):
    home = Home(tmp_path / "state.json")
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    port = listener.socket.getsockname()[1]
    async with listener:
        page = open_showcase(request, f"http://127.0.0.1:{port}", home)
        for relays in (False, True):
            async with await listener.accept() as stream:
                line = Line(stream, wsproto.ConnectionType.SERVER)
                [nonce] = re.fullmatch(
                    r"/harness/dial\?nonce=(\d+)", (await line.receive()).target
                ).groups()
                await line.send(events.AcceptConnection())
                if relays:
                    # It is what the true daemon, on another port, would have answered.
                    proof = harness_keys(home).proof("daemon", port + 1, nonce)
                    await line.send({"proof": proof, "challenge": "1"})
                await line.send({"id": 1, "route": "tree"})
                assert isinstance(await line.receive(), events.CloseConnection)
        page.close()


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
    assert harness_keys(home).page in script
    assert "</script>" not in script
    assert script.count("\n") == (SOURCES / SCRIPT).read_text().count("\n")
    assert r'"app_name": "My \"App\" </script>"' in capsys.readouterr().out
