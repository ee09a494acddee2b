import pytest

from sim_mcp.virtual import SAMPLE_BUNDLE_ID

HOSTILE = ["-rows", "3", "--help", "a 'b' \"c\" #d; $(touch e)"]


async def test_an_app_goes_through_its_whole_life(rig):
    holder, app = await rig.acquire(), {"bundle_id": SAMPLE_BUNDLE_ID}
    assert "app_install" in (await holder.call("app_launch", **app))["error"]
    await holder.ok("app_install", app_path=str(rig.mac.sample_app))
    launched = await holder.ok("app_launch", **app)
    assert rig.mac.running_apps(holder.udid) == {SAMPLE_BUNDLE_ID: launched["pid"]}
    await holder.ok("app_open_url", url="sample://hello")
    await holder.ok("app_terminate", **app)
    await holder.fails("not_running", "app_terminate", **app)
    await holder.ok("app_uninstall", **app)
    await holder.ok("app_uninstall", **app)
    assert not (await holder.call("app_launch", **app))["ok"]


async def test_a_warning_on_stderr_is_not_a_failure(rig):
    rig.mac.inject("xcrun", warn="xcrun: warning: the SDK is damaged")
    rig.mac.inject("idb_companion", warn="objc[1]: Class FBProcess is implemented in both")
    assert "Sign in" in (await (await rig.with_sample_app()).ok("ui_describe")).text


async def test_launch_arguments_stay_text(rig):
    holder = await rig.with_sample_app(args=HOSTILE)
    assert rig.mac.app_state(holder.udid)["args"] == HOSTILE


async def test_what_could_be_taken_for_a_flag_is_refused_by_name(rig):
    holder = await rig.acquire()
    for tool, name, text in [
        ("app_launch", "bundle_id", "--console"),
        ("app_terminate", "bundle_id", "a;b"),
        ("app_uninstall", "bundle_id", "a\n"),
        ("app_open_url", "url", "-x"),
        ("app_install", "app_path", "build/Sample.app"),
    ]:
        assert name in (await holder.fails("invalid_argument", tool, **{name: text}))["error"]
    await rig.fails("unknown_device", "sim_shutdown", udid="all")
    await rig.fails("invalid_argument", "lease_acquire", session_id="s", slim_except="--help")


@pytest.mark.parametrize("tool", ["ui_describe", "ui_screenshot"])
async def test_a_missing_program_fails_only_its_own_tools(serve, tool):
    rig = await serve(AXE_BIN="/nowhere/axe", IDB_COMPANION_BIN="/nowhere/idb")
    holder = await rig.with_sample_app()
    refusal = await holder.fails("missing_program", tool)
    assert "brew install facebook/fb/idb" in refusal["error"]
