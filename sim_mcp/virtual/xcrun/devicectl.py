"""`xcrun devicectl`: its options and its JSON file. The commands are in `phones.commands`."""

from __future__ import annotations

import sys
import time

from .. import files, phones
from ..errors import Exit, NoSuchDevice, NotModelled
from ..phones import commands, listing, tunnel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..files import Json
    from ..host import Host

_SHORT = {"-q": "--quiet", "-j": "--json-output", "-t": "--timeout"}
_GLOBAL = ("--quiet", "--json-output", "--timeout")
_FLAGS = ("--quiet", "--include-all-apps", "--terminate-existing", "--kill")


def run(host: Host, args: list[str]) -> None:
    options, words = _parse(args)
    name = " ".join(words[:2] if words[:1] == ["list"] else words[:3])
    if name == "device pasteboard copy":
        return _copy_to_pasteboard(host, options, words[3:])
    if name == "device notification observe":
        return _observe(host, options)
    if name != "list devices" and name not in commands.BY_NAME:
        raise NotModelled("devicectl", name)
    own = () if name == "list devices" else ("--device", *commands.BY_NAME[name][1])
    if unknown := sorted(options.keys() - {*_GLOBAL, *own}):
        raise Exit(64, f"Error: Unknown option '{unknown[0]}'\nUsage: devicectl {name}")
    if float(options.get("--timeout", 5)) < 5:
        raise Exit(64, "Error: Please specify a 'timeout' value between 5 and 9223372036854775807")
    if "--json-output" not in options:
        raise NotModelled("devicectl's tables for people")
    layout = host.settings.get("devicectl_layout", 5)
    info = {"arguments": ["devicectl", *args], "jsonVersion": layout}
    info["commandType"] = f"devicectl.{name.replace(' ', '.')}"
    try:
        if name == "list devices":
            result = listing.devices(host, layout)
        else:
            result = _on_phone(host, name, options, words[3:])
    except commands.Error as error:
        report = {"info": info | {"outcome": "failed"}, "error": error.chain}
        files.write(options["--json-output"], report)
        raise Exit(1, error.summary) from None
    files.write(options["--json-output"], {"info": info | {"outcome": "success"}, "result": result})
    return None


def _observe(host: Host, options: dict[str, str]) -> None:
    """Wait for a Darwin notification that never comes, until the session or the phone is gone."""
    if options.keys() - {"--quiet"} != {"--device", "--name", "--session-timeout", "--timeout"}:
        raise NotModelled("devicectl device notification observe", *options)
    if (seconds := float(options["--session-timeout"])) >= float(options["--timeout"]):
        raise Exit(64, "Error: --session-timeout must be less than --timeout.")
    deadline = time.monotonic() + seconds
    try:
        with _find(host, options) as phone:
            _connect(phone)
    except commands.Error as error:
        raise Exit(1, error.summary) from None
    while time.monotonic() < deadline:
        time.sleep(0.2)
        if not files.exists(phone.folder) or not phone.host.device(phone.udid).data["plugged"]:
            raise Exit(1, "ERROR: The connection was interrupted.")


def _copy_to_pasteboard(host: Host, options: dict[str, str], words: list[str]) -> None:
    """Stdin to a simulator's pasteboard, which only Xcode 27 can do. It lands on the Mac's too."""
    if words or options.keys() - {"--quiet"} != {"--device"}:
        raise NotModelled("devicectl device pasteboard copy", *options, *words)
    text = sys.stdin.buffer.read().decode(errors="replace")
    try:
        device = host.device(options["--device"])
    except NoSuchDevice:
        raise Exit(1, "ERROR: The specified device was not found.") from None
    with device:
        if device.data.get("devicectl_pasteboard") == "absent":
            raise Exit(64, "Error: Unknown option '--device'\nUsage: devicectl device <subcommand>")
        if device.state != "Booted":
            raise NotModelled("devicectl device pasteboard copy, to a simulator that is not booted")
        device.data["clipboard"] = text
    host.configure(clipboard=text)


def _parse(args: list[str]) -> tuple[dict[str, str], list[str]]:
    """Up to `--`, whatever starts with a dash is taken for an option, wherever it stands."""
    words: list[str] = []
    options, rest = {}, iter(args)
    for word in rest:
        if word == "--":
            words += rest
        elif not word.startswith("-"):
            words.append(word)
        else:
            name = _SHORT.get(word, word)
            options[name] = "" if name in _FLAGS else next(rest, "")
    return options, words


def _on_phone(host: Host, name: str, options: dict[str, str], words: list[str]) -> Json:
    with _find(host, options) as phone:
        _connect(phone)
        return commands.BY_NAME[name][0](phone, options, words)


def _find(host: Host, options: dict[str, str]) -> Device:
    if not (phone := phones.find(host, options.get("--device", ""))):
        raise commands.Error(1000, "The specified device was not found.")
    return phone


def _connect(phone: Device) -> None:
    if not phone.data["plugged"]:
        problem = "was unable to locate a device matching the requested device identifier"
        raise commands.Error(1011, f"CoreDeviceService {problem}.")
    if not phone.data["paired"]:
        raise NotModelled("a command for a phone that is not paired")
    tunnel.use(phone)
