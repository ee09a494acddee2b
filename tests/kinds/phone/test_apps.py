import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from sim_mcp.virtual import SAMPLE_BUNDLE_ID, bundles
from tests.support.waiting import eventually

APP = {"bundle_id": SAMPLE_BUNDLE_ID}


async def test_a_launch_says_where_its_arguments_came_from(lease):
    phone = await lease(SIM_MCP_DEVICE_LAUNCH_ARGS="-DemoMode 'a, b'")
    usual = await phone.ok("app_launch", **APP, env={"MODE": 'x "y"', "N": 3})
    assert usual["args_from"] == "SIM_MCP_DEVICE_LAUNCH_ARGS"
    assert usual["args"] == phone.app["args"] == ["-DemoMode", "a, b"]
    assert phone.app["env"] == {"MODE": 'x "y"', "N": "3"}
    assert not any("MODE" in word for call in phone.mac.calls() for word in call.args)
    forward = await phone.ok("app_launch", **APP, restart=False)
    assert (forward["pid"], "only came to the front" in forward["note"]) == (usual["pid"], True)
    for args in ([], ["--device", "--", "$(id)"]):
        assert (await phone.ok("app_launch", **APP, args=args))["args_from"] == "call"
        assert phone.app["args"] == args
    [row] = (await phone.ok("app_list"))["apps"]
    assert row["pid"] == phone.app["pid"] == (await phone.ok("app_terminate", **APP))["pid"]
    await phone.fails("not_running", "app_terminate", **APP)
    assert not phone.runners


async def test_errors_name_the_cause_at_the_end_of_the_chain(phone, tmp_path):
    await phone.ok("app_uninstall", bundle_id="com.apple.preferences")
    assert not phone.mac.calls("uninstall")
    await phone.ok("app_uninstall", **APP)
    assert "is not installed" in (await phone.fails("not_installed", "app_launch", **APP))["error"]
    await phone.fails("simulator_build", "app_install", app_path=str(phone.mac.sample_app))

    def archive(name, bundle):
        shutil.copytree(bundle, tmp_path / name / "Payload" / bundle.name)
        made = shutil.make_archive(tmp_path / name, "zip", tmp_path / name)
        return str(Path(made).rename(tmp_path / f"{name}.ipa"))

    unsigned = archive("unsigned", phone.mac.sample_app)
    refusal = await phone.fails("install_failed", "app_install", app_path=unsigned)
    assert "No code signature found" in refusal["error"]
    installed = await phone.ok("app_install", app_path=archive("good", phone.mac.phones.bundle()))
    assert installed["bundle_id"] == SAMPLE_BUNDLE_ID
    phone.set(locked=True)
    assert (await phone.fails("locked", "app_launch", **APP))["outcome"] == "refused"
    display = await phone.ok("ui_inspect")
    assert (display["locked"], display["size"], display["scale"]) == (True, [402, 874], 3)


async def test_a_container_is_copied_only_when_confirmed_and_a_database_whole(phone, tmp_path):
    container = bundles.data_container(phone.mac.phones.host.device(phone.udid), SAMPLE_BUNDLE_ID)
    pull = APP | {"output_dir": str(tmp_path / "out"), "path": "/Documents/notes.sqlite"}
    await phone.fails("needs_confirm", "app_pull_container", **pull)
    pull["confirm"] = True
    await phone.fails("invalid_argument", "app_pull_container", **pull | {"path": "a/../../b"})
    assert not phone.mac.calls("copy")
    await phone.fails("not_found", "app_pull_container", **pull)
    assert not list((tmp_path / "out").iterdir())
    with closing(sqlite3.connect(container / "Documents/notes.sqlite")) as database:
        database.executescript(
            "pragma journal_mode=wal; create table t(a); insert into t values(7)"
        )
        copy = Path((await phone.ok("app_pull_container", **pull))["path"])
    assert copy.stat().st_mode & 0o777 == 0o700
    with closing(sqlite3.connect(copy / "Documents/notes.sqlite")) as database:
        assert database.execute("select a from t").fetchall() == [(7,)]


async def test_a_copy_past_the_limit_is_stopped_and_removed(lease, nursery, tmp_path):
    phone = await lease(SIM_MCP_ARTEFACT_MB=1)
    container = bundles.data_container(phone.mac.phones.host.device(phone.udid), SAMPLE_BUNDLE_ID)
    (container / "Documents/film").write_bytes(bytes(2**21))
    out = tmp_path / "out"
    pull = APP | {"output_dir": str(out), "confirm": True}
    await phone.fails("too_large", "app_pull_container", **pull)
    assert not list(out.iterdir())

    async def arrive():
        [copy] = await eventually(lambda: list(out.iterdir()))
        (copy / "film").write_bytes(bytes(2**21))

    with phone.mac.inject("devicectl", "copy", hang=True):
        nursery.start_soon(arrive)
        await phone.fails("too_large", "app_pull_container", **pull)
    assert not list(out.iterdir())
