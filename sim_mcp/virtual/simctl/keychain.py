"""`simctl keychain`. A root stays trusted until a reset, or until the device is erased."""

from __future__ import annotations

from .. import files
from ..errors import NotModelled
from . import find, require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..host import Host


def roots_file(device: Device) -> str:
    return f"{device.folder}/data/trusted-roots.pem"


def run(host: Host, args: list[str]) -> None:
    if args[1:] == ["reset"]:
        with find(host, args[0]) as device:
            require(device, "Booted")
            device.data["keychain"] = {}
            files.write_text(roots_file(device), "")
        return
    if len(args) != 3 or args[1] != "add-root-cert" or not files.exists(args[2]):
        raise NotModelled("simctl keychain", *args)
    certificate = files.read_text(args[2])
    if not certificate.startswith("-----BEGIN CERTIFICATE-----"):
        raise NotModelled("simctl keychain, given a file that is no certificate")
    with find(host, args[0]) as device:
        require(device, "Booted")
        path = roots_file(device)
        roots = files.read_text(path) if files.exists(path) else ""
        files.write_text(path, roots if certificate in roots else roots + certificate)
