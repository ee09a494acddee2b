"""The state folder and the settings in it."""

import os
import shlex
import shutil

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import Finding
from sim_mcp.toolkit.feature import CheckContext

# A simulator's first boot writes about a gigabyte.
LOW_DISK = 2 * 10**9


async def check(context: CheckContext) -> list[Finding]:
    return [_settings(context), _folder(context)]


def _settings(context: CheckContext) -> Finding:
    config = context.home.config
    try:
        # Read afresh: a file broken since the daemon started would stop its next start.
        context.home.settings(context.environment)
    except Failure as failure:
        place = config if str(config) in str(failure) else f"the environment or {config}"
        return Finding("settings", "fail", str(failure), f"correct it in {place}")
    if not context.settings.is_loopback:
        detail = f"The daemon listens on {context.settings.host}, and its token travels in clear."
        return Finding("settings", "warn", detail, "run: sim-mcp launchd create --host 127.0.0.1")
    return Finding("settings", "ok", str(config) if config.exists() else "no config.toml")


def _folder(context: CheckContext) -> Finding:
    home = context.home
    nearest = next(path for path in (home.folder, *home.folder.parents) if path.exists())
    if not os.access(nearest, os.W_OK):
        fix = f'run: sudo chown -R "$USER" {shlex.quote(str(home.folder))}'
        return Finding("folder", "fail", f"{nearest} cannot be written.", fix)
    for path in (home.token_file, home.config) if context.settings.token else (home.token_file,):
        if path.exists() and path.stat().st_mode & 0o077:
            fix = f"run: chmod 600 {shlex.quote(str(path))}"
            return Finding("folder", "warn", f"Other users may read a token in {path.name}.", fix)
    free = shutil.disk_usage(nearest).free
    detail = f"{home.folder}, with {free / 10**9:.1f} GB free"
    if free < LOW_DISK:
        return Finding("folder", "warn", detail, "free some disk space")
    return Finding("folder", "ok", detail)
