"""A debug build has no dSYM, and its executable is a stub."""

import shutil
from datetime import UTC, datetime

from sim_mcp.virtual import crash_reports
from tests.features.apps.test_bundles import build
from tests.features.debugger.test_symbols import FRAMES, LINKED_AT, other_build, shop  # noqa: F401


async def test_symbols_come_from_the_code_beside_the_stub(rig, shop, other_build, tmp_path):  # noqa: F811
    bundle, holder = build(tmp_path), await rig.acquire()
    shutil.copy(other_build.binary, bundle / "Shop")
    shutil.copy(shop.binary, bundle / "Shop.debug.dylib")
    for binary in (bundle, bundle / "Shop"):
        pcs = hex(LINKED_AT + shop.offsets["divide"])
        [symbol] = (await rig.ok("symbolicate", pcs=pcs, binary=str(binary)))["symbols"]
        assert symbol.startswith("divide (in Shop.debug.dylib)")

    await holder.ok("app_install", app_path=str(bundle))
    shutil.rmtree(bundle)
    (reports := crash_reports.folder(rig.mac.host)).mkdir(parents=True)
    report = shop.report(holder.udid, time=f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f %z}")
    (reports / "Shop.ips").write_text(report)
    [crash] = (await holder.ok("app_crashes"))["crashes"]
    assert [frame.split()[1] for frame in crash["frames"]] == [f.split()[1] for f in FRAMES]
