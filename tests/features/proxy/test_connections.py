import shutil
import subprocess
import sys

import pytest
import trio

from sim_mcp.features.proxy.connections import Connections

UDID, OTHER = "11111111-2222-3333-4444-555555555555", "66666666-2222-3333-4444-555555555555"


@pytest.mark.skipif(sys.platform != "linux", reason="macOS may not run a copy of its bash")
async def test_an_app_that_a_debugger_took_from_its_launchd_is_still_its_simulators(tmp_path):
    bundle = tmp_path / UDID / "data/Containers/Bundle/Application/A/App.app"
    bundle.mkdir(parents=True)
    app = shutil.copy(shutil.which("bash"), bundle / "App")
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    script = f"exec 3<>/dev/tcp/127.0.0.1/{listener.socket.getsockname()[1]}; read -r"
    with subprocess.Popen([app, "-c", script], stdin=subprocess.PIPE):
        async with listener, await listener.accept() as stream:
            assert await Connections().simulator_of(stream, [OTHER]) is None
            assert await Connections().simulator_of(stream, [OTHER, UDID]) == UDID
