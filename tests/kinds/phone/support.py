import socket

from sim_mcp.host.home import Home
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from sim_mcp.virtual.phones.handle import loopbacks
from tests.screen.stages import Stage
from tests.support.rig import environment_for
from tests.support.waiting import eventually


def tunnel_socket():
    """It holds a port at the tunnel's address, and does not listen."""
    address = loopbacks()[0]
    held = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    held.bind((address, 0))
    return held


def free_port():
    with tunnel_socket() as held:
        return held.getsockname()[1]


def add_phone(mac, **state):
    """One with the sample app and a built runner."""
    udid = mac.phones.add(**state)
    mac.phones.install(udid)
    mac.phones.build_runner(udid, Home.locate(environment_for(mac)).folder / "runner" / udid)
    return udid


class PhoneStage(Stage):
    def __init__(self, rig, holder):
        super().__init__(rig, holder)
        self.mac, self.udid, self.call = rig.mac, holder.udid, holder.call

    @property
    def app(self):
        return self.mac.phones.app_state(self.udid, SAMPLE_BUNDLE_ID)

    @property
    def state(self):
        return self.mac.phones.state(self.udid)

    @property
    def requests(self):
        return self.mac.phones.requests(self.udid)

    @property
    def runners(self):
        return self.mac.calls("xcodebuild", "test-without-building")

    def set(self, **state):
        self.mac.phones.set(self.udid, **state)

    def delay_screens(self, seconds):
        self.set(transition=seconds)

    async def until_requested(self, request):
        await eventually(lambda: request in self.requests)


async def lease_phone(serve, make_mac, state=None, **variables):
    mac = make_mac([])
    add_phone(mac, **state or {})
    usual = {"SIM_MCP_DEVICE_WRITES": 1, "SIM_MCP_DEVICE_WDA_PORT": free_port()}
    # The real ones may be installed, and `doctor` would spend seconds on starting them.
    usual |= {"MITMDUMP_BIN": "/nowhere", "SERVE_SIM_BIN": "/nowhere"}
    rig = await serve(mac, **usual | variables)
    return PhoneStage(rig, await rig.acquire(kind="device"))
