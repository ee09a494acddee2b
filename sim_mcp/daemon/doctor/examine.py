"""Looking for faults in the set-up, without changing anything.

Each module of `checks` has an `ORDER` and an `async def check(patient)` that returns findings.
"""

import importlib
import logging
from collections.abc import Mapping
from types import ModuleType

import trio
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import Finding
from sim_mcp.base.settings import Settings
from sim_mcp.core.daemon import Daemon
from sim_mcp.host.home import Home
from sim_mcp.host.runner import Runner

log = logging.getLogger(__name__)

CHECK_SECONDS = 25


class CheckContext(Struct, frozen=True):
    home: Home
    settings: Settings
    environment: Mapping[str, str]
    runner: Runner
    daemon: Daemon | None = None
    """None when the command line does the checks itself, for want of a daemon."""


async def examine(context: CheckContext) -> list[Finding]:
    names = [
        "daemon.doctor.daemon",
        "daemon.doctor.folder",
        "daemon.doctor.helpers",
        "daemon.doctor.launchd",
        "kinds.simulator.doctor",
        "kinds.simulator.driver_doctor",
        "kinds.mac.doctor",
        "kinds.phone.doctor",
        "features.proxy.doctor",
    ]
    modules = sorted(
        (importlib.import_module(f"sim_mcp.{each}") for each in names), key=lambda m: m.ORDER
    )
    found: dict[ModuleType, list[Finding]] = {}

    async def run(module: ModuleType) -> None:
        found[module] = await _run_check(module, context)

    async with trio.open_nursery() as nursery:
        for module in modules:
            nursery.start_soon(run, module)
    return [finding for module in modules for finding in found[module]]


async def _run_check(module: ModuleType, context: CheckContext) -> list[Finding]:
    name = module.__name__.rpartition(".")[2]
    problem = f"The check did not finish in {CHECK_SECONDS} s."
    try:
        with trio.move_on_after(CHECK_SECONDS):
            return list(await module.check(context))
    except (Failure, OSError) as error:
        problem = str(error)
    except Exception as error:
        # This runs when things are broken, and one check must not hide what the others found.
        log.exception("the %s check failed", name)
        problem = f"The check hit a bug: {error!r}."
    return [Finding(name, "fail", problem, "run `sim-mcp doctor` again, then `sim-mcp logs`")]
