"""Building, running and testing a tiny project, two of whose four tests fail on purpose."""

import shutil
from pathlib import Path
from typing import Any

from sim_mcp.base.errors import Failure
from sim_mcp.cli.connection.result import Result
from sim_mcp.cli.selftest.trial import Row, Skip, Trial, expect

PROJECT = Path(__file__).parents[1] / "Tiny"
FAILURES = {("OldStyleTests.swift", 10), ("NewStyleTests.swift", 10)}


async def _to_the_end(trial: Trial, tool: str, **arguments: Any) -> Result:
    """The reply, failure or not. The daemon puts limits on the work."""
    path = str(trial.folder / PROJECT.name)
    while "operation_id" in (reply := await trial.reply(tool, path=path, **arguments)):
        pass
    if file := reply.get("log") or reply.get("report"):
        for log in sorted(Path(file).parent.glob("*.log")):
            trial.attach(log)
    return reply


def _lease(trial: Trial) -> str:
    if not trial.lease_id:
        raise Skip("needs lease")
    return trial.lease_id


def _require(reply: Result, code: str | None = None) -> Result:
    if reply.get("code") != code:
        reasons = " ".join(error["message"] for error in reply.get("errors", ())[:3])
        raise Failure("unexpected", f"{reply.get('error', 'It should have failed.')} {reasons}")
    return reply


async def build(trial: Trial) -> str:
    project = shutil.copytree(PROJECT, trial.folder / PROJECT.name, copy_function=shutil.copy)
    (broken := project / "Tiny/Broken.swift").write_text('\n#error("on purpose")\n')
    errors = _require(await _to_the_end(trial, "app_build"), "build_failed")["errors"]
    places = [(Path(error.get("file", "")).name, error.get("line")) for error in errors]
    expect(places == [(broken.name, 2)], f"One error was planted, but these came back: {errors}")
    broken.unlink()
    reply = _require(await _to_the_end(trial, "app_build"))
    return f"an error was placed, and then it built in {reply['build_sec']} s"


async def run(trial: Trial) -> str:
    first = _require(await _to_the_end(trial, "app_run", lease_id=_lease(trial)))
    expect(first.get("pid"), "The app got no pid.")
    again = _require(await _to_the_end(trial, "app_run", lease_id=_lease(trial), observe=False))
    if again.get("already_installed"):
        return "launched, and not installed again when nothing had changed"
    return "launched; Xcode changed the unchanged app, so it was installed again"


async def test(trial: Trial) -> str:
    async def failures(**arguments: Any) -> tuple[int, list[dict[str, Any]]]:
        reply = await _to_the_end(trial, "test_run", lease_id=_lease(trial), **arguments)
        rows = _require(reply, "tests_failed")["failures"]
        places = {(Path(row.get("file", "")).name, row.get("line")) for row in rows}
        expect(places == FAILURES, f"Two tests fail on purpose, but these came back: {rows}")
        return reply["passed"], rows

    passed, rows = await failures()
    expect(passed == 2, f"Two tests should pass, and {passed} did.")
    ids = [row["id"] for row in rows]
    expect((await failures(only=ids))[0] == 0, "Their ids ran other tests too.")
    # A skip has the tests listed first, as does spreading them over simulators.
    passed, _ = await failures(skip=["NewStyleTests/passes"], coverage=True)
    expect(passed == 1, f"With one skipped, one test should pass, and {passed} did.")
    return "XCTest and Swift Testing ran, were listed, and ran again by their ids"


ROWS = [
    Row("build", build, after=None),
    Row("run", run, after="build"),
    Row("test", test, after="build"),
]
