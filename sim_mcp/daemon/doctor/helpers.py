"""The optional programs: whether each is found, and whether it starts."""

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.findings import Finding
from sim_mcp.daemon.features import PROGRAMS
from sim_mcp.host.programs import XCRUN, Finder
from sim_mcp.toolkit.feature import CheckContext, OptionalProgram

VERSION_SECONDS = 15


async def check(context: CheckContext) -> list[Finding]:
    found = {}

    async def look(optional: OptionalProgram) -> None:
        found[optional] = await _look_at(optional, context)

    async with trio.open_nursery() as nursery:
        for optional in PROGRAMS:
            nursery.start_soon(look, optional)
    folders = Finder(context.environment.get("PATH", ""), {}).path
    return [Finding("path", "ok", folders), *(found[each] for each in PROGRAMS)]


async def _look_at(optional: OptionalProgram, context: CheckContext) -> Finding:
    program = optional.program
    try:
        return Finding(program.name, "ok", await _identify(optional, context))
    except Failure as failure:
        missing, problem = failure.code == Code.MISSING_PROGRAM, str(failure)
    fix, hint = program.install, ""
    if chosen := context.settings.programs.get(program.variable or ""):
        problem = f"{program.variable} names {chosen}, which is missing" if missing else problem
        fix = f"correct or remove {program.variable}, in the environment or {context.home.config}"
    elif missing and optional.has_alternative:
        return Finding(program.name, "ok", "Not installed.")
    elif missing:
        problem = "Not found"
        if context.daemon and fix.startswith("run:"):
            # Not a comment after the fix: zsh would pass its words to the command.
            hint = " If your shell finds it, `sim-mcp launchd create` gives the daemon its folder."
    else:
        fix = fix.replace("brew install", "brew reinstall")
    detail = f"{problem.rstrip('.')}. It is needed for {optional.needed_for}.{hint}"
    return Finding(program.name, "warn", detail, fix)


async def _identify(optional: OptionalProgram, context: CheckContext) -> str:
    runner, program = context.runner, optional.program
    if optional.locate and runner.has(XCRUN):
        program = await optional.locate(runner)
    path = runner.find(program)
    if not optional.version_argument:
        return path
    done = await runner.run(program, optional.version_argument, timeout=VERSION_SECONDS)
    if done.status != 0:
        raise Failure("broken_program", f"{path} does not run: {done.complaint}")
    version = done.text.strip().partition("\n")[0].rpartition(" ")[2]
    return f"{version[:80]} at {path}"
