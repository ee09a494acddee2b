import itertools
import json
from pathlib import Path

import trio
from hypothesis import given
from hypothesis import strategies as st

from sim_mcp.features.apps.log_follower import AppLog
from sim_mcp.features.apps.model.logs import Tail
from sim_mcp.features.apps.tools import logs
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from sim_mcp.virtual.apps.troubled import Troubled
from tests.features.apps.scene import TROUBLED, Scene
from tests.support.waiting import eventually, is_alive

HOSTILE = "-x \"a\" 'b' \\ #c; $(touch d) ) OR ("


def messages(reply):
    return [line.partition("] ")[2] for line in reply["log"].splitlines()]


def followers(mac):
    return [call.pid for call in mac.calls("log", "stream") if is_alive(call.pid)]


async def errors_until(scene, last):
    """The lines of successive replies, up to the one that holds `last`."""
    lines = []

    async def arrived():
        lines.extend((await scene.act()).get("log_errors", []))
        return any(last in line for line in lines)

    await eventually(arrived)
    return lines


async def test_filters_combine_and_levels_add_up(scene):
    scene.mac.install(scene.udid)
    for bundle_id in (TROUBLED, SAMPLE_BUNDLE_ID):
        await scene.ok("app_launch", bundle_id=bundle_id)
        for level in ("debug", "info", "default", "error"):
            scene.app(bundle_id).log(f"{level} news", level)

    async def show(**filters):
        return messages(await scene.ok("sim_log_show", process="Sample", **filters))

    assert await show() == ["default news", "error news"]
    assert len(await show(info=True)) == 3
    assert len(await show(debug=True)) == 4
    either = 'eventMessage CONTAINS "error" OR eventMessage CONTAINS "(no"'
    assert await show(predicate=either) == ["error news"]
    unleased = await scene.rig.ok("sim_log_show", udid=scene.udid.lower())
    assert (len(messages(unleased)), unleased["timedOut"], unleased["truncated"]) == (4, 0, 0)
    assert "bundle id" in (await scene.ok("sim_log_show", process=TROUBLED))["note"]


async def test_a_lease_reads_nothing_that_another_session_logged(scene):
    await scene.launch()
    scene.app().log("theirs")
    await scene.ok("lease_release")
    second = await scene.rig.acquire("second", udid=scene.udid)
    # The window begins at a whole second.
    journal = Path(scene.mac.host.device(scene.udid).folder, "log.jsonl")
    entries = map(json.loads, journal.read_text().splitlines())
    journal.write_text("".join(json.dumps(e | {"time": e["time"] - 2}) + "\n" for e in entries))
    await second.ok("app_launch", bundle_id=TROUBLED, observe=False)
    scene.app().log("ours")
    reply = await second.ok("sim_log_show")
    assert (messages(reply), "left_out" in reply) == (["ours"], True)
    assert messages(await scene.rig.ok("sim_log_show", udid=scene.udid)) == ["theirs", "ours"]


async def test_a_filter_stays_text_or_is_refused_by_name(scene):
    with scene.mac.host.device(scene.udid) as device:
        device.data["apps"][TROUBLED]["CFBundleExecutable"] = HOSTILE
    await scene.launch()
    scene.app().log("found")
    assert messages(await scene.ok("sim_log_show", process=HOSTILE)) == ["found"]
    assert messages(await scene.ok("sim_log_show", process='x" OR process != "x')) == []
    escape = 'process == "a") OR (process != "a"'
    for name, text in [
        *[("predicate", text) for text in (" ", escape, "(a", 'a == "b', "--help", "a b")],
        ("last", "--info"),
        ("process", "a\nb"),
    ]:
        refusal = await scene.fails("invalid_argument", "sim_log_show", **{name: text})
        assert f"`{name}`" in refusal["error"]


async def test_the_simulator_must_be_named_and_running(rig):
    await rig.fails("invalid_argument", "sim_log_show")
    await rig.fails("unknown_device", "sim_log_show", udid="booted")
    await rig.fails("not_booted", "sim_log_show", udid=rig.mac.udids[0])


async def test_a_stream_collects_its_window_and_then_ends(scene, monkeypatch):
    monkeypatch.setattr(logs, "START_SECONDS", 60)
    await scene.launch()
    app = scene.app()
    app.log("too early")

    async def chatter():
        for number in itertools.count():
            app.log(f"tick {number}", "info")
            app.log("too fine", "debug")
            await trio.sleep(0.01)

    async def heard():
        reply = await scene.ok("sim_log_stream", level="info", timeout_sec=0.3)
        return reply["log"] and reply

    async with trio.open_nursery() as nursery:
        nursery.start_soon(chatter)
        reply = await eventually(heard)
        nursery.cancel_scope.cancel()
    assert reply["timedOut"]
    assert {message.split()[0] for message in messages(reply)} == {"tick"}
    assert len(followers(scene.mac)) == 1


async def test_a_long_log_keeps_its_end(scene):
    await scene.launch()
    app = scene.app()
    for number in range(300):
        app.log(f"line {number}")
    reply = await scene.ok("sim_log_show", max_chars=500)
    assert reply["truncated"] and len(reply["log"]) <= 500
    assert reply["log"].startswith("…[truncated ") and reply["log"].endswith("line 299")


@given(st.lists(st.integers(0, 300), min_size=1, max_size=30), st.integers(200, 2000))
def test_a_tail_fits_and_accounts_for_every_character(lengths, limit):
    tail, lines = Tail(limit), ["x" * length + "\n" for length in lengths]
    for line in lines:
        tail.add(line)
    text, whole = tail.text("Narrow it."), "".join(lines)
    assert len(text) <= limit
    if tail.truncated:
        note, _, text = text.partition("\n")
        whole = whole[int(note.split()[1]) :]
    assert text == whole.removesuffix("\n")


