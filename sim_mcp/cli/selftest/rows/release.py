"""Stopping the app and giving the simulator back. Slimming comes last, as it breaks things."""

import trio

from sim_mcp.base.errors import Code
from sim_mcp.cli.selftest.trial import SETTINGS_APP, Row, Trial, expect
from sim_mcp.kinds.simulator.programs import SIMSLIM


async def terminate(trial: Trial) -> str:
    await trial.launch()
    await trial.leased("app_terminate", bundle_id=SETTINGS_APP)
    return "Settings stopped"


async def release(trial: Trial) -> str:
    warnings = (await trial.leased("lease_release")).get("warnings")
    expect(not warnings, " ".join(warnings or ()))
    return "handed back"


async def slim(trial: Trial) -> str:
    reply = await trial.call("sim_slim", udid=trial.udid, mode="on", noReboot=False)
    # The daemon puts a limit on it.
    while reply.get("status") == "slimming":
        await trio.sleep(2)
        rows = (await trial.call("pool_status", max_chars=1_000_000))["simulators"]
        reply = next(row for row in rows if row["udid"] == trial.udid)
    expect(reply.get("slim"), "simslim ran, but no service is off.")
    return f"{len(reply.get(Code.FEATURES_OFF, ()))} features off"


ROWS = [
    Row("terminate", terminate, after="launch"),
    Row("release", release),
    Row("slim", slim, needs=(SIMSLIM,), after="release"),
]
