"""Which third-party apps a link may open."""

import mmap
import plistlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from xml.parsers.expat import ExpatError

import trio

from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.bundles import installed_apps


async def apps_that_open(lease: LeaseContext, url: str) -> list[str]:
    installed = await installed_apps(lease.daemon.runner, lease.udid)
    bundles = {name: app.path for name, app in installed.items() if app.kind == "User"}
    return await trio.to_thread.run_sync(
        lambda: [name for name, path in bundles.items() if path and _opens(Path(path), url)]
    )


def _opens(bundle: Path, url: str) -> bool:
    scheme = url.partition(":")[0].lower()
    with suppress(OSError, ValueError, ExpatError, LookupError, TypeError, AttributeError):
        info = plistlib.loads((bundle / "Info.plist").read_bytes())
        if scheme in ("http", "https"):
            return _claims(bundle / info["CFBundleExecutable"], urlsplit(url).hostname or "")
        kinds = info.get("CFBundleURLTypes", [])
        return any(scheme in map(str.lower, kind.get("CFBundleURLSchemes", [])) for kind in kinds)
    return False


def _claims(executable: Path, host: str) -> bool:
    """Whether it has a universal link for the host. A simulator build holds its entitlements."""
    labels = host.split(".")[-10:]
    domains = [host, *(f"*.{'.'.join(labels[at:])}" for at in range(1, len(labels)))]
    entries = [f">applinks:{domain}{end}".encode() for domain in domains for end in "<?:"]
    with executable.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as code:
        first = code.find(b">applinks:")
        return first >= 0 and any(code.find(each, first, first + 2**20) >= 0 for each in entries)
