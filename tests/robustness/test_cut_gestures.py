"""A gesture that is cut off must not leave its finger for the next touch to drag."""

from functools import partial

import pytest
import trio

from sim_mcp.virtual import DeviceSpec
from tests.support.waiting import eventually

SLOW_SWIPE = {"start_x": 50, "start_y": 300, "end_x": 50, "end_y": 600, "duration": 10}


@pytest.mark.parametrize("driver", ["idb", "axe"])
async def test_the_next_holders_tap_is_a_tap(serve, make_mac, driver):
    rig = await serve(make_mac([DeviceSpec("iPhone 17")]), SIM_MCP_SCREEN_DRIVER=driver)
    first = await rig.acquire()
    await first.ok("ui_describe")
    rig.mac.model_latency()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(partial(first.call, "ui_swipe", **SLOW_SWIPE))
        await eventually(lambda: rig.mac.host.device(first.udid).data["finger"])
        await first.ok("lease_release")
    rig.mac.model_latency(0)
    second = await rig.acquire("another")
    await second.ok("ui_tap", x=200, y=700, observe=False)
    last = rig.mac.inputs()[-1]
    assert (last.kind, last.x, last.y) == ("tap", 200, 700)
