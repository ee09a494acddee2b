import gc
import logging
from pathlib import Path

import pytest
import trio
from hypothesis import settings

from sim_mcp.virtual import DeviceSpec, VirtualMac
from tests.support.process import DaemonProcess
from tests.support.rig import open_rig

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

TWO_IPHONES = [DeviceSpec("iPhone 17"), DeviceSpec("iPhone 17 Pro")]


def pytest_configure(config):
    config.addinivalue_line("markers", "crashes: the test makes the daemon log an exception")
    gc.disable()


def pytest_collection_finish():
    # What has been imported lives for ever. Collecting it again and again took a tenth of the time.
    gc.freeze()
    gc.set_threshold(10_000)
    gc.enable()


@pytest.fixture
def make_mac(tmp_path):
    """Takes the arguments of `VirtualMac.create`. The default is two iPhones, both off."""
    macs = []

    def make(devices=TWO_IPHONES, **options):
        macs.append(VirtualMac.create(tmp_path / f"mac {len(macs)}", devices, **options))
        # lldb would index libc's debug symbols at each attach. A Mac has none.
        lldbinit = Path(macs[-1].host.home, ".lldbinit")
        lldbinit.write_text("settings set symbols.enable-external-lookup false\n")
        return macs[-1]

    yield make
    for mac in macs:
        mac.close()


@pytest.fixture
def no_hidden_crash(request):
    """Supervision is good at hiding bugs, so a logged exception fails the test."""
    crashes = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: record.exc_info and crashes.append(handler.format(record))
    logging.root.addHandler(handler)
    yield
    logging.root.removeHandler(handler)
    assert not crashes or request.node.get_closest_marker("crashes"), "\n".join(crashes)


@pytest.fixture
async def serve(make_mac, no_hidden_crash):
    """`await serve(mac, VARIABLE=...)` gives a `Rig`: a daemon in this process, and its client."""
    over = trio.Event()

    async def keep(mac, variables, task_status):
        async with open_rig(mac or make_mac(), **variables) as rig:
            task_status.started(rig)
            await over.wait()

    async with trio.open_nursery() as nursery:
        yield lambda mac=None, **variables: nursery.start(keep, mac, variables)
        over.set()


@pytest.fixture
async def rig(serve):
    return await serve()


@pytest.fixture
def spawn_daemon():
    """`spawn_daemon(mac, VARIABLE=...)` gives a `DaemonProcess`: `sim-mcp serve`, for real."""
    started = []

    def spawn(mac, *flags, **variables):
        started.append(DaemonProcess(mac, *flags, **variables))
        return started[-1]

    yield spawn
    for daemon in started:
        daemon.end()
