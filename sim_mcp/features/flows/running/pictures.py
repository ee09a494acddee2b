"""Screenshots, baselines, waiting for animations, and videos."""

import math
import re
import secrets
import shutil
import sys
from contextlib import suppress
from pathlib import Path, PurePosixPath

import trio
from msgspec import msgpack

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.flows.model import matching, values
from sim_mcp.features.flows.model import steps as s
from sim_mcp.features.flows.running.context import RunContext
from sim_mcp.features.flows.sidecar import compare_images
from sim_mcp.features.flows.sidecar.compare_images import Comparison, Difference
from sim_mcp.host.programs import Program
from sim_mcp.screen import screenshots
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.sidecar.scale_image import ScaledImage
from sim_mcp.toolkit.services import Recordings

COMPARER = Program("compare-images", "reinstall sim-mcp", location=sys.executable)
COMPARE_SECONDS = 30
BAD_BASELINE = "bad_baseline"

_STILL = 0.995
_FRAME_GAP = 0.1
_SMALLEST = 0.1
"""The scale for a picture of which only the full-size file is wanted."""
_UNFIT_FOR_A_NAME = re.compile(r"[^\w .,()+-]")


async def take_screenshot(run: RunContext, step: s.TakeScreenshot) -> None:
    target, call = _output(run, step.path, ".png"), run.screen_call(run.patience_of(step))
    await run.answer_prompts(call)
    if step.crop_on:
        await save(target, (await _shoot(run, call, step, call.driver.usual_scale)).data)
    else:
        await save_screen(call, target)
    _keep(run, target)


async def save_screen(call: ScreenCall, target: Path) -> None:
    _, path = await screenshots.take(call, None, _SMALLEST)
    await _move(path, target)


async def assert_screenshot(run: RunContext, step: s.AssertScreenshot) -> None:
    least = values.number(step.threshold_percentage) / 100
    if not 0 <= least <= 1:
        raise values.bad_value(step.threshold_percentage, "a percentage from 0 to 100")
    call = run.screen_call(run.patience_of(step))
    await run.answer_prompts(call)
    named = step.at.file.parent / _without_nul(step.path).removesuffix(".png")
    # Each major version of the system draws its controls anew.
    system = run.result.os.partition(".")[0]
    own = named / f"{file_name(run.result.device, system, run.result.variant)}.png"
    # Maestro keeps one file, for whichever device it was taken on.
    known = [own] if run.result.variant else [own, Path(f"{named}.png")]
    for baseline in known:
        if not ((copy := run.copy_of(baseline)) and await trio.Path(copy).is_file()):
            continue
        shot, difference = await _settle_on(run, call, step, copy, least)
        if difference.same >= least:
            return
        if difference.has_same_shape or baseline == own:
            raise await _differs(run, shot, baseline, difference, least)
        run.warn(f"{baseline.name} has another shape than this picture, so nothing was compared.")
    await _await_stillness(run, call, run.condition_seconds)
    if run.copies is not None:
        run.copies[own] = stand_in_for_a_baseline(run.folder, len(run.result.new_baselines))
    await save(run.copy_of(own) or own, (await _shoot(run, call, step)).data)
    run.result.new_baselines.append(own)


def stand_in_for_a_baseline(folder: Path, number: int) -> Path:
    """Where a new baseline waits that belongs on another machine."""
    return folder / f"new-baseline-{number}.png"


async def wait_for_animation(run: RunContext, step: s.WaitForAnimationToEnd) -> None:
    seconds = values.whole_number(step.timeout) / 1000
    await _await_stillness(run, run.screen_call(seconds), seconds)
    run.disturbed()
    run.interacted()


async def start_recording(run: RunContext, step: s.StartRecording) -> None:
    target = _output(run, step.path, ".mp4")
    await stop_recording(run)
    if await Recordings.of(run.lease.daemon).start(run.lease):
        run.recording = target
    else:
        run.warn("The lease is being recorded already, so the flow makes no video of its own.")


async def stop_recording(run: RunContext, step: s.StopRecording | None = None) -> None:
    if target := run.recording:
        run.recording = None
        await _move(await Recordings.of(run.lease.daemon).stop(run.lease), target)
        _keep(run, target)


def file_name(*parts: str | None) -> str:
    """These, as one part of a path."""
    return _UNFIT_FOR_A_NAME.sub("_", "-".join(filter(None, parts)))[:150].strip(". ") or "_"


async def save(path: Path, content: bytes) -> None:
    """Write a file whole. Another run may be writing the same one."""

    def write() -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f".{secrets.token_hex(4)}.new")
        try:
            unfinished.write_bytes(content)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)

    try:
        await trio.to_thread.run_sync(write)
    except OSError as error:
        raise _cannot_write(path, error) from error


