"""The debugger, as far as Apple's own app allows."""

from sim_mcp.base.errors import Code, Failure
from sim_mcp.cli.selftest.trial import SETTINGS_APP, Row, Skip, Trial, expect
from sim_mcp.features.debugger.lldb_dap import adapter_program


async def lldb(trial: Trial) -> str:
    try:
        trial.daemon.runner.find(await adapter_program(trial.daemon))
    except Failure as failure:
        raise Skip(str(failure)) from failure
    checks = (await trial.leased("debug_doctor"))["checks"]
    adapter = next(check for check in checks if check["name"] == "lldb-dap")
    expect(adapter["ok"], adapter["detail"])
    return "lldb-dap answers"


async def attach(trial: Trial) -> str:
    await trial.launch()
    try:
        state = (await trial.leased("debug_attach", bundle_id=SETTINGS_APP))["state"]
    except Failure as failure:
        if failure.code != Code.ATTACH_FAILED:
            raise
        raise Skip(str(failure)) from failure
    finally:
        await trial.leased("debug_detach")
    if state == "initializing":
        raise Skip("lldb had not attached yet. The Mac may need: sudo DevToolsSecurity -enable")
    expect(state == "stopped", f"After the attach, Settings is {state}.")
    expect((await trial.app_pids()).get(SETTINGS_APP), "Settings died when lldb let go of it.")
    return "Settings paused, and outlived the detach"


ROWS = [Row("lldb", lldb, after="launch"), Row("attach", attach, after="lldb")]
