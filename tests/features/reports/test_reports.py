"""Reports, as an agent and a person get them."""

import re
from html.parser import HTMLParser
from pathlib import Path

import trio
from markdown_it import MarkdownIt

from sim_mcp.base.actions import Action, Event, Story
from sim_mcp.features.reports import page
from sim_mcp.features.reports.writing import write_report
from sim_mcp.host.records import Records
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.support.process import SIM_MCP

HOSTILE = (
    "</pre></style></title><script>alert(1)</script><img src=//example.com/a> ``` | **b** `\n"
    "````\n# h\n![i](https://example.com/b) [l](javascript:x) @octocat #12 \u202e \x1b[2J"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def rendered(markdown):
    return MarkdownIt("commonmark").enable("table").render(markdown.read_text())


async def test_a_report_shows_the_crash_and_overwrites_nothing(serve, make_mac, tmp_path):
    mac = make_mac([DeviceSpec("iPhone 17")], boot_seconds=0)
    rig = await serve(mac, SIM_MCP_RECORD_PICTURES="on")
    holder, folder = await rig.acquire(task="Fix the cart"), tmp_path / "pull request"
    await holder.ok("app_install", app_path=str(mac.sample_app))
    await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=["-screen", "controls"])
    shots = [await holder.ok("ui_screenshot", save_to=str(folder / "cart.png")) for _ in "12"]
    assert [Path(shot["path"]).name for shot in shots] == ["cart.png", "cart-2.png"]
    await holder.ok("ui_tap", id="crash")
    mine = folder / f"REPORT-{holder.handle}.md"
    mine.write_text("My notes")

    reply = await holder.ok("lease_actions", format="report", save_to=str(folder))
    assert mine.read_text() == "My notes"
    html, summary = Page(Path(reply["html"]).read_text()), Page(rendered(Path(reply["markdown"])))
    for told in (html, summary):
        for fact in ("Fix the cart", "iPhone 17 (", f"{SAMPLE_BUNDLE_ID} 1.0", "The app crashed"):
            assert fact in told.text
    assert all(address.startswith(("#step-", "data:image/")) for address in html.addresses)
    assert "circle" in html.tags and "script" not in html.tags
    linked = {str(folder / name) for name in summary.addresses}
    assert linked == {reply["html"], *reply["pictures"]} and len(linked) > 2
    assert all(Path(path).exists() for path in linked)

    await holder.fails("invalid_argument", "lease_actions", format="report")
    await holder.fails("invalid_argument", "lease_actions", format="report", save_to="here")
    await holder.fails("invalid_argument", "lease_actions", save_to=str(folder))
    await holder.fails("cannot_write", "lease_actions", format="report", save_to=str(mine))
    await holder.ok("video_start")
    movie = await holder.ok("video_stop", save_to=str(folder))
    assert Path(movie["path"]).parent == folder
    assert Path(movie["path"]).stat().st_size == movie["bytes"]
    await holder.ok("lease_release")

    command = [*SIM_MCP, "report", holder.handle.upper(), str(folder)]
    done = await trio.run_process(command, env=rig.daemon.environment, capture_stdout=True)
    again = Path(done.stdout.decode().splitlines()[0])
    assert again != Path(reply["html"]) and "it was released" in again.read_text()


def test_markup_in_any_text_stays_text(tmp_path):
    def report(text):
        story = Story("0000aaaa", "lease", "crashed", 1, 2, 2, session_id=text, client=text)
        story.task = story.device = story.why = text
        story.build = {"bundle_id": text, "commit": text}
        findings = [Event("crash", text, text), Event("log_error", text)]
        said = {"message": text, "target": text, "changes": text, "result": {"app": text}}
        step = Action(text, text, error=text, number=1, **said)
        actions = [Action("ui_batch", text, error=text, parts=[step], findings=findings, **said)]
        written = write_report(Records(tmp_path), story, actions, tmp_path)
        return written.html.read_text(), rendered(written.markdown)

    for hostile, plain in zip(report(HOSTILE), report("a\nb\nc\nd"), strict=True):
        assert Page(hostile).tags == Page(plain).tags
        assert "<script>alert(1)</script>" in Page(hostile).text
        assert not re.search("[\x1b\u202e]", hostile)
    # GitHub would link these anywhere but in code.
    assert "@octocat" not in re.sub(r"(?s)<code.*?</code>", "", report(HOSTILE)[1])


def test_a_report_leads_with_what_the_app_did_and_ends_with_its_last_screen(tmp_path):
    records = Records(tmp_path)
    typo = Action("ui_tap", "", error="invalid_argument", message='Pass `id`, not "`x`".')
    flow = Action("flow_run", "", 1, parts=[Action("tapOn", "", 1, number=1)])
    taps = [Action("ui_tap", "", t) for t in range(2, 8)]
    for action in (flow, *taps):
        action.picture = f"0000aaaa-{action.t}.jpg"
        records.write_picture(action.picture, bytes(10))
    actions = [*[typo] * 5, flow, *taps, Action("test_run", "", 9, error="tests_failed")]
    story = Story("0000aaaa", "lease", "failed", 0, 13, 6)
    written = write_report(records, story, actions, tmp_path)
    assert re.findall(r"Step (\d+) failed", written.markdown.read_text())[0] == "13"
    assert written.pictures[-1].name.endswith("step-12.jpg")
    assert 'Pass <code>id</code>, not "`x`".' in written.html.read_text()


def test_a_long_report_keeps_the_pictures_of_its_failures(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "PICTURE_BYTES", 30)
    records = Records(tmp_path)
    actions = [Action("ui_tap", "", n, picture=f"0000aaaa-{n}.jpg") for n in range(10)]
    actions[2].error = "covered"
    for action in actions:
        records.write_picture(action.picture, bytes(10))
    story = Story("0000aaaa", "lease", "failed", 0, 10, 1)
    html = write_report(records, story, actions, tmp_path).html.read_text()
    assert re.findall(r"after step (\d+)", html) == ["3", "9", "10"]
    assert "7 pictures are left out" in html
