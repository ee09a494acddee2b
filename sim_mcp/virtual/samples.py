"""What a virtual Mac needs for a person to try every kind of target with no setting up."""

from pathlib import Path

from . import phones, plugins, preinstalled
from .desktop import state
from .desktop.person import NOTES_BUNDLE_ID, Person
from .mac import SAMPLE_BUNDLE_ID, VirtualMac

SIMULATOR_APPS = ("sample", "feed")
MAC_APPS = (SAMPLE_BUNDLE_ID, NOTES_BUNDLE_ID)


def add(mac: VirtualMac, runners: Path) -> None:
    """Add whichever samples the Mac lacks. Each phone's runner is built in `runners`/UDID."""
    ids = {app: plugins.load("apps", app).APP.info["CFBundleIdentifier"] for app in SIMULATOR_APPS}
    mac.host.configure(preinstalled={ids[app]: str(mac.bundle(app)) for app in SIMULATOR_APPS})
    for simulator in mac.host.devices():
        with simulator:
            preinstalled.install(simulator)

    if not phones.paired(mac.host):
        mac.phones.add()
    for phone in phones.paired(mac.host):
        if SAMPLE_BUNDLE_ID not in phone.data["apps"]:
            mac.phones.install(phone.udid)
        if not (runners / phone.udid).exists():
            mac.phones.build_runner(phone.udid, runners / phone.udid)

    running = {app.launch["bundle_id"] for app in state.look(str(mac.folder)).running()}
    for bundle_id in MAC_APPS:
        if bundle_id not in running:
            Person(mac.folder).open(bundle_id)
