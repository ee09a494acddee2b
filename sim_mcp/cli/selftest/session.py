"""A selftest from end to end.

It shares nothing with a running daemon: it has its own state, port and temporary folder, and a
pool of one simulator. Other daemons know that simulator by its name, and never lend it.
"""

import logging
import platform
import signal
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import trio
from rich.console import Console
from rich.text import Text

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.findings import SELFTEST_SIMULATOR
from sim_mcp.base.settings import Settings
from sim_mcp.base.version import version_info
from sim_mcp.cli.connection.client import connect
from sim_mcp.cli.selftest.fleet import try_fleet
from sim_mcp.cli.selftest.rows import ROWS
from sim_mcp.cli.selftest.scratch_simulator import newest_iphone, scratch_simulator
from sim_mcp.cli.selftest.transcript import RecordingRunner, Transcript
from sim_mcp.cli.selftest.trial import Row, Skip, Trial
from sim_mcp.cli.text import printable
from sim_mcp.core.model.records import ListedTarget
from sim_mcp.host.home import Home
from sim_mcp.host.standalone import standalone_runner
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.web.server import open_daemon

log = logging.getLogger(__name__)

STYLES = {"ok": "green", "skip": "yellow", "FAIL": "bold red"}


class Results:
    """The table. Each row is printed as it ends, because the whole takes minutes."""

    def __init__(self) -> None:
        self.verdicts: dict[str, str] = {}
        self.lines: list[str] = []
        self._console = Console(soft_wrap=True)
        self._since = trio.current_time()

    def add(self, title: str, verdict: str, detail: str) -> None:
        seconds, self._since = trio.current_time() - self._since, trio.current_time()
        self.verdicts[title] = verdict
        rest = printable(f"  {title:<14} {seconds:6.1f} s  {detail}")
        self.say(Text.assemble((f"{verdict:<4}", STYLES[verdict]), rest))

    def say(self, line: Text) -> None:
        self.lines.append(line.plain)
        self._console.print(line)


def run_selftest(
    settings: Settings, environment: Mapping[str, str], save: Path | None, home: Home | None = None
) -> int:
    """`home` is the person's, of which only its fleet is looked at."""
    transcript = Transcript()
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: transcript.add("log:", handler.format(record))  # type: ignore[method-assign]
    logging.root.addHandler(handler)
    # Opened first, so that a bad path does not cost a whole run.
    with save.open("w", encoding="utf-8") if save else nullcontext() as report:
        results = trio.run(_until_signal, settings, environment, transcript, home)
        counts = Counter(results.verdicts.values())
        tally = f"{counts['ok']} passed, {counts['FAIL']} failed, {counts['skip']} skipped."
        results.say(Text(tally))
        if report:
            homes = (str(Path.home()), environment.get("HOME", ""))
            report.write(transcript.text("\n".join(results.lines), homes))
            print(f"The raw outputs are in {save}.")
        elif counts["FAIL"]:
            print("`sim-mcp doctor` may know the cause. For a bug report, add --save FILE.")
    return 1 if counts["FAIL"] else 0


async def _until_signal(
    settings: Settings, environment: Mapping[str, str], transcript: Transcript, home: Home | None
) -> Results:
    results = Results()
    system = f"{platform.platform()}, Python {platform.python_version()}"
    results.say(Text(f"sim-mcp {version_info()['version']} on {system}", "bold"))

    async def watch() -> None:
        received = signal.Signals(await anext(signals))
        nursery.cancel_scope.cancel()
        results.add("selftest", "FAIL", f"Stopped by {received.name}. Deleting the simulator.")

    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            if home and home.is_in_a_fleet:
                results.add("fleet", *await try_fleet(home, settings, environment))
            try:
                await _with_simulator(settings, environment, transcript, results)
            except Failure as failure:
                step = "delete" if "create" in results.verdicts else "create"
                if failure.code == Code.MISSING_PROGRAM and home and home.membership.exists():
                    results.add(step, "skip", "without Xcode, this machine can only borrow")
                else:
                    results.add(step, "FAIL", str(failure))
            nursery.cancel_scope.cancel()
    return results


async def _with_simulator(
    settings: Settings, environment: Mapping[str, str], transcript: Transcript, results: Results
) -> None:
    recording = partial(RecordingRunner, transcript)
    with standalone_runner(settings, environment, recording) as runner:
        simctl = Simctl(runner)
        model = newest_iphone((await simctl.run("list", "runtimes", "-j")).stdout)
        private = _private(settings, await simctl.list_devices())
        async with scratch_simulator(simctl, SELFTEST_SIMULATOR, model) as udid:
            results.add("create", "ok", f"{model.title}, {udid}")
            try:
                await _with_daemon(private, environment, udid, transcript, results)
            except Failure as failure:
                results.add("daemon", "FAIL", str(failure))
        remains = any(seen.identity.udid == udid for seen in await simctl.list_devices())
        results.add("delete", "FAIL" if remains else "ok", "still listed" if remains else "gone")


def _private(settings: Settings, others: Iterable[ListedTarget]) -> Settings:
    """The person's programs and time limits, but not their port, pool, folders or host proxy."""
    kept = (key for key in Settings.__struct_fields__ if key.endswith(("_bin", "_timeout_ms")))
    # A daemon probes every booted simulator in its pool.
    exclude = tuple(seen.identity.udid for seen in others)
    theirs = {key: getattr(settings, key) for key in kept}
    # AXe is tried first, as its input may be lost once idb has sent any.
    return Settings(
        port=0, slim="off", max_created=0, exclude=exclude, screen_driver="axe", **theirs
    )


async def _with_daemon(
    settings: Settings,
    environment: Mapping[str, str],
    udid: str,
    transcript: Transcript,
    results: Results,
) -> None:
    # In the usual TMPDIR this daemon would prune the other's files. /tmp leaves room for sockets.
    with tempfile.TemporaryDirectory(prefix="sim-mcp-", dir="/tmp") as folder:
        home = Home(Path(folder, "state", "state.json"))
        environment = {**environment, "TMPDIR": str(Path(folder).resolve())}  # noqa: ASYNC240
        recording = partial(RecordingRunner, transcript)
        async with (
            open_daemon(home, settings, environment, make_runner=recording) as daemon,
            connect(f"{daemon.url}/mcp", home.token(settings)) as connection,
        ):
            trial = Trial(connection, daemon, udid, transcript)
            for row in ROWS:
                transcript.add(f"## {row.title}")
                results.add(row.title, *await attempt(row, trial, results.verdicts))


async def attempt(row: Row, trial: Trial, verdicts: Mapping[str, str]) -> tuple[str, str]:
    if row.after and verdicts[row.after] != "ok":
        return "skip", f"needs {row.after}"
    for program in row.needs:
        if not trial.daemon.runner.has(program):
            return "skip", f"needs {program.name}: {program.install}"
    try:
        return "ok", await row.run(trial)
    except Skip as skip:
        return "skip", str(skip)
    except Failure as failure:
        return "FAIL", str(failure)
    except Exception as error:
        # An answer that nobody foresaw is what the test is for, and must not cost the report.
        log.exception("the %s row failed", row.title)
        return "FAIL", f"sim-mcp did not expect this: {error!r}"