async def _move(source: Path, target: Path) -> None:
    try:
        await trio.Path(target.parent).mkdir(parents=True, exist_ok=True)
        await trio.to_thread.run_sync(shutil.move, source, target)
    except OSError as error:
        raise _cannot_write(target, error) from error


def _cannot_write(path: Path, error: OSError) -> Failure:
    return Failure("cannot_write", f"{path} could not be written: {error.strerror}.")


def _keep(run: RunContext, path: Path) -> None:
    if path not in run.result.files:
        run.result.files.append(path)


def _output(run: RunContext, name: str, suffix: str) -> Path:
    """A place in the run's own folder, so that no two devices write the same file."""
    parts = [p for p in PurePosixPath(_without_nul(name)).parts if p.strip("/.")] or ["unnamed"]
    return run.folder.joinpath(*parts[:-1], parts[-1].removesuffix(suffix) + suffix)


def _without_nul(name: str) -> str:
    if "\0" in name or len(name) > 200:
        raise values.bad_value(name, "a file's name of at most 200 characters")
    return name


async def _shoot(
    run: RunContext, call: ScreenCall, step: s.TakeScreenshot | s.AssertScreenshot, scale: float = 1
) -> ScaledImage:
    crop = None
    if step.crop_on:
        node = await run.find(call, step.crop_on, run.patience_of(step))
        crop = matching.frame_of(await call.current(), node)
    shot, path = await screenshots.take(call, crop, scale)
    await trio.Path(path).unlink(missing_ok=True)
    return shot


async def _settle_on(
    run: RunContext, call: ScreenCall, step: s.AssertScreenshot, baseline: Path, least: float
) -> tuple[ScaledImage, Difference]:
    """Compare with the baseline, and if it differs once more, when the screen has come to rest."""
    expected = await trio.Path(baseline).read_bytes()
    for is_last in (False, True):
        shot, bounds = await _shoot(run, call, step), call.last_known and call.last_known.bounds
        bar = _status_bar_height(bounds or shot.area) if run.lease.record.kind != "mac" else 0
        top = max(bar - shot.area.y, 0) / shot.area.height
        try:
            difference = await _compare(run, Comparison(expected, shot.data, top, least))
        except Failure as failure:
            message = f"{baseline} cannot be compared: {failure} Delete it to have it made again."
            raise Failure(BAD_BASELINE, message) from failure
        if is_last or difference.same >= least or not difference.has_same_shape:
            break
        await _await_stillness(run, call, run.left_of(run.condition_seconds))
        call.screen = None
    return shot, difference


async def _differs(
    run: RunContext, shot: ScaledImage, baseline: Path, difference: Difference, least: float
) -> Failure:
    name = file_name(run.step.at.file.stem, str(run.step.at.line)) if run.step else "screen"
    marked, actual = run.folder / f"{name}-difference.png", run.folder / f"{name}-actual.png"
    await save(marked, difference.marked or shot.data)
    await save(actual, shot.data)
    (width, height), (new_width, new_height) = difference.sizes
    problem = f"The picture is {new_width} x {new_height}, and its baseline {width} x {height}."
    if difference.has_same_shape:
        same = math.floor(difference.same * 10_000) / 100
        problem = f"The picture is {same:g}% like its baseline, and must be {least * 100:g}%."
    message = f"{problem} If the change is meant, delete the baseline and run the flow again."
    return Failure(Code.UNMET, message, baseline=baseline, actual=actual, difference=marked)


async def _await_stillness(run: RunContext, call: ScreenCall, seconds: float) -> None:
    """Wait for two captures that are alike. It never fails."""
    with trio.move_on_after(max(seconds, 0)), suppress(Failure):
        earlier = await call.driver.capture()
        while True:
            await trio.sleep(_FRAME_GAP)
            now = await call.driver.capture()
            if now == earlier or (await _compare(run, Comparison(earlier, now))).same >= _STILL:
                return
            earlier = now


async def _compare(run: RunContext, request: Comparison) -> Difference:
    command, stdin = ("-P", "-m", compare_images.__name__), msgpack.encode(request)
    runner = run.lease.daemon.runner
    done = await runner.run(COMPARER, *command, stdin=stdin, timeout=COMPARE_SECONDS)
    if done.status:
        is_unreadable = done.status == compare_images.NOT_A_PICTURE
        raise Failure("bad_capture", "It is not a picture." if is_unreadable else done.complaint)
    return msgpack.decode(done.stdout, type=Difference)


def _status_bar_height(screen: Rect) -> float:
    """The tallest that a device of this shape has. The tree does not list it."""
    if min(screen.width, screen.height) > 600:
        return 32
    if screen.width > screen.height:
        return 0
    return 68 if screen.height > 2 * screen.width else 20
