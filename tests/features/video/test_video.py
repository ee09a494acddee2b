import errno
import os
import signal
import struct
from pathlib import Path

from sim_mcp.features.video.capture import movie_seconds
from tests.support.waiting import is_alive


async def test_a_recording_starts_once_and_stops_with_its_file(rig):
    holder = await rig.acquire()
    await holder.fails("not_recording", "video_stop")
    started, again = await holder.ok("video_start"), await holder.ok("video_start")
    assert (again["path"], again["already_recording"]) == (started["path"], True)
    assert not list(Path(started["path"]).parent.glob("*.log"))
    movie = await holder.ok("video_stop")
    path = Path(movie["path"])
    assert (movie["bytes"], "note" in movie) == (path.stat().st_size, False)
    assert list(path.parent.iterdir()) == [Path(started["path"])]


async def test_a_lease_that_ends_finishes_its_own_recording_only(serve):
    rig = await serve()
    leaving, staying = await rig.acquire(), await rig.acquire()
    path = Path((await leaving.ok("video_start"))["path"])
    await staying.ok("video_start")
    assert movie_seconds(path) is None
    await leaving.ok("lease_release")
    successor = await rig.acquire(udid=leaving.udid)
    assert movie_seconds(path) is not None
    assert [is_alive(call.pid) for call in rig.mac.calls("recordVideo")] == [False, True]
    await successor.ok("video_start")


async def test_a_killed_recorder_is_reported_with_the_way_out(rig):
    holder = await rig.acquire()
    await holder.ok("video_start")
    os.kill(rig.mac.calls("recordVideo")[0].pid, signal.SIGKILL)
    await holder.fails("video_unfinished", "video_stop")
    assert "reboot" in (await holder.fails("simctl_failed", "video_start"))["error"]


def test_a_long_movie_has_64_bit_sizes_and_times(tmp_path):
    header = struct.pack(">I4sB19xIQ", 40, b"mvhd", 1, 600, 600 * 90)
    movie = struct.pack(">I4sQ4x", 1, b"mdat", 20) + struct.pack(">I4s", 48, b"moov") + header
    for content, seconds in [(movie, 90), (movie[:-1], None), (b"\0\0\0\0mdat....", None)]:
        (tmp_path / "movie").write_bytes(content)
        assert movie_seconds(tmp_path / "movie") == seconds


async def test_a_start_that_cannot_be_stored_records_nothing(rig, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    holder = await rig.acquire()
    monkeypatch.setattr(os, "fsync", no_space)
    assert (await holder.fails("storage", "video_start"))["outcome"] == "refused"
    assert not any(is_alive(call.pid) for call in rig.mac.calls("recordVideo"))
    await holder.fails("not_recording", "video_stop")
