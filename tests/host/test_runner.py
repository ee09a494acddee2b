import os
import signal
import subprocess
import sys

import psutil
import pytest
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.host.programs import Finder, Program
from sim_mcp.host.runner import Runner, Stop
from sim_mcp.host.sidecar import journal
from sim_mcp.kinds.simulator.programs import AXE
from tests.support.waiting import eventually, is_alive

SH = Program("sh", "install a shell")


@pytest.fixture
def runner(tmp_path):
    finder = Finder(os.environ["PATH"], {})
    return Runner(finder, os.environ, journal.Journal(tmp_path / "journal"), timeout=60)


async def test_arguments_and_input_reach_the_program_as_text(runner):
    text = "-x \"'; $(touch pwned) # é"
    done = await runner.run(SH, "-c", 'printf %s "$1"; cat; echo oops >&2; exit 3', "sh", text)
    assert (done.status, done.text, done.complaint) == (3, text, "oops")
    assert (await runner.run(SH, "-c", "cat", stdin=b"x" * 2**20)).stdout == b"x" * 2**20


async def test_a_program_past_its_time_limit_is_stopped(runner):
    with pytest.raises(Failure, match=r"did not finish in 0\.1 s"):
        await runner.run(SH, "-c", "sleep 600", timeout=0.1)


async def test_endless_output_is_cut_off(runner):
    with pytest.raises(Failure, match="printed more than 1,000 bytes"):
        await runner.run(SH, "-c", "yes", max_output=1000)


async def test_what_a_program_leaves_behind_is_killed(runner):
    done = await runner.run(SH, "-c", "sleep 600 & echo $!")
    await eventually(lambda: not is_alive(int(done.text)))


async def test_cancelling_ends_a_grandchild_that_ignores_the_polite_signal(runner):
    script = "trap '' TERM; sleep 600 & echo $!; wait"
    with trio.CancelScope() as scope:
        async with runner.open(SH, "-c", script, stop=Stop(grace=0.1)) as process:
            grandchild = int(await process.stdout.receive_some())
            scope.cancel()
            await trio.sleep_forever()
    assert process.returncode == -signal.SIGKILL
    await eventually(lambda: not is_alive(grandchild))


SCATTERS = """
import subprocess, time
for apart in ({"process_group": 0}, {"start_new_session": True}):
    print(subprocess.Popen(["sleep", "600"], **apart).pid, flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize("ending", ["stopped", "killed", "replayed"])
async def test_descendants_in_other_groups_end_with_a_program_cut_short(runner, tmp_path, ending):
    python, log = Program(sys.executable, ""), tmp_path / "log"
    with log.open("wb") as output:
        stop = Stop(with_descendants=True)
        async with runner.open(python, "-c", SCATTERS, stop=stop, output=output) as process:
            await eventually(lambda: log.read_text().count("\n") == 2)
            in_session, outside = map(int, log.read_text().split())
            if ending == "killed":
                # Nothing leads to an orphan that has left the session.
                os.kill(outside, signal.SIGKILL)
                process.kill()
                await process.wait()
            elif ending == "replayed":
                await trio.to_thread.run_sync(journal.replay, tmp_path / "journal")
                await eventually(lambda: not is_alive(in_session) and not is_alive(outside))
    await eventually(lambda: not is_alive(in_session) and not is_alive(outside))


async def test_a_nul_in_an_argument_is_refused(runner):
    with pytest.raises(Failure, match="null byte"):
        await runner.run(SH, "-c", "a\0b")


def test_a_program_is_found_under_homebrews_prefix(tmp_path):
    (tmp_path / "axe").touch(0o755)
    assert Finder("/usr/bin:/bin", {}, [str(tmp_path)]).find(AXE) == str(tmp_path / "axe")
    assert "/opt/homebrew/bin" in Finder("/usr/bin:/bin", {}).path.split(":")


def test_a_missing_program_names_the_places_tried_and_the_install_command(tmp_path):
    with pytest.raises(Failure) as caught:
        Finder("/usr/bin:/bin", {}, [str(tmp_path)]).find(AXE)
    assert f"/usr/bin, /bin, {tmp_path}" in str(caught.value)
    assert "brew install cameroncooke/axe/axe" in str(caught.value)


@pytest.fixture
def sleeper():
    argv = [sys.executable, "-c", "import time; time.sleep(600)"]
    with subprocess.Popen(argv, start_new_session=True) as process:
        yield process
        process.kill()


def test_replay_ends_what_the_journal_lists_and_skips_a_torn_line(tmp_path, sleeper):
    path = tmp_path / "journal"
    journal.Journal(path).spawned(sleeper.pid, signal.SIGTERM, 30)
    path.write_bytes(path.read_bytes() + b'{"type":"reap')
    assert journal.replay(path) == [sleeper.pid]
    assert sleeper.wait() == -signal.SIGTERM


def test_replay_spares_a_stranger_that_reuses_a_pid(tmp_path, sleeper):
    earlier = psutil.Process(sleeper.pid).create_time() - 100
    entry = f'"pid":{sleeper.pid},"started":{earlier},"stop_signal":15,"grace":0'
    (tmp_path / "journal").write_text('{"type":"spawned",' + entry + "}\n")
    assert journal.replay(tmp_path / "journal", just_died=True) == []
    assert sleeper.poll() is None


def test_the_journal_stays_small_and_keeps_what_still_runs(tmp_path, sleeper, monkeypatch):
    monkeypatch.setattr(journal, "COMPACT_AFTER_LINES", 10)
    book = journal.Journal(tmp_path / "journal")
    book.spawned(sleeper.pid, signal.SIGTERM, 30)
    for _ in range(50):
        book.spawned(os.getpid(), 0, 0)
        book.reaped(os.getpid())
    assert len((tmp_path / "journal").read_text().splitlines()) <= 12
    assert journal.replay(tmp_path / "journal") == [sleeper.pid]
