"""The history and the viewer in a real browser."""

import re

import msgspec
import pytest
from playwright.sync_api import expect

from sim_mcp.base.actions import Action, Event
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.support.waiting import eventually
from tests.web.debug.support import MARKUP, button, look, refresh


def chosen(page):
    return page.get_by_role("listbox").get_by_role("option", selected=True)


def test_a_tap_that_crashed_the_app_shows_the_crash_and_the_screen(page, watch, run):
    rig = watch(SIM_MCP_RECORD_PICTURES=1)
    holder = run(rig.with_sample_app, "ada", task="Fix the crash")

    async def has_its_picture():
        async with rig.http() as http:
            story = (await http.get(f"/debug/stories/{holder.handle}")).json()
        return "picture" in story["actions"][-1]

    def tap(id):
        run(holder.call, "ui_tap", id=id)
        run(eventually, has_its_picture)

    steps = ["type --id email a@example.com", "type --id password hunter2-secret", "tap --id login"]
    run(holder.ok, "ui_batch", steps=steps)
    run(holder.call, "ui_tap", nonsense=True)
    tap("controls")
    _, top, _, height = run(holder.ok, "ui_inspect", id="crash")["frame"]
    tap("crash")
    run(holder.ok, "lease_release")
    refresh(page)
    expect(page.locator(".card")).to_contain_text("Index out of range")
    expect(page.locator("#timeline [data-troubled]")).to_be_visible()
    look(page, "history")

    page.locator("#history").get_by_role("link", name="crashed").click()
    viewer = page.get_by_role("dialog")
    expect(chosen(page)).to_contain_text(re.compile('ui_tap.*"crash".*crash'))
    expect(viewer.locator(".details")).to_contain_text("Fatal error: Index out of range")
    expect(viewer.locator("canvas[data-drawn]")).to_have_count(2)
    screen = viewer.locator("figure", has_text="Before").locator("canvas").bounding_box()
    dot = viewer.get_by_role("img", name="The touch").bounding_box()
    down = (dot["y"] + dot["height"] / 2 - screen["y"]) / screen["height"] * 874
    assert down == pytest.approx(top + height / 2, abs=3)
    look(page, "crash")

    page.keyboard.press("p")
    expect(viewer.locator(".details")).to_contain_text("nonsense")
    page.keyboard.press("ArrowUp")
    expect(chosen(page)).to_contain_text(re.compile("2.3.*login"))
    viewer.get_by_role("option", name=re.compile(r"^2\.2")).click()
    expect(viewer).to_contain_text("might show a secret")
    assert "hunter2" not in page.content()
    look(page, "secret")
    button(page, re.compile("^Next$")).click()
    expect(page).to_have_url(f"{rig.url}/debug#lease={holder.handle}&step=2.3")

    watch.stop()
    watch.resume(rig)
    page.reload()
    expect(chosen(page)).to_contain_text("login")
    expect(viewer).to_contain_text("because it was released")
    page.keyboard.press("Escape")
    expect(page).to_have_url(f"{rig.url}/debug")
    page.go_back()
    expect(viewer).to_be_visible()


def test_the_viewer_follows_a_live_lease_and_opens_only_when_asked(page, watch, run, portal):
    rig = watch()
    holder = run(rig.with_sample_app, "ada")
    page.get_by_role("link", name="Actions of lease").click()
    expect(chosen(page)).to_contain_text("app_launch")
    with rig.mac.inject("simctl", "terminate", hang=True):
        call = portal.start_task_soon(
            lambda: holder.call("app_terminate", bundle_id=SAMPLE_BUNDLE_ID)
        )
        expect(chosen(page)).to_contain_text(re.compile("app_terminate.*running"))
        run(holder.ok, "lease_release")
        call.result()
    expect(chosen(page)).to_contain_text(re.compile("app_terminate.*interrupted"))
    button(page, "Close").click()

    watch.stop()
    page.locator("#timeline").get_by_role("link").click()
    expect(page.get_by_role("dialog")).to_contain_text("not answering")
    page.keyboard.press("Escape")
    watch.resume(rig)
    refresh(page)
    expect(page.locator("#bar").get_by_role("status")).to_have_text("Live")
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.goto(f"{rig.url}/debug#lease=../state")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()


def test_stories_of_every_kind_are_found_and_stay_text_however_long(page, watch, run):
    rig = watch()
    findings = [Event(kind, MARKUP, MARKUP) for kind in ("log_error", "crash")]
    marked = {"target": MARKUP, "changes": MARKUP, "error": "not_found"}
    marked["message"] = f'Nothing is "{MARKUP}". Run `sim-mcp doctor`.'

    def tell(kind, task, actions):
        with rig.daemon.stories.telling(kind, task) as log:
            for action in actions:
                log.add(action)

    run(tell, "build", "Shop", [Action("app_build", "Shop")])
    run(tell, "test", "Shop", [Action("test_run", "Shop", error="tests_failed")])
    taps = [Action("ui_tap", f"Row {number}") for number in range(1, 5001)]
    taps[2999] = msgspec.structs.replace(taps[0], summary=MARKUP, findings=findings, **marked)
    run(tell, "flow", MARKUP, taps)
    run(run(rig.acquire, "grace", task="Checkout").ok, "lease_release")

    rows = page.locator("#history li")
    for words, outcome, expected in (
        ("GRACE", "", ["Checkout"]),
        ("checkout", "", ["grace"]),
        ("shop", "", ["Test run", "Build"]),
        ("shop", "failed", ["Test run"]),
        ("", "crashed", [MARKUP]),
    ):
        page.get_by_role("searchbox").fill(words)
        page.get_by_label("Outcome").select_option(outcome)
        expect(rows).to_have_count(len(expected))
        expect(rows).to_contain_text(expected)
    look(page, "search")

    rows.click()
    expect(chosen(page)).to_contain_text(f"3000ui_tap{MARKUP}")
    expect(chosen(page)).to_be_in_viewport()
    message = f'Nothing is "{MARKUP}". Run sim-mcp doctor.'
    expect(page.locator(".callout p")).to_have_text([message, MARKUP, MARKUP])
    look(page, "long")
    page.keyboard.press("End")
    expect(chosen(page)).to_contain_text("Row 5000")
    expect(chosen(page)).to_be_in_viewport()
    assert page.get_by_role("listbox").get_by_role("option").count() < 100
