import shutil
import subprocess
import sys
from contextlib import contextmanager

import trio

from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.features.builds.project import APP, Project, until_idle, until_progress

METRO = """
import http.server, os, urllib.parse
class Metro(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("X-React-Native-Project-Root", urllib.parse.quote(os.getcwd()))
        self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", 0), Metro)
print(server.server_port, flush=True)
server.serve_forever()
"""


@contextmanager
def metro_in(folder):
    argv = [sys.executable, "-c", METRO, "metro"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, cwd=folder, **pipes) as process:
        try:
            yield f"localhost:{int(process.stdout.readline())}"
        finally:
            process.kill()


async def test_one_call_leads_from_an_edit_to_its_screen(rig, project):
    commit, holder = project.commit(), await rig.acquire()
    first = await holder.ok("app_run", **project.args, args=["-rows", 3], env={"A": 1})
    assert '"Sign in"' in first.text
    assert (first["build"]["worktree"], first["build"]["commit"]) == (str(project.folder), commit)
    state = rig.mac.app_state(holder.udid)
    assert (state["args"], state["env"]["A"]) == (["-rows", "3"], "1")

    assert (await holder.ok("app_run", **project.args))["already_installed"]
    assert len(rig.mac.calls("simctl", "install")) == 1
    launched = await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, observe=False)
    assert "sources_changed" not in launched["build"]

    project.title("Hello")
    launched = await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, observe=False)
    assert launched["build"]["sources_changed"].startswith(APP)
    edited = await holder.ok("app_run", **project.args, reset=True)
    assert ('"Hello"' in edited.text, edited["reset"]) == (True, True)
    installs = len(rig.mac.calls("simctl", "install"))

    project.edit(APP, "import SwiftUI", '#error("broken")')
    await holder.fails("build_failed", "app_run", **project.args)
    assert len(rig.mac.calls("simctl", "install")) == installs

    # An app that is built and installed in two calls is known at its launch too.
    project.edit(APP, '#error("broken")', "")
    await holder.ok("app_install", app_path=(await rig.ok("app_build", **project.args))["app_path"])
    (project.folder / "Sample/Basket.swift").unlink()
    build = (await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, observe=False))["build"]
    assert (build["worktree"], "removed" in build["sources_changed"]) == (str(project.folder), True)


async def test_two_worktrees_with_one_scheme_and_bundle_id_each_get_their_own_app(
    rig, mac, tmp_path
):
    screens = {}

    async def run(name):
        project = Project(mac, tmp_path / name / "Sample")
        project.title(name)
        holder = await rig.acquire(name)
        screens[name] = (await holder.ok("app_run", **project.args)).text

    async with trio.open_nursery() as nursery:
        with mac.inject("swift-frontend", hang=True):
            nursery.start_soon(run, "North")
            nursery.start_soon(run, "South")
            await Project(mac, tmp_path / "third").compiler(2)
    assert ['"North"' in screens["North"], '"South"' in screens["South"]] == [True, True]


async def test_nothing_is_installed_between_calls_and_a_slow_install_is_not_built_again(
    rig, project
):
    holder = await rig.acquire()
    assert (await holder.ok("app_run", **project.at_once))["status"] == "building"
    await until_idle(rig)
    assert not rig.mac.calls("simctl", "install")
    with rig.mac.inject("simctl", "install", hang=True):
        await until_progress(holder, "app_run", "to the simulator", **project.args)
    assert '"Sign in"' in (await holder.ok("app_run", **project.args)).text
    assert (len(project.builds()), len(rig.mac.calls("simctl", "launch"))) == (1, 1)


async def test_react_native_runs_only_against_the_metro_of_its_own_worktree(rig, mac, tmp_path):
    root, holder = tmp_path / "mine", await rig.acquire()
    project = Project(mac, root / "ios")
    (root / "node_modules").mkdir()
    (root / "package.json").write_text('{"dependencies": {"expo": "1", "expo-dev-client": "1"}}')
    other = shutil.copytree(root, tmp_path / "other")
    run = project.args | {"path": str(root), "observe": False}
    with metro_in(other) as theirs:
        assert "npx expo start" in (await holder.fails("no_metro", "app_run", **run))["error"]
        named = await holder.fails("no_metro", "app_run", **run, args=["-RCT_jsLocation", theirs])
        assert f"serves {other}" in named["error"]
        with metro_in(root) as ours:
            arguments = ["-RCT_jsLocation", ours, "--initialUrl", f"http://{ours}"]
            await holder.ok("app_run", **run)
            assert mac.app_state(holder.udid)["args"] == arguments
            await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=["-a"], observe=False)
            assert mac.app_state(holder.udid)["args"] == ["-a", *arguments]
        await holder.fails("no_metro", "app_launch", bundle_id=SAMPLE_BUNDLE_ID)
