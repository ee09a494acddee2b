"""What `launchd create` would write, worked out from the shell that runs it."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import tomlkit
from msgspec import Struct

import sim_mcp
from sim_mcp.base.errors import Failure
from sim_mcp.base.settings import Settings, parse_settings, variable
from sim_mcp.base.version import NAME
from sim_mcp.host.home import STATE_VARIABLE, Home
from sim_mcp.host.launchd.plist import DAEMON_PATH, Plist
from sim_mcp.host.programs import HOMEBREW_FOLDERS, XCRUN

SYSTEM_FOLDERS = ("/usr/bin", "/bin", "/usr/sbin", "/sbin")


class Config(Struct, frozen=True):
    text: str
    settings: Settings
    changed: list[str]


def config(home: Home, environment: Mapping[str, str], **options: str | int | None) -> Config:
    """config.toml with these options and the shell's settings in it.

    The job sees no shell, and `install` and `status` see no plist, but all of them read this file.
    """
    given = {variable(key): str(value) for key, value in options.items() if value is not None}
    shell = {**environment, **given}
    saved, name = home.read_config(), str(home.config)
    before, settings = parse_settings({}, saved, name), parse_settings(shell, saved, name)
    if not settings.port:
        raise Failure("usage", "Clients need a fixed port, which 0 is not. Pass --port.")
    document = tomlkit.parse(saved)
    changed = []
    for key in Settings.__struct_fields__:
        value = getattr(settings, key)
        if shell.get(variable(key), "").strip() and _is_path(key, value):
            value = str(Path(value).expanduser().absolute())
        if value != getattr(before, key):
            document[key] = value
            changed.append(key)
    return Config(document.as_string(), settings, changed)


def _is_path(key: str, value: object) -> bool:
    return key.endswith("_dir") or (key.endswith("_bin") and "/" in str(value))


def plist(home: Home, environment: Mapping[str, str], launcher: Path | None = None) -> Plist:
    variables = {"PATH": _search_path(environment), STATE_VARIABLE: str(home.state_file)}
    if developer_dir := environment.get("DEVELOPER_DIR"):
        variables["DEVELOPER_DIR"] = developer_dir
    program = own_program(environment)
    if launcher:
        program, variables[DAEMON_PATH] = str(launcher), program
    return Plist.of_job(program, variables, str(home.launchd_log))


def own_program(environment: Mapping[str, str]) -> str:
    # Links are not followed: ~/.local/bin/sim-mcp outlasts the environment that it points into.
    invoked = Path(sys.argv[0])
    ours = invoked if invoked.name == NAME else Path(sys.executable).with_name(NAME)
    program = Path(environment.get(DAEMON_PATH) or ours).expanduser().absolute()
    if not (program.is_file() and os.access(program, os.X_OK)):
        message = f"{program} is not a program. Set SIM_MCP_DAEMON_PATH to the sim-mcp command."
        raise Failure("usage", message)
    return str(program)


def _search_path(environment: Mapping[str, str]) -> str:
    """The shell's folders that supply a helper, in its order, so that the job finds the same."""
    # Here, as only `create` needs the features, which are slow to import.
    from sim_mcp.daemon.features import PROGRAMS

    path = environment.get("PATH", "")
    programs = [XCRUN, *(each.program for each in PROGRAMS)]
    # serve-sim is a script that looks for node.
    names = ["node", *(program.name for program in programs)]
    names += (environment.get(program.variable or "", "") for program in programs)
    supplying = {Path(found).parent for name in names if (found := shutil.which(name, path=path))}
    folders = [Path(folder) for folder in path.split(os.pathsep)]
    kept = [str(folder) for folder in folders if folder in supplying and folder.is_absolute()]
    return os.pathsep.join(dict.fromkeys([*kept, *HOMEBREW_FOLDERS, *SYSTEM_FOLDERS]))


def warnings(job: Plist, saved: Config, environment: Mapping[str, str]) -> Iterator[str]:
    package = Path(sim_mcp.__file__).parent
    in_checkout = (package.parent / "pyproject.toml").exists()
    in_uvx_cache = any(part.startswith("archive-v") for part in package.parts)
    if (in_checkout or in_uvx_cache) and not environment.get(DAEMON_PATH):
        place = "a checkout" if in_checkout else "uv's cache"
        yield (
            f"{job.program} is in {place}, and the job stops working if that moves or is cleaned. "
            "Install sim-mcp with `uv tool install`, and run this again."
        )
    for key in ("host", "port"):
        shown = environment.get(variable(key), "").strip()
        if shown and shown != str(getattr(saved.settings, key)):
            yield f"{variable(key)}={shown} would mislead `sim-mcp install` here. Unset it."
