"""The debug page in a real browser."""

import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest
import trio
from playwright.sync_api import expect

from sim_mcp.core.pool.messages import Rescan
from sim_mcp.features.video import stream
from sim_mcp.virtual import DeviceSpec
from sim_mcp.virtual.desktop.person import python_path
from sim_mcp.web.debug import operator
from tests.kinds.mac.desktop import NOTES, Desktop
from tests.kinds.phone.support import add_phone, free_port
from tests.support.process import SIM_MCP
from tests.support.rig import Holder
from tests.support.waiting import eventually
from tests.web.debug.support import MARKUP, NARROW, button, confirm, look, refresh

ONE_IPHONE = [DeviceSpec("iPhone 17")]
HAS_HOME_BAR_BELOW = """() => {
    const canvas = document.querySelector("canvas"), { width, height } = canvas;
    const [red] = canvas.getContext("2d").getImageData(width / 2, height * 0.974, 1, 1).data;
    return width > height && red < 60;
}"""


@pytest.fixture
def neighbour():
    """Another local web server. Gives its URL, and a list of the headers that it receives."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append(str(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def test_a_lease_appears_and_goes_with_no_reload(page, watch, run):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    rig = watch()
    expect(page.get_by_text("Nothing is running")).to_be_visible()
    page.evaluate("window.sameDocument = true")

    holder = run(rig.with_sample_app, "ada", client="codex", task="Fix login", ttl_ms=650_000)
    run(holder.ok, "ui_screenshot")
    card = page.locator(".card")
    for text in ("iPhone 17", "ada", "codex", "Fix login", "min left", "ui_screenshot"):
        expect(card).to_contain_text(text)
    expect(card.locator("canvas[data-drawn]")).to_be_visible()
    expect(page.locator("[data-actor=guardian]")).to_contain_text("MB")

    run(holder.ok, "lease_release")
    expect(card).to_contain_text("free")
    page.locator("#timeline").get_by_role("link", name="ada").click()
    for text in ("app_launch", "ui_screenshot", "because it was released"):
        expect(page.get_by_role("dialog")).to_contain_text(text)
    assert page.evaluate("window.sameDocument")
    assert all(url.startswith(f"{rig.url}/") for url in requested)
    assert len(rig.mac.requests("screenshot") + rig.mac.calls("simctl", "io")) == 1


@pytest.mark.crashes
def test_a_crashed_actor_shows_its_restart(page, watch, run):
    rig = watch()
    row = page.locator("[data-actor=inventory]")
    for count in (1, 2):
        run(rig.crash, "inventory")
        run(eventually, lambda count=count: rig.actor("inventory").snapshot().restarts == count)
    refresh(page)
    expect(row.locator("[data-label=restarts]")).to_have_text("2")
    expect(row).to_contain_text("has no handler for Poison")
    warnings = page.get_by_role("list", name="Warnings")
    expect(warnings).to_contain_text("inventory keeps restarting")
    expect(warnings.locator("code")).to_have_text("sim-mcp logs")


def test_what_agents_write_stays_text_and_fits_a_narrow_window(page, watch, run, make_mac):
    rig = watch(make_mac([DeviceSpec(f"iPhone {MARKUP}")]))
    words = {"client": MARKUP, "task": MARKUP + "W" * 900}
    holder = run(rig.acquire, MARKUP, **words)
    run(holder.call, "app_launch", bundle_id=MARKUP)
    run(rig.enqueue, MARKUP, **words)
    refresh(page)
    for section in ("#queue", "#devices", "#timeline", "#history", "#actors"):
        expect(page.locator(section)).to_contain_text(MARKUP)
    look(page, "markup")
    actions = page.get_by_role("link", name="Actions of lease")
    for control, dialog in ((actions, "dialog"), (button(page, "End lease"), "alertdialog")):
        control.click()
        expect(page.get_by_role(dialog)).to_contain_text(MARKUP)
        look(page, f"markup-{dialog}")
        page.keyboard.press("Escape")


def test_the_page_answers_while_the_pool_is_stuck(page, watch, run, monkeypatch):
    monkeypatch.setattr(operator, "ANSWER_SECONDS", 0.1)
    rig = watch()
    run(rig.acquire, "ada")

    async def jam():
        mailbox = rig.daemon.pool._mailbox
        jammed = trio.Event()

        async def take_nothing():
            jammed.set()
            await trio.sleep_forever()

        mailbox.take = take_nothing
        rig.daemon.pool.tell(Rescan())
        await jammed.wait()
        for _ in range(150):
            rig.daemon.pool.tell(Rescan())

    run(jam)
    page.reload()
    expect(page.get_by_role("list", name="Warnings")).to_contain_text("mailbox of pool is filling")
    expect(page.locator(".card")).to_contain_text("ada")
    button(page, "End lease").click()
    confirm(page, "End lease")
    expect(page.get_by_role("alert")).to_contain_text("The pool did not answer")


def test_the_operator_cancels_and_ends_by_keyboard_after_confirming(page, watch, run, make_mac):
    rig = watch(make_mac(ONE_IPHONE))
    holder, ticket = run(rig.acquire, "ada"), run(rig.enqueue, "bob")
    refresh(page)
    expect(page.locator("#queue")).to_contain_text("is leased to ada")

    button(page, "Cancel ticket").press("Enter")
    expect(button(page, "Go back")).to_be_focused()
    page.keyboard.press("Enter")
    with page.expect_response("**/debug/state"):
        refresh(page)
    expect(button(page, "Cancel ticket")).to_be_focused()
    run(rig.ok, "queue_status", ticket_id=ticket["ticket_id"])

    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("Nobody is waiting")).to_be_visible()
    told = run(rig.fails, "ticket_ended", "queue_status", ticket_id=ticket["ticket_id"])
    assert "the operator cancelled it" in told["error"]

    button(page, "End lease").press("Enter")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".card")).to_contain_text("free")
    assert "the operator ended it" in run(holder.fails, "lease_ended", "lease_heartbeat")["error"]


def test_lifting_a_quarantine_tries_the_device_and_tells_the_result(
    page, watch, run, make_mac, monkeypatch
):
    monkeypatch.setattr("sim_mcp.core.model.scheduler.FIRST_RETRY", 600)
    rig = watch(make_mac([DeviceSpec("iPhone 17")] * 3))
    udid, warnings = rig.mac.udids[1], page.get_by_role("list", name="Warnings")
    with rig.mac.inject("simctl", "boot", fail=(1, "launchd failed")):
        ticket = run(rig.enqueue, udid=udid)
        expect(warnings).to_contain_text("is quarantined")
        run(rig.ok, "queue_cancel", ticket_id=ticket["ticket_id"])
        boots = len(rig.mac.calls("simctl", "boot"))
        button(page, "Lift quarantine").click()
        expect(page.get_by_role("alertdialog")).to_contain_text(udid[:8])
        confirm(page, "Lift quarantine")
        expect(page.get_by_role("alert")).to_contain_text(re.compile("stays .*launchd failed"))
    assert len(rig.mac.calls("simctl", "boot")) > boots
    expect(warnings).to_contain_text("is quarantined")
    expect(page.locator("#toast")).to_be_empty()
    assert "`" not in page.locator("body").inner_text()
    look(page, "quarantine")

    confirm(page, "Lift quarantine")
    expect(page.locator("#toast")).to_contain_text("is out of quarantine")
    assert run(rig.row, udid)["status"] == "free"
    expect(warnings).to_be_hidden()


def test_a_boot_that_waits_for_memory_and_a_grant_that_is_not_picked_up(page, watch, run, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17"), DeviceSpec("iPad Air")], without=["simslim"])
    mac.host.configure(memory_gb=16, others_gb=10.5, stock_gb=4, pressure=2)
    rig = watch(mac)
    holder = run(rig.acquire, "ada")
    ticket = run(rig.enqueue, "bob", device="iPad")
    expect(page.locator("#queue")).to_contain_text("0.5 GB of memory to spare")
    for text in ("Work waits for memory", "4.0 GB simulators", "512 MB to spare", "warning level"):
        expect(page.locator("#memory")).to_contain_text(text)
    look(page, "memory")

    page.set_viewport_size(NARROW)
    page.get_by_role("navigation").get_by_role("link", name="Memory").click()
    expect(page.locator("#memory")).to_be_in_viewport()
    page.locator(".card").get_by_role("link", name="Actor").click()
    expect(page.locator("tr:target")).to_contain_text(f"lease/{holder.handle}ada")
    expect(page.locator("tr:target")).to_be_in_viewport()

    run(holder.ok, "lease_release")
    card = page.locator(".card", has_text="bob")
    expect(card).to_contain_text("Not picked up")
    expect(card).to_contain_text(re.compile(r"[34] min left"))
    run(rig.collect, ticket)
    refresh(page)
    expect(card).to_contain_text("No action yet")
    expect(card).to_contain_text(re.compile(r"(29|30) min left"))


def test_phones_and_mac_apps_have_cards(page, watch, run, make_mac):
    mac = make_mac([])
    add_phone(mac)
    variables = {"SIM_MCP_MAC_APPS": NOTES, "SIM_MCP_DEVICE_WDA_PORT": free_port()}
    rig = watch(mac, PYTHONPATH=python_path(), **variables)
    holders = {
        "Physical": run(rig.acquire, "ada", kind="device"),
        "Mac app": run(Desktop(rig).lease, session_id="bob"),
    }
    for kind, holder in holders.items():
        run(holder.ok, "ui_screenshot")
        refresh(page)
        card = page.locator(".card", has_text=kind)
        expect(card).to_contain_text(holder.grant["name"])
        expect(card.locator("canvas[data-drawn]")).to_be_visible()
    look(page, "kinds")
    button(page, "End lease").first.click()
    confirm(page, "End lease")
    expect(button(page, "End lease").and_(page.locator(".card *"))).to_have_count(1)


def test_short_leases_can_each_be_opened_and_a_deleted_simulator_keeps_its_name(
    page, watch, run, make_mac
):
    rig = watch(make_mac(ONE_IPHONE), SIM_MCP_MAX_CREATED=1)
    fresh = run(rig.acquire, "once", fresh=True)
    run(fresh.ok, "lease_release")
    for number in range(4):
        run(run(rig.acquire, f"short-{number}", udid=rig.mac.udids[0]).ok, "lease_release")
    run(eventually, lambda: fresh.udid not in rig.daemon.state.devices)
    page.get_by_label("Length of the timeline").select_option(label="Last 24 h")
    bars = page.locator("#timeline .bar", has_text="short")
    expect(bars).to_have_count(4)
    expect(page.locator(".lane", has_text="once")).to_contain_text(fresh.grant["name"])
    look(page, "timeline")
    boxes = [bar.bounding_box() for bar in bars.all()]
    assert all(a["x"] + 12 <= a["x"] + a["width"] <= b["x"] for a, b in pairwise(boxes))
    for number, bar in enumerate(bars.all()):
        bar.click()
        expect(page.get_by_role("dialog")).to_contain_text(f"short-{number}")
        page.keyboard.press("Escape")


def test_a_streams_link_is_upright_and_says_when_it_is_not_live(page, watch, run, monkeypatch):
    rig = watch()
    holder = run(rig.with_sample_app, stream=True)
    page.goto(holder.grant["streamUrl"])
    status = page.get_by_role("status")
    expect(status).to_have_text("Live")
    run(holder.ok, "sim_rotate", orientation="landscape_left")
    page.wait_for_function(HAS_HOME_BAR_BELOW)
    look(page, "stream")
    with monkeypatch.context() as silenced:
        silenced.setattr(stream.Broadcast, "publish", lambda *_: None)
        expect(status).to_contain_text("Stalled")
    expect(status).to_have_text("Live")

    watch.stop()
    expect(status).to_contain_text("The daemon is not answering")
    holder = Holder(watch.resume(rig).connection, holder.grant)
    expect(status).to_have_text("Live")
    assert page.evaluate(HAS_HOME_BAR_BELOW)
    run(holder.ok, "stream_stop")
    expect(status).to_contain_text("Ended")
    look(page, "stream-ended")
    page.reload()
    expect(status).to_contain_text("Ended")


def test_a_new_token_ends_what_the_old_key_fetched(page, watch, run):
    rig = watch()
    holder = run(rig.acquire, "a-private-name", stream=True)
    button(page, "End lease").click()
    watch.stop()
    rig = watch.resume(rig, SIM_MCP_TOKEN="another" * 6)
    # No refresh: the page reloads itself when it is refused, which would cut that call off.
    expect(page.get_by_text("token has changed")).to_be_visible()
    assert "a-private-name" not in page.content()

    async def status_of(url):
        async with rig.http(authorised=False) as http:
            return (await http.get(url.replace(".mjpeg", ".jpg"))).status_code

    assert run(status_of, holder.grant["streamUrl"]) == 404
    assert run(status_of, run(rig.row, holder.udid)["lease"]["streamUrl"]) == 200


def test_the_wall_shows_more_streams_than_the_browser_has_connections(page, watch, run, make_mac):
    rig = watch(make_mac([DeviceSpec(f"iPhone {number}", booted=True) for number in range(7)]))
    page.set_viewport_size({"width": 1800, "height": 1000})
    holders = [run(rig.acquire, udid=udid, stream=True) for udid in rig.mac.udids]
    refresh(page)
    expect(page.locator("#wall canvas[data-drawn]")).to_have_count(7)
    run(holders[0].ok, "stream_stop")
    expect(page.locator("#wall canvas")).to_have_count(6)


def test_another_origin_gets_nothing_from_a_signed_in_browser(page, watch, run, neighbour):
    rig = watch()
    assert page.url == f"{rig.url}/debug"
    assert rig.token not in str(page.context.storage_state())
    key = page.evaluate("localStorage.getItem('sim-mcp.key')")
    holder = run(rig.acquire)

    url, received = neighbour
    other = page.context.new_page()
    other.goto(url)
    assert received
    assert not any(secret in str(received) for secret in (rig.token, key, "Cookie"))
    attempt = "([url, options]) => fetch(url, options).then((r) => r.text(), () => '')"
    end = f"{rig.url}/debug/leases/{holder.handle}/end"
    for query in ("", f"?token={rig.token}"):
        assert not other.evaluate(attempt, [f"{rig.url}/debug/state{query}", {}])
        post = {"method": "POST", "mode": "no-cors", "credentials": "include"}
        other.evaluate(attempt, [end + query, post])
    run(holder.ok, "lease_heartbeat")

    requested = []
    other.on("request", lambda request: requested.append(request.url))
    other.set_content(f'<iframe src="{rig.url}/debug"></iframe>')
    assert [each for each in requested if each.startswith(rig.url)] == [f"{rig.url}/debug"]


def test_open_signs_in_for_good_and_the_page_outlasts_a_restart(
    page, run, make_mac, spawn_daemon, tmp_path
):
    mac = make_mac()
    daemon = spawn_daemon(mac, "--virtual")
    url = run(daemon.ready)
    page.goto(f"{url}/#lease=0123abcd")
    expect(page.get_by_text("This browser has no key")).to_be_visible()
    look(page, "signed-out")
    refusal = page.evaluate("fetch('/debug/state').then((reply) => reply.text())")
    assert "serve --virtual" in refusal and "install" not in refusal
    _, *command = page.locator("pre").inner_text().split()

    opener = tmp_path / "browser"
    opener.write_text('#!/bin/sh\necho "$1" > "$0.link"\n')
    opener.chmod(0o700)
    environment = daemon.environment | {"BROWSER": str(opener)}
    subprocess.run([*SIM_MCP, *command], env=environment, check=True)
    link = (tmp_path / "browser.link").read_text().strip()
    assert daemon.token not in link
    page.goto(link)
    expect(page.get_by_role("dialog")).to_contain_text("No story has that handle")
    assert page.url == f"{url}/debug#lease=0123abcd"
    page.keyboard.press("Escape")
    status = page.locator("#bar").get_by_role("status")
    expect(status).to_have_text("Live")
    assert page.url == f"{url}/debug"
    page.reload()
    expect(status).to_have_text("Live")
    look(page, "empty")
    with page.context.browser.new_context() as stranger:
        (other := stranger.new_page()).goto(link)
        expect(other.get_by_text("That link has been used")).to_be_visible()

    daemon.process.terminate()
    assert run(daemon.exit_code) == 0
    refresh(page)
    expect(page.get_by_text("The daemon is not answering")).to_be_visible()
    run(spawn_daemon(mac, "--virtual", SIM_MCP_PORT=url.rpartition(":")[2]).ready)
    refresh(page)
    expect(status).to_have_text("Live")
