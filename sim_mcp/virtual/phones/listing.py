"""`devicectl list devices`, in layout 2, or in layout 5 without the keys that it deprecates."""

from __future__ import annotations

from . import paired, tunnel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..files import Json
    from ..host import Host


def devices(host: Host, layout: int) -> Json:
    records = [_record(phone, layout) for phone in paired(host)]
    for simulator in host.devices() if layout >= 5 else ():
        hardware = _hardware(simulator, "simulated")
        connection = {
            "pairingState": "paired",
            "state": "connected",
            "transportType": "sameMachine",
        }
        properties = {"hardware": hardware, "connection": connection}
        records.append({"identifier": simulator.udid, "properties": properties})
    nameless = {"pairingState": "unpaired", "tunnelState": "unavailable"}
    stranger = {"identifier": "0", "connectionProperties": nameless, "hardwareProperties": {}}
    return {"devices": [*records, stranger]}


def _hardware(device: Device, reality: str) -> Json:
    kind = device.kind
    names = {"marketingName": kind.name, "deviceType": kind.family, "platform": kind.platform}
    return {"udid": device.udid, "reality": reality, **names}


def _record(phone: Device, layout: int) -> Json:
    data, version = phone.data, phone.runtime.version
    link = "connected" if tunnel.is_up(phone) else "disconnected"
    link = link if data["plugged"] else data["listed_when_unplugged"]
    state, address = ("state", "String") if layout >= 5 else ("tunnelState", "")
    pairing = "paired" if data["paired"] else "unpaired"
    connection = {"pairingState": pairing, "transportType": data["transport"], state: link}
    if link == "connected":
        connection[f"tunnelIPAddress{address}"] = data["address"]
    mode = "enabled" if data["developer_mode"] else "disabled"
    if layout >= 5:
        properties = {
            "hardware": _hardware(phone, "physical"),
            "connection": connection,
            "software": {"osVersionNumber": {"stringValue": version}},
            "state": {"name": phone.name, "developerModeStatus": {mode: {"mode": 1}}},
        }
        return {"identifier": data["identifier"], "properties": properties}
    own = {"name": phone.name, "osVersionNumber": version, "developerModeStatus": mode}
    return {
        "identifier": data["identifier"],
        "hardwareProperties": _hardware(phone, "physical"),
        "connectionProperties": connection,
        "deviceProperties": own,
    }
