"""The debug page in a real browser."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trio
from playwright.sync_api import expect

from sim_mcp.core.pool.messages import Rescan
from sim_mcp.virtual import DeviceSpec
from sim_mcp.web.debug import operator
from tests.support.process import SIM_MCP
from tests.support.waiting import eventually

MARKUP = "<img src=x onerror=window.ran=true>"
ONE_IPHONE = [DeviceSpec("iPhone 17")]


def button(page, name):
    return page.get_by_role("button", name=name)


def confirm(page, verb):
    page.get_by_role("alertdialog").get_by_role("button", name=verb).click()


def refresh(page):
    """Spares the wait for the next poll."""
    page.evaluate("dispatchEvent(new Event('outdated'))")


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
    page.locator("#timeline").get_by_role("button", name="ada").click()
    for text in ("app_launch", "ui_screenshot", "because it was released"):
        expect(page.get_by_role("dialog")).to_contain_text(text)
    assert page.evaluate("window.sameDocument")
    assert all(url.startswith(f"{rig.url}/debug") for url in requested)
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
    expect(page.get_by_role("list", name="Warnings")).to_contain_text("inventory keeps restarting")


def test_what_agents_write_stays_text_and_fits_a_narrow_window(page, watch, run, make_mac):
    rig = watch(make_mac([DeviceSpec(f"iPhone {MARKUP}")]))
    page.set_viewport_size({"width": 340, "height": 700})
    words = {"client": MARKUP, "task": MARKUP + "W" * 900}
    holder = run(rig.acquire, MARKUP, **words)
    run(holder.call, "app_launch", bundle_id=MARKUP)
    run(rig.enqueue, MARKUP, **words)
    refresh(page)
    for section in ("#queue", "#devices", "#timeline", "#actors"):
        expect(page.locator(section)).to_contain_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    for name, dialog in (("Actions of lease", "dialog"), ("End lease", "alertdialog")):
        button(page, name).click()
        expect(page.get_by_role(dialog)).to_contain_text(MARKUP)
        page.keyboard.press("Escape")
    assert page.locator("img[src=x]").count() == 0
    assert not page.evaluate("window.ran")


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


def test_the_operator_lifts_a_quarantine(page, watch, run, make_mac, monkeypatch):
    monkeypatch.setattr("sim_mcp.core.model.scheduler.FIRST_RETRY", 600)
    rig = watch(make_mac(ONE_IPHONE))
    with rig.mac.inject("simctl", "boot", fail=(1, "launchd failed")):
        ticket = run(rig.enqueue)
        expect(page.get_by_role("list", name="Warnings")).to_contain_text("is quarantined")
    button(page, "Lift quarantine").click()
    confirm(page, "Lift quarantine")
    assert run(rig.collect, ticket).udid == rig.mac.udids[0]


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

    with other.expect_console_message(lambda said: "frame-ancestors" in said.text):
        other.set_content(f'<iframe src="{rig.url}/debug"></iframe>')


def test_open_signs_in_for_good_and_the_page_outlasts_a_restart(
    page, run, make_mac, spawn_daemon, tmp_path
):
    mac = make_mac()
    daemon = spawn_daemon(mac)
    url = run(daemon.ready)
    page.goto(f"{url}/debug")
    expect(page.get_by_text("sim-mcp open")).to_be_visible()

    opener = tmp_path / "browser"
    opener.write_text('#!/bin/sh\necho "$1" > "$0.link"\n')
    opener.chmod(0o700)
    environment = daemon.environment | {"BROWSER": str(opener)}
    subprocess.run([*SIM_MCP, "open"], env=environment, check=True)
    link = (tmp_path / "browser.link").read_text().strip()
    assert daemon.token not in link
    page.goto(link)
    status = page.locator("#bar").get_by_role("status")
    expect(status).to_have_text("Live")
    assert page.url == f"{url}/debug"
    page.reload()
    expect(status).to_have_text("Live")

    daemon.process.terminate()
    assert run(daemon.exit_code) == 0
    refresh(page)
    expect(page.get_by_text("The daemon is not answering")).to_be_visible()
    run(spawn_daemon(mac, SIM_MCP_PORT=url.rpartition(":")[2]).ready)
    refresh(page)
    expect(status).to_have_text("Live")
