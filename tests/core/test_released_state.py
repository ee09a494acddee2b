"""`released` has the files of a daemon of commit 1ee5933 that was killed in mid-lease."""

import shutil
import socket
from pathlib import Path

from sim_mcp.virtual import DeviceSpec
from tests.support.rig import Holder
from tests.support.shared import require_program

RELEASED = Path(__file__).with_name("released")
HOLDER = {"lease_id": "lease_d44425d00fdc5265c012884c", "udid": "", "handle": "60d31f85"}
WAITER = {"ticket_id": "ticket_c59aa9167d0134e749d57667"}


async def test_its_lease_goes_on_with_its_mocks_stream_log_and_undo_list(make_mac, serve):
    require_program("mitmdump")
    mac = make_mac([DeviceSpec("iPhone 17", booted=True)])
    [udid] = mac.udids
    mac.install(udid)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    state = (RELEASED / "state.json").read_text().replace("THE-UDID", udid)
    state = state.replace(":48171", f":{port}").replace(":3592}", f":{2**22 + 1}}}")
    # The boot's time tells the daemon whether it is still its own.
    state = state.replace('"2027-01-01T05:17:15Z"', "null")
    (mac.folder / "daemon" / "leases").mkdir(parents=True)
    (mac.folder / "daemon" / "state.json").write_text(state)
    shutil.copy(RELEASED / "60d31f85.jsonl", mac.folder / "daemon" / "leases")

    rig = await serve(mac)
    holder = Holder(rig.connection, HOLDER)
    assert (await holder.ok("lease_actions", format="steps"))["steps"][0].endswith("a@example.com")
    proxy = await holder.ok("net_proxy_status")
    assert (proxy["port"], proxy["rule_count"]) == (port, 1)
    assert "6fa74d701e22" in (await rig.row(udid))["lease"]["streamUrl"]
    assert (await holder.ok("ui_describe")).text.startswith("e38 ")
    await holder.ok("lease_release")
    await rig.collect(WAITER)
    assert mac.calls("simctl", "ui", udid, "appearance", "light")
    assert mac.calls("simctl", "terminate", "com.example.Sample")
