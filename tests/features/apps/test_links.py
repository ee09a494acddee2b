import pytest

from sim_mcp.features.apps.model import links
from tests.features.apps.scene import TROUBLED


async def test_a_link_says_which_app_opened(scene):
    scene.configure(universal_links={"shop.example": TROUBLED})
    for observe in (True, False):
        for host, app in [("example.com", links.SAFARI), ("shop.example", TROUBLED)]:
            reply = await scene.ok("app_open_url", url=f"https://{host}/orders", observe=observe)
            assert (reply["opened"], reply["pid"]) == (app, scene.mac.running_apps(scene.udid)[app])
            assert ("Safari took it" in reply.get("note", "")) == (app == links.SAFARI)
            assert bool(reply.text) == observe
    assert (await scene.act())["opened"] == TROUBLED


async def test_the_app_that_is_still_in_front_is_not_said_to_have_opened(scene, monkeypatch):
    monkeypatch.setattr("sim_mcp.screen.arrival.LAUNCH_SECONDS", 0)
    await scene.launch()
    scene.configure(slow_to_show=True)
    for app in (links.SAFARI, None):
        assert (await scene.ok("app_open_url", url="https://example.com")).get("opened") == app


async def test_a_links_password_is_in_no_reply_log_or_page(scene, caplog):
    rig, replies = scene.rig, []
    for url in ("troubled://ann:hunter2@host/a", "none://ann:hunter2@host/a?b", "//ann:hunter2@x"):
        replies.append(await scene.holder.call("app_open_url", url=url))
    assert "failed to open none://host/a. Check" in replies[1]["error"]
    assert "ann:hunter2@" in scene.mac.calls("openurl")[0].args[-1]
    replies.append(await scene.ok("lease_actions"))
    async with rig.http() as http:
        pages = ("actors", "state", f"leases/{scene.holder.handle}/actions")
        replies += [(await http.get(f"/debug/{page}")).text for page in pages]
    await rig.daemon.ledger.flush()
    stored = [path.read_bytes() for path in rig.daemon.home.folder.rglob("*") if path.is_file()]
    assert "troubled://host/a" in str(replies[-1])
    assert "hunter2" not in str([replies, stored, caplog.text])


@pytest.mark.parametrize(
    ("url", "summary"),
    [
        ("https://ann:p@ss@host:8443/a?token=1", "https://host:8443/a"),
        ("https://ann:p?s/s#@host/a", "https://host/a"),
        ("https://token@host", "https://host"),
        ("app://open/https://ann:pass@host/a", "app://open/https://host/a"),
        ("sip:ann:pass@host", "sip:host"),
        ("https://host:8443/@ann?from=a@b.example", "https://host:8443/@ann"),
        ("mailto:ann@host", "mailto:ann@host"),
    ],
)
def test_a_summary_has_no_secret_even_where_a_program_cut_the_link(url, summary):
    assert links.summary(url) == summary
    for quoted in (url, url[:-3]):
        assert (
            links.summarised_in(f"Cannot open {quoted}. Check.", url)
            == f"Cannot open {summary}. Check."
        )
