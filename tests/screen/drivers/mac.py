"""The sample app in a window, through the Mac agent."""

from sim_mcp.kinds.mac.screen import MacScreen
from tests.kinds.mac.desktop import SAMPLE, open_desktop
from tests.screen.stages import Stage


class MacStage(Stage):
    def __init__(self, desktop, holder):
        super().__init__(desktop.rig, holder)
        self._person, self._pid = desktop.person, desktop.sample

    async def open(self, screen="login", rows=30):
        self._person.reset(self._pid, "-screen", screen, "-rows", str(rows))

    @property
    def app(self):
        return self._person.app_state(self._pid)

    def delay_screens(self, seconds):
        self._person.set_transition(seconds)


async def mac(request, serve):
    desktop = await open_desktop(serve)
    return MacStage(desktop, await desktop.lease(SAMPLE))


STAGES = {"mac": (mac, MacScreen.abilities)}
