"""Reading the JSON file that devicectl writes. Any key may be missing from it."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.kinds.phone import model as phones
from sim_mcp.kinds.phone.model import Display, Phone

_CORE_DEVICE = "com.apple.dt.CoreDeviceError"
_WORDS = ("NSLocalizedDescription", "NSLocalizedFailureReason", "NSDescription")


class App(Struct, frozen=True):
    bundle_id: str
    name: str | None
    version: str | None
    build: str | None
    by_developer: bool
    folder: str


def dig(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def parse_phones(result: Any) -> list[Phone]:
    """The phones in a listing, without its simulators and watches."""
    return [phone for record in dig(result, "devices") or () if (phone := _phone(record))]


def _phone(record: Any) -> Phone | None:
    def either(new: str, old: str) -> Any:
        return dig(record, f"properties.{new}") or dig(record, old)

    def hardware(key: str) -> Any:
        return either(f"hardware.{key}", f"hardwareProperties.{key}")

    if not hardware("udid") or hardware("platform") != "iOS" or hardware("reality") == "simulated":
        return None
    model = hardware("marketingName") or hardware("deviceType") or "iPhone"
    version = either("software.osVersionNumber.stringValue", "deviceProperties.osVersionNumber")
    numbers = re.match(r"\d+(\.\d+)*", version or "", re.ASCII)
    mode = either("state.developerModeStatus", "deviceProperties.developerModeStatus")
    return Phone(
        udid=hardware("udid"),
        identifier=record.get("identifier") or "",
        name=either("state.name", "deviceProperties.name") or model,
        model=model,
        os_version=numbers[0] if numbers else "",
        paired=either("connection.pairingState", "connectionProperties.pairingState") == "paired",
        tunnel=either("connection.state", "connectionProperties.tunnelState") or "disconnected",
        address=either("connection.tunnelIPAddressString", "connectionProperties.tunnelIPAddress"),
        transport=either("connection.transportType", "connectionProperties.transportType"),
        # A word in one layout, and a key in the other.
        developer_mode="enabled" in mode if mode else None,
    )


def parse_display(result: Any) -> Display:
    displays = dig(result, "displays") or [{}]
    main = next((each for each in displays if each.get("primary")), displays[0])
    if not (main.get("nativeSize") and main.get("pointScale")):
        raise Failure("devicectl_failed", "devicectl lists no display. Wake the phone, and retry.")
    width, height = main["nativeSize"]
    posture = dig(result, "orientation.currentDeviceOrientation")
    return Display((width, height), main["pointScale"], posture, dig(result, "backlightState"))


def parse_apps(result: Any) -> list[App]:
    return [
        App(
            app["bundleIdentifier"],
            app.get("name"),
            app.get("version"),
            app.get("bundleVersion"),
            bool(app.get("builtByDeveloper")),
            _path(app.get("url")),
        )
        for app in dig(result, "apps") or ()
        if app.get("bundleIdentifier")
    ]


def parse_pids(result: Any) -> dict[str, int]:
    """The pids by the folder of each executable. An app's extensions lie deeper than it."""
    return {
        _path(process["executable"]).rpartition("/")[0]: process["processIdentifier"]
        for process in dig(result, "runningProcesses") or ()
        if process.get("executable") and process.get("processIdentifier")
    }


def _path(url: str | None) -> str:
    return unquote(urlsplit(url or "").path).removeprefix("/private").rstrip("/")


def explain(error: Any) -> Failure:
    """The top of an error says only that something failed. Why is further down its chain."""
    chain = list(_chain(error))
    codes = {(link.get("domain"), link.get("code")) for link in chain}
    texts = (dig(link, f"userInfo.{key}.string") for link in chain for key in _WORDS)
    said = " ".join(f"{text.strip().rstrip('.')}." for text in dict.fromkeys(texts) if text)[:1500]
    said = said or f"{dig(error, 'domain')} error {dig(error, 'code')}."
    if ("FBSOpenApplicationErrorDomain", 7) in codes or re.search(r"device is locked", said):
        return phones.locked()
    if codes & {(_CORE_DEVICE, 1000), (_CORE_DEVICE, 1011)}:
        return phones.unplugged()
    if any("ConnectionError" in str(domain) or domain == "Network.NWError" for domain, _ in codes):
        return phones.unplugged(said).with_details(outcome="unknown")
    if ("NSOSStatusErrorDomain", -10814) in codes:
        message = f"{said} Install it with app_install; app_list shows what is there."
        return Failure("not_installed", message, outcome="refused")
    if "Developer Mode" in said:
        return phones.needs_owner("developer_mode_off", said, phones.DEVELOPER_MODE)
    if "explicitly trusted" in said:
        return phones.needs_owner(Code.NOT_TRUSTED, said, phones.TRUST)
    code, advice = _ADVICE.get(dig(error, "code"), ("devicectl_failed", "Call doctor."))
    suggested = (dig(link, "userInfo.NSLocalizedRecoverySuggestion.string") for link in chain)
    return Failure(code, f"{said} {next(filter(None, suggested), advice)}")


_ADVICE = {
    1001: ("unsupported", "Check that the phone is unlocked and in Developer Mode."),
    3002: ("install_failed", "Check the build's signing, and the phone's free space."),
    7000: (Code.NOT_FOUND, "Check `path`. Only an app signed for development gives up its files."),
    12040: ("not_ready", "Unlock the phone, and let Xcode > Window > Devices prepare it."),
}


def _chain(error: Any) -> Iterator[dict[str, Any]]:
    while isinstance(error, dict):
        yield error
        error = dig(error, "userInfo.NSUnderlyingError.error")