async def test_replies_carry_each_new_error_of_the_leases_app_once(scene):
    scene.mac.install(scene.udid)
    with scene.mac.host.device(scene.udid) as device:
        device.data["launches"][SAMPLE_BUNDLE_ID] = {"pid": 1, "state": {}}
    await scene.launch()
    scene.app(SAMPLE_BUNDLE_ID).log("not launched by this lease", "error")
    scene.app().log("all is well")
    scene.app().log("Sync failed\nwith a second line", "error")
    scene.app().log("Out of sync", "fault")
    first, second = await errors_until(scene, "Out of")
    assert (first, second) == ("error: Sync failed\nwith a second line", "fault: Out of sync")
    assert "log_errors" not in await scene.act()


def entry(text, kind="E ", pid=7):
    return f"2026-10-26 20:02:59.672 {kind} My App[{pid}:f4ff] {text}\n"


async def test_repeats_fold_and_the_apps_own_errors_are_preferred():
    log = AppLog()
    log.hear("".join(entry(f"[com.apple.network:x] noise {'!' * n}") for n in range(100)))
    log.hear("".join(entry(f"Row {n} failed at 0x{n:x}f") for n in range(30)))
    assert log.for_pid(7).take(1, 200) == (["error: Row 29 failed at 0x1df (×30)"], 100)


async def test_an_error_of_several_lines_keeps_its_cause_however_it_arrives():
    log, cause = AppLog(), "Underlying: keyNotFound(total)"
    log.hear(entry(f"Could not load the order {'x' * 900}"))
    log.hear("".join(f"  detail {number}\n" for number in range(50)))
    log.hear(f"  {cause}\n" + entry("Another process", pid=8))
    [line], _ = log.for_pid(7).take(4, 200)
    assert line.startswith("error: Could not load") and line.endswith(f"detail 2\n{cause}")
    assert len(line) < 410


async def test_flutters_errors_come_with_their_cause_and_its_prints_as_prints(scene):
    await scene.launch()
    Troubled.open_url(scene.app(), "flutter")
    log = AppLog.of(scene.rig.daemon.live_leases[scene.holder.id])
    await eventually(lambda: log._latest and "asynchronous" in log._latest.text)
    reply = await scene.act()
    caught, unhandled = (error.splitlines() for error in reply["log_errors"])
    assert caught[0] == "error: (Flutter) flutter:  EXCEPTION CAUGHT BY WIDGETS LIBRARY"
    assert caught[2] == "Null check operator used on a null value"
    assert "orders.dart:31" in caught[-1]
    assert unhandled[0].endswith("Unhandled Exception: Bad state: No element")
    assert reply["printed"] == ["Loading orders"]


async def test_a_flood_is_counted_not_kept_and_hides_no_last_words(mock_clock):
    log = AppLog()
    for pid in range(2000):
        log.hear("".join(entry("x" * n, pid=pid) for n in range(100)))
    log.hear(entry("a") + entry("(libswiftCore.dylib) Fatal error: nil", "Df") + entry("b"))
    assert log.for_pid(7).last_words == "Fatal error: nil"
    assert log.unparsed > 190_000


async def test_a_flood_leaves_replies_short(scene):
    scene.configure(log_flood=20_000)
    await scene.launch()
    await scene.act("error")
    lines = await errors_until(scene, "×")
    assert all(len(line) < 250 for line in lines)


async def test_a_crash_stays_short_however_much_the_app_complained(scene):
    pid = (await scene.launch())["pid"]
    log = AppLog.of(scene.rig.daemon.live_leases[scene.holder.id])
    log.hear("".join(entry("x" * length, pid=pid) for length in range(3000, 3040)))
    log.hear(entry(f"Fatal error: {'y' * 3000}", "F ", pid))
    reply = await scene.act("crash")
    assert len(reply["crash"]["last_errors"]) == 2
    assert len(json.dumps(reply)) < 1200


async def test_a_follower_that_fails_is_confessed_and_restarted(scene):
    scene.mac.inject("log", "stream", fail=(1, "log: cannot connect"), times=1)
    [line] = (await scene.launch())["log_errors"]
    assert "cannot connect" in line

    async def heard():
        return "log_errors" in await scene.act("error")

    await eventually(heard)


async def test_the_follower_shows_in_the_tree_and_ends_with_its_lease(scene):
    await scene.launch()
    await scene.launch()
    [pid] = followers(scene.mac)
    assert [process.pid for process in scene.rig.actor("logs").snapshot().processes] == [pid]
    await scene.ok("lease_release")
    await eventually(lambda: not is_alive(pid))


async def test_killing_the_daemon_ends_its_log_streams_and_spares_the_app(make_mac, spawn_daemon):
    mac = make_mac()
    daemon = spawn_daemon(mac)
    async with daemon.agent() as agent, trio.open_nursery() as nursery:
        agent.mac = mac
        scene = await Scene.set_up(agent)
        app = (await scene.launch())["pid"]
        nursery.start_soon(lambda: scene.ok("sim_log_stream", timeout_sec=60))
        await eventually(lambda: len(followers(mac)) == 2)
        # Nothing is awaited in between, so the caller is still there when the daemon dies.
        daemon.process.kill()
        nursery.cancel_scope.cancel()
    await eventually(lambda: not followers(mac))
    assert is_alive(app)
