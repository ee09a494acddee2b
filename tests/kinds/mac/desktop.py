"""A daemon on a virtual Mac whose desktop has apps open."""

from sim_mcp.virtual import SAMPLE_BUNDLE_ID as SAMPLE
from sim_mcp.virtual.desktop.person import NOTES_BUNDLE_ID as NOTES
from sim_mcp.virtual.desktop.person import Person, python_path

TERMINAL = "com.apple.Terminal"


class Desktop:
    """The person's terminal is in front, and covers the other two apps."""

    def __init__(self, rig):
        self.rig, self.person = rig, Person(rig.mac.folder)
        self.sample, self.notes, self.terminal = map(self.person.open, (SAMPLE, NOTES, TERMINAL))

    async def lease(self, bundle_id=NOTES, session_id="tester"):
        return await self.rig.acquire(session_id, kind="mac", bundle_id=bundle_id)

    @property
    def note(self):
        """The one in front."""
        return self.person.app_state(self.notes)["notes"][0]

    @property
    def email(self):
        return self.person.app_state(self.sample)["fields"]["email"]


async def open_desktop(serve, **variables):
    ours = {"SIM_MCP_MAC_APPS": f"{SAMPLE}, {NOTES}", "PYTHONPATH": python_path()}
    # Asking the real one for its version would be most of the time that `doctor` takes.
    ours["MITMDUMP_BIN"] = "absent"
    return Desktop(await serve(**ours | variables))
