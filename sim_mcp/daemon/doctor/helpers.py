"""The optional programs: whether each is found, and whether it starts."""

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import Finding
from sim_mcp.daemon.doctor.examine import CheckContext
from sim_mcp.features.debugger import lldb_dap
from sim_mcp.host.programs import (
    ATOS,
    AXE,
    IDB,
    LLDB_DAP,
    MITMDUMP,
    SERVE_SIM,
    SIMSLIM,
    XCRUN,
    Finder,
    Program,
)
from sim_mcp.host.standalone import known_programs

ORDER = 20
VERSION_SECONDS = 15

NEEDED_FOR = {
    IDB: "fast and exact screen tools",
    AXE: "the screen tools where idb cannot serve",
    SIMSLIM: "slimming",
    SERVE_SIM: "the camera and sim_ca_debug, and without idb for rotation and memory warnings",
    LLDB_DAP: "the debug_* tools",
    ATOS: "symbolicating crashes",
    MITMDUMP: "the net_* tools",
}
VERSION_ARGUMENT = {
    AXE: "--version",
    SIMSLIM: "version",
    SERVE_SIM: "--version",
    MITMDUMP: "--version",
}


async def check(context: CheckContext) -> list[Finding]:
    wanted = [each for each in known_programs() if each is not XCRUN]
    found = {}

    async def look(program: Program) -> None:
        found[program] = await _look_at(program, context)

    async with trio.open_nursery() as nursery:
        for program in wanted:
            nursery.start_soon(look, program)
    folders = Finder(context.environment.get("PATH", ""), {}).path
    return [Finding("path", "ok", folders), *(found[program] for program in wanted)]


async def _look_at(program: Program, context: CheckContext) -> Finding:
    try:
        return Finding(program.name, "ok", await _identify(program, context))
    except Failure as failure:
        missing, problem = failure.code == "missing_program", str(failure)
    fix, hint = program.install, ""
    if chosen := context.settings.programs.get(program.variable or ""):
        problem = f"{program.variable} names {chosen}, which is missing" if missing else problem
        fix = f"correct or remove {program.variable}, in the environment or {context.home.config}"
    elif missing and program in (IDB, AXE):
        # One of the two is enough, which the check of screens judges.
        return Finding(program.name, "ok", "Not installed.")
    elif missing:
        problem = "Not found"
        if context.daemon and fix.startswith("run:"):
            # Not a comment after the fix: zsh would pass its words to the command.
            hint = " If your shell finds it, `sim-mcp launchd create` gives the daemon its folder."
    else:
        fix = fix.replace("brew install", "brew reinstall")
    need = NEEDED_FOR.get(program, "some tools")
    detail = f"{problem.rstrip('.')}. It is needed for {need}.{hint}"
    return Finding(program.name, "warn", detail, fix)


async def _identify(program: Program, context: CheckContext) -> str:
    runner = context.runner
    if program is LLDB_DAP and runner.has(XCRUN):
        program = await lldb_dap.locate(runner)
    path = runner.find(program)
    if program not in VERSION_ARGUMENT:
        return path
    done = await runner.run(program, VERSION_ARGUMENT[program], timeout=VERSION_SECONDS)
    if done.status != 0:
        raise Failure("broken_program", f"{path} does not run: {done.complaint}")
    version = done.text.strip().partition("\n")[0].rpartition(" ")[2]
    return f"{version[:80]} at {path}"
