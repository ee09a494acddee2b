"""The sample app behind each screen driver. To put a driver through the shared tests, add it to
`STAGES`: an async function that takes pytest's `request` and `serve`, and returns a `Stage`.
"""

from functools import partial

from sim_mcp.kinds.simulator.axe.screen import AxeScreen
from sim_mcp.kinds.simulator.idb.screen import IdbScreen
from sim_mcp.screen import provider
from sim_mcp.screen.driver import Ability, ScreenDriver
from sim_mcp.screen.model.roles import FIELDS
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.visibility import hot_area
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from sim_mcp.virtual.ui.display import Display


class Stage:
    """A lease on the sample app, and a way to see the app that does not pass through the daemon."""

    driver = None
    """On a simulator, idb or axe."""

    def __init__(self, rig, holder):
        self.rig, self.holder = rig, holder
        self.ok, self.fails = holder.ok, holder.fails

    async def open(self, screen="login", rows=30, *more):
        arguments = ["-screen", screen, "-rows", str(rows), *more]
        await self.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=arguments, observe=False)

    @property
    def app(self):
        return self.rig.mac.app_state(self.holder.udid)

    def answer_with(self, **answers):
        """Choose among the companion's plausible answers."""
        if self.driver == "idb":
            self.rig.mac.set_companion(self.holder.udid, **answers)

    def list_all_rows(self):
        self.answer_with(cells="all")

    def touched(self):
        return [(each.kind, each.element) for each in self.rig.mac.inputs() if each.kind != "key"]

    def delay_screens(self, seconds):
        self.rig.mac.set_transition(self.holder.udid, seconds)

    async def refs(self):
        """By id, and by label for those without one."""
        lines = (await self.ok("ui_describe")).text.splitlines()
        return {
            (line.split(" #")[1].split()[0] if " #" in line else line.split('"')[1]): line.split()[
                0
            ]
            for line in lines
            if " #" in line or '"' in line
        }


async def simulator(request, serve, driver="idb", device="iPhone 17"):
    """The Mac has no other way to drive a screen, or with idb to rotate one."""
    without = {"idb": ["axe", "serve-sim"], "axe": ["idb_companion"]}[driver]
    rig = await serve(request.getfixturevalue("make_mac")([DeviceSpec(device)], without=without))
    holder = await rig.acquire(device=device)
    assert holder.grant["screen_driver"] == driver
    rig.mac.install(holder.udid)
    stage = Stage(rig, holder)
    stage.driver = driver
    return stage


class ElementsOnly(ScreenDriver):
    """The least that a driver can be: it presses elements and sets text, and knows no points."""

    subject = "This app"
    abilities = frozenset({Ability.PRESS})
    settable = FIELDS
    reads_are_cheap = True

    def __init__(self, mac, lease):
        self._device = lambda: mac.host.device(lease.udid)
        self._axe = AxeScreen(lease.daemon.runner, lease.udid, True, None)

    async def read(self):
        tree, texts = await self._axe.read(), Display(self._device()).app.state["fields"]
        self._screen = Screen(tree)
        for element in self._screen.elements:
            element.value = texts.get(element.id, element.value)
        return tree

    async def capture(self):
        return await self._axe.capture()

    async def press(self, element, action=None):
        point = hot_area(self._screen, element).centre
        with self._device() as device:
            display = Display(device)
            named = (n for n in display.root().walk() if n.name == (element.id or element.label))
            handler = next(node.on["tap"] for node in named if "tap" in node.on)
            display.app.react(lambda: handler(point, point))

    async def set_value(self, element, value):
        with self._device() as device:
            Display(device).app.state["fields"][element.id] = value


async def elements_only(request, serve):
    stage = await simulator(request, serve, "axe")
    request.getfixturevalue("monkeypatch").setattr(
        provider, "driver_for", lambda lease: ElementsOnly(stage.rig.mac, lease)
    )
    return stage


STAGES = {
    "idb": (simulator, IdbScreen.abilities),
    "axe": (partial(simulator, driver="axe"), AxeScreen.abilities),
    "elements": (elements_only, ElementsOnly.abilities),
}
"""By name: how to set one up, and what its driver can do."""
