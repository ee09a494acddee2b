"""Simulator.app shows every session's simulators."""

from tests.kinds.mac.desktop import open_desktop

SIMULATOR = "com.apple.iphonesimulator"


async def test_input_reaches_no_simulator_that_another_session_holds(serve):
    desktop = await open_desktop(serve, SIM_MCP_MAC_APPS=SIMULATOR)
    other = await desktop.rig.acquire("other")
    name, version = other.grant["name"], other.grant["osVersion"]
    theirs, older, larger = (
        f"{model} \N{EN DASH} iOS {os}"
        for model, os in ((name, version), (name, "9.3"), (f"{name} Plus", version))
    )
    pid = desktop.person.open(SIMULATOR, theirs, older, larger)
    holder = await desktop.lease(SIMULATOR)
    assert "Home" in (await holder.ok("ui_describe")).text
    for tool, arguments in (
        ("ui_tap", {"label": "Home"}),
        ("ui_tap", {"x": 100, "y": 300}),
        ("ui_key", {"keys": ["cmd+shift+h"]}),
        ("mac_menu", {"path": ["Device", "Home"]}),
    ):
        assert (await holder.fails("held", tool, **arguments))["outcome"] == "refused"
    for title in (older, larger):
        await holder.ok("mac_windows", window=title)
        await holder.ok("ui_key", keys=["cmd+shift+h"], observe=False)
    await holder.fails("held", "ui_key", keys=["cmd+q"])
    await holder.fails("held", "mac_menu", path=["iphonesimulator", "Quit"])
    await holder.ok("lease_release")
    owner = await desktop.lease(SIMULATOR, "other")
    await owner.ok("mac_windows", window=theirs)
    await owner.ok("mac_menu", path=["Device", "Home"])
    assert desktop.person.app_state(pid)["sent_home"] == [older, larger, theirs]
