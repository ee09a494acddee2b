import io
import re
import stat
from pathlib import Path

from sim_mcp.features.profiling import xctrace
from sim_mcp.features.profiling.sidecar import summary as trace_summary
from sim_mcp.features.profiling.sidecar.summary import Share, summarise
from tests.features.apps.scene import TROUBLED, Scene
from tests.support.shared import recorded
from tests.support.waiting import eventually, is_alive

EXPORT = "simulator/xctrace-export-cpu-profile.xml"
RECORDED_PID = 37476


def traces(scene):
    return list((scene.rig.daemon.temporary_folder / "sim-mcp-traces").glob("*"))


def test_the_recorded_export_gives_its_totals():
    content = recorded(EXPORT).read_bytes()
    total = sum(map(int, re.findall(rb">(\d+)</cycle-weight>", content)))
    summary = summarise(io.BytesIO(content), RECORDED_PID)
    assert (summary.samples, summary.weight, summary.in_cycles) == (21, total, True)
    assert summary.complete and summary.threads == [Share(total, "Main Thread (0x64dcced)")]
    write, loop = "write (libsystem_kernel.dylib)", "0x1024044f0 (yes + 0x4f0)"
    assert summary.hottest == [Share(total - 375, write), Share(375, loop)]
    assert summary.stacks[0] == Share(total - 375, f"{write} < {loop} < start (dyld)")
    assert summarise(io.BytesIO(content), 1).samples == 0


def test_the_recorded_export_of_instruments_27_has_its_frames():
    content = recorded("simulator/xctrace-export-27-time-profile.xml").read_bytes()
    summary = summarise(io.BytesIO(content), 20737)
    assert summary.hottest[1] == Share(10**6, "objc_autoreleaseReturnValue (libobjc.A.dylib)")
    assert Share(2 * 10**6, "main (QuernProbe)") in summary.own


async def test_every_layout_gives_the_same_profile_and_an_unknown_one_an_error(scene, tmp_path):
    await scene.launch()
    stacks = []
    for layout in ("plain", "nested", "tagged"):
        scene.mac.host.configure(xctrace_stacks=layout)
        reply = await scene.ok("profile_trace", wait_sec=120)
        stacks.append(reply["stacks"])
    assert stacks[0] == stacks[1] == stacks[2]
    export = Path(reply["path"], "time-profile.xml").read_text()
    (tmp_path / "newer.xml").write_text(export.replace("tagged-backtrace", "call-stack"))
    scene.mac.host.configure(xctrace_export=str(tmp_path / "newer.xml"))
    failure = await scene.fails("no_frames", "profile_trace", wait_sec=120)
    assert "100 samples" in failure["error"] and Path(failure["path"]).is_dir()


def test_a_cut_export_says_so_and_counts_its_whole_rows():
    content = recorded(EXPORT).read_bytes()[:5000]
    summary = summarise(io.BytesIO(content), RECORDED_PID)
    assert (summary.complete, summary.samples) == (False, content.count(b"</row>"))


RECURSION = b"""<r><row><process id="1"><pid id="2">9</pid></process><weight id="3">5</weight>
<backtrace id="4"><frame id="5" name="walk"><binary id="6" name="A"
path="/d/Containers/Bundle/Application/1/A.app/A"/><source line="3"><path id="7">a</path></source>
</frame><frame ref="5"/><frame id="8" name="main"><binary ref="6"/></frame></backtrace></row>
<row><process id="9"><pid id="10">7</pid></process><weight ref="3"/><backtrace ref="4"/></row>
<row><process ref="9"/><weight ref="3"/><sentinel/></row></r>"""


def test_recursion_counts_once_and_stacks_are_shared_between_processes():
    summary = summarise(io.BytesIO(RECURSION), 7)
    assert (summary.samples, summary.weight) == (2, 10)
    assert summary.own == [Share(5, "walk (A)"), Share(5, "main (A)")]


def test_names_past_the_budget_count_under_their_binary(monkeypatch):
    monkeypatch.setattr(trace_summary, "NAME_BUDGET", 1)
    assert summarise(io.BytesIO(RECURSION), 7).own[1] == Share(5, "other functions (A)")


