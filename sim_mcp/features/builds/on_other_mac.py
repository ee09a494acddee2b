"""One step of a test run on another Mac's simulator. The products go there, and its files return.

The verdict is then reached here, from the result bundle and the log, as for any other step.
"""

import shutil
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import report_progress
from sim_mcp.core.remote import fetch_inputs
from sim_mcp.features.builds.model.logs import Problem
from sim_mcp.features.builds.model.run_log import LoggedRun
from sim_mcp.features.builds.on_simulator import TOOL, RunSpec, SimulatorRun
from sim_mcp.features.builds.products import Products
from sim_mcp.features.builds.xcodebuild import Xcode
from sim_mcp.toolkit import Effect, Fields, Leased, Toolset, absolute_path
from sim_mcp.toolkit.leased import perform_to_the_end
from sim_mcp.toolkit.remote import FOR_PEERS, RECEIVED, Remote
from sim_mcp.toolkit.router import forward

toolset = Toolset(FOR_PEERS)

_STEM = "step"
_FOR_THE_TESTS = "TEST_RUNNER_"
"""xcodebuild hands such variables on. The others, such as PATH, describe the machine that built."""


class StepOfTests(Leased):
    """Run or list tests that were built on the caller's machine."""

    products: str
    spec: RunSpec
    env: dict[Annotated[str, Meta(pattern=rf"\A{_FOR_THE_TESTS}")], str]
    output_dir: str | None = None


@toolset.tool(
    Effect.DESTROYS,
    remote=Remote(
        inputs={"products": lambda path: [path]},
        fetches_inputs=True,
        results=("files", "runs.crash.report"),
        results_folder="output_dir",
        takes_news=False,
    ),
)
async def step_of_tests(daemon: Daemon, args: StepOfTests) -> Fields:
    path = absolute_path("products", args.products)
    action = Action(TOOL, args.spec.scheme)

    async def work(lease: LeaseContext) -> Fields:
        await fetch_inputs()
        folder = daemon.temporary_folder / RECEIVED / f"{lease.udid}-{time.time_ns()}-tests"
        await trio.Path(folder).mkdir(0o700)
        products = await trio.to_thread.run_sync(Products.read, path, args.spec.plan)
        xcode = Xcode(daemon.runner, args.env, folder)
        run = SimulatorRun(xcode, products, args.spec, folder / _STEM)
        await run.run(action, lambda: report_progress(f"{run.log.ended} tests done"), lease)
        return {
            "files": str(folder),
            "status": run.status,
            "has_hung": run.has_hung,
            "runs": msgspec.to_builtins(run.log.runs),
            "runner_problems": run.log.runner_problems,
        }

    return await perform_to_the_end(daemon, args.lease_id, action, work)


async def run_there(daemon: Daemon, lease_id: str, run: SimulatorRun, env: dict[str, str]) -> None:
    """Leave `run`, and the files at its stem, as running it here would have."""
    answer = await forward(
        daemon,
        step_of_tests.__name__,
        lease_id,
        products=str(run.products.path),
        spec=run.spec,
        env={name: value for name, value in env.items() if name.startswith(_FOR_THE_TESTS)},
        output_dir=str(run.stem.parent),
    )
    fields = answer.fields
    await trio.to_thread.run_sync(_adopt_files, Path(fields["files"]), run)
    run.status, run.has_hung = fields.get("status"), fields["has_hung"]
    # Only the other Mac knows which test it stopped, and what its crash reports say.
    run.log.runs = msgspec.convert(fields["runs"], list[LoggedRun])
    run.log.runner_problems = msgspec.convert(fields["runner_problems"], list[Problem])


def _adopt_files(folder: Path, run: SimulatorRun) -> None:
    for file in folder.glob(f"{_STEM}.*"):
        file.rename(run.stem.with_suffix(file.suffix))
    shutil.rmtree(folder)
    with suppress(FileNotFoundError), run.stem.with_suffix(".log").open("rb") as log:
        for chunk in iter(partial(log.read, 2**16), b""):
            run.log.feed(chunk)
    run.log.end()
