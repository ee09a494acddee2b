"""The sample app in a window, through the Mac agent."""

from sim_mcp.kinds.mac.screen import MacScreen
from tests.kinds.mac.desktop import SAMPLE, open_desk
from tests.screen.stages import Stage


class MacStage(Stage):
    def __init__(self, desk, holder):
        super().__init__(desk.rig, holder)
        self._person, self._pid = desk.person, desk.sample

    async def open(self, screen="login", rows=30):
        self._person.reset(self._pid, "-screen", screen, "-rows", str(rows))

    @property
    def app(self):
        return self._person.app_state(self._pid)

    def delay_screens(self, seconds):
        self._person.set_transition(seconds)


async def mac(request, serve):
    desk = await open_desk(serve)
    return MacStage(desk, await desk.lease(SAMPLE))


STAGES = {"mac": (mac, MacScreen.abilities)}