async def test_a_trace_avoids_the_stall_and_sums_up_only_the_leases_app(scene):
    other = await Scene.set_up(scene.rig)
    foreign = (await other.launch())["pid"]
    pid = (await scene.launch())["pid"]
    reply = await scene.ok("profile_trace", duration_sec=0.5, wait_sec=120)
    assert traces(scene) == [trace := Path(reply["path"])]
    assert trace.name.startswith(scene.udid) and stat.S_IMODE(trace.stat().st_mode) == 0o700
    assert (reply["app"], reply["pid"], reply["cpu_ms"]) == (TROUBLED, pid, 100)
    assert reply["hottest_self"][0] == "60.0% memcpy (libSystem.dylib)"
    assert reply["app_code_with_callees"][1] == "90.0% Feed.reload() (Troubled)"
    assert reply["stacks"][1].startswith("30.0% Row.layout() (Troubled) < Feed.reload()")
    await scene.fails("not_running", "profile_trace", attach=foreign, wait_sec=120)
    assert (await scene.ok("profile_trace", attach="Troubled", wait_sec=120))["pid"] == pid


async def test_a_repeat_collects_the_same_trace_unless_the_app_was_relaunched(scene):
    await scene.launch()
    with scene.mac.inject("xctrace", "record", hang=True):
        for _ in range(2):
            assert (await scene.ok("profile_trace", wait_sec=0))["status"] == "recording"
        # Another app that the interaction opens is no relaunch.
        scene.mac.install(scene.udid, scene.mac.bundle("feed"))
        await scene.ok("app_open_url", url="feed://home", observe=False)
    actions = scene.rig.daemon.live_leases[scene.holder.id].actions.recent
    await eventually(lambda: actions[-1].tool == "profile_trace")
    assert (await scene.ok("profile_trace", wait_sec=120))["samples"] == 100
    assert len(scene.mac.calls("xctrace", "record")) == 1

    async def by_a_link():
        await scene.ok("app_terminate", bundle_id=TROUBLED)
        return await scene.act()

    for relaunch in (scene.launch, by_a_link):
        await scene.ok("profile_trace", attach=TROUBLED, wait_sec=0)
        pid = (await relaunch())["pid"]
        assert (await scene.ok("profile_trace", attach=TROUBLED, wait_sec=120))["pid"] == pid


async def test_a_template_that_needs_the_device_explains_its_failure(scene, monkeypatch):
    request = {"template": "Allocations", "duration_sec": 0.2, "wait_sec": 120}
    await scene.launch()
    scene.mac.host.configure(xctrace_device="works")
    assert "Instruments" in (await scene.ok("profile_trace", **request))["note"]
    scene.mac.host.configure(xctrace_device="empty")
    assert "26.4" in (await scene.fails("xctrace_failed", "profile_trace", **request))["error"]
    scene.mac.host.configure(xctrace_device="stalls")
    with monkeypatch.context() as patch:
        patch.setattr(xctrace, "DEVICE_ALLOWANCE", 0.3)
        assert (
            "Time Profiler" in (await scene.fails("timeout", "profile_trace", **request))["error"]
        )
    refusal = await scene.fails("xctrace_failed", "profile_trace", template="Tim", wait_sec=120)
    assert "list templates" in refusal["error"]
    await scene.fails("invalid_argument", "profile_trace", template="--help")
    assert len(traces(scene)) == 1


async def test_a_trace_without_a_summary_is_still_returned(scene, tmp_path):
    assert "launch an app" in (await scene.ok("profile_trace", wait_sec=120))["note"]
    await scene.launch()
    (tmp_path / "junk").write_bytes(b"\xff" * 2**20)
    scene.mac.host.configure(xctrace_export=str(tmp_path / "junk"))
    assert "damaged" in (await scene.ok("profile_trace", wait_sec=120))["note"]
    scene.mac.inject("--xpath", fail=(1, "Export failed"))
    reply = await scene.ok("profile_trace", output_dir=str(tmp_path / "-a b"), wait_sec=120)
    assert "Export failed" in reply["note"] and Path(reply["path"]).parent == tmp_path / "-a b"


async def test_a_release_ends_the_recording_and_leaves_no_part_of_it(scene):
    await scene.ok("profile_trace", template="Allocations", wait_sec=0)
    await eventually(lambda: traces(scene))
    [call] = scene.mac.calls("xctrace", "record")
    await scene.ok("lease_release")
    await eventually(lambda: not is_alive(call.pid) and not traces(scene))


def test_the_recorded_table_of_contents_leads_to_its_samples():
    contents = recorded("simulator/xctrace-export-toc.xml").read_bytes()
    assert xctrace.sample_table(contents) == "cpu-profile"
