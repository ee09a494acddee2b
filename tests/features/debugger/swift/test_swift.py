"""A Swift program under Swift's own lldb-dap: the real one with tools/swift, else its answers."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from sim_mcp.virtual import bundles, toolchain
from sim_mcp.virtual.apps.till import Till
from tests.features.debugger.support import TILL, begin, next_stop, until_shown, values, with_till

HERE = Path(__file__).parent
SOURCE = HERE / "Till.swift"
MODE = os.environ.get("TEST_WITH_SWIFT")


def at(code):
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    return {"file": SOURCE.name, "line": next(n for n, line in lines if code in line)}


@pytest.fixture(scope="module")
def swift_app(tmp_path_factory):
    bundle = bundles.build(tmp_path_factory.mktemp("swift"), Till.info)
    if MODE:
        subprocess.run(["swiftc", "-g", "-Onone", SOURCE, "-o", bundle / "Till"], check=True)
    (bundle / "Till").touch()
    (bundle / "Till").chmod(0o755)
    return bundle


@pytest.fixture
async def play(serve, swift_app, tmp_path):
    """`await play(scene)` gives the holder of a lease in which that scene has been launched."""
    adapter = tmp_path / "lldb-dap"
    holder = await (await serve(LLDB_DAP_BIN=adapter)).acquire()

    async def launch(scene):
        real = [toolchain.find("lldb-dap")] if MODE else []
        recorder = [sys.executable, "-I", "-S", HERE / "recorded_adapter.py"]
        command = real if MODE == "real" else [*recorder, HERE / f"answers/{scene}.jsonl", *real]
        adapter.write_text(f"#!/bin/sh\nexec {shlex.join(map(str, command))}\n")
        adapter.chmod(0o755)
        await holder.ok("debug_launch", path=str(swift_app / "Till"), args=[scene])
        return holder

    return launch


async def evaluated(holder, tool="debug_eval", **arguments):
    while "status" in (result := await holder.call(tool, **arguments)):
        pass
    return result


async def value_of(holder, expr, **arguments):
    result = await evaluated(holder, expr=expr, **arguments)
    assert result["ok"], result
    return result["value"]


async def test_values_and_expressions(play):
    holder = await play("sale")
    stop = await holder.ok("debug_run_until", **at("price += 0"), wait_sec=120)
    found = values(stop["locals"])
    assert re.fullmatch(r"0x\w+ \{count: 0, basket: \{total: 0, .*\}\}", found.pop("self"))
    assert found == {
        "item": '{name: "Coffee", cents: 300}',
        "price": "330",
        "drink": "iced(3)",
        "names": '1 key/value pair [{key: 7, value: "seven"}]',
        "many": "300 values [0, 1, 2, 3, 4, 5, 6, 7, …]",
        "coupon": "nil",
        "tip": "5",
    }
    assert await value_of(holder, "basket") == (
        '{total: 0, first: {name: "Bag", cents: 10}, tags: 2 values}'
    )
    assert await value_of(holder, "count += 1") == "()"
    assert await value_of(holder, "po self") == "Till with 1 items"
    assert await value_of(holder, "po item") == '▿ Item\n  - name : "Coffee"\n  - cents : 300'
    assert await value_of(holder, "po slowly()") == "42"
    assert (await evaluated(holder, expr="slowly()"))["code"] == "timeout"
    for expr, frame in (("po nope", 0), ("po price", 1), ("item.nope", 0)):
        assert (await evaluated(holder, expr=expr, frame=frame))["code"] == "bad_expression"

    # A subscript is Swift's, and not a position among the members that lldb shows.
    assert await value_of(holder, "names[7]") == '"seven"'
    assert await value_of(holder, "names[0]") == "nil"
    assert (await evaluated(holder, expr="many[300]"))["code"] == "bad_expression"

    changed = await evaluated(holder, "debug_set_var", target="price", value="price * 2")
    assert changed["variable"]["value"] == "660" and "own copy" in changed["note"]
    assert "note" not in await evaluated(holder, "debug_set_var", target="self.count", value=7)
    await holder.ok("debug_run_until", **at("withExtendedLifetime"), wait_sec=120)
    assert await value_of(holder, "count") == "8"
    await holder.ok("debug_detach")


async def test_a_fatal_error_is_named_and_looked_at_in_the_programs_own_frame(play):
    for scene, words in {
        "fatal": "Fatal error: no refunds",
        "unwrap": "Fatal error: Unexpectedly found nil while unwrapping an Optional value",
        "overflow": "Swift runtime failure: arithmetic overflow",
    }.items():
        holder = await play(scene)
        stop = await holder.ok("debug_continue", wait_sec=120)
        assert (stop["reason"], stop["description"]) == ("fatal_error", words)
        assert stop["frame"] > 0 and f'"{scene}"' in stop["source_line"]
        assert await value_of(holder, "how.count") == str(len(scene))
        assert values((await holder.ok("debug_locals"))["locals"])["how"] == f'"{scene}"'
        await holder.ok("debug_detach")

    holder = await play("throw")
    await holder.ok("debug_break", exception=["swift_throw"])
    stop = await holder.ok("debug_continue", wait_sec=120)
    assert stop["reason"] == "exception" and "throw Declined" in stop["source_line"]
    stop = await holder.ok("debug_continue", wait_sec=120)
    assert stop["reason"] == "fatal_error" and "expired" in stop["description"]
    await holder.ok("debug_detach")


@pytest.mark.skipif(not MODE, reason="it needs a real Swift app; run tools/swift")
async def test_an_app_is_debugged_from_taps_and_across_launches(rig, swift_app):
    holder = await with_till(rig, swift_app)
    await holder.ok("app_launch", **TILL)
    await holder.ok("debug_break", **at("price += 0"), condition="item.cents == 300")
    for _ in range(2):
        await holder.ok("ui_tap", id="coffee")
        assert (await next_stop(holder))["breakpoint_ids"] == [1]
        assert await value_of(holder, "po self") == "Till with 0 items"
        await holder.ok("app_install", app_path=str(swift_app))
        await holder.ok("app_launch", **TILL)

    await begin(holder, "debug_attach", **TILL)
    assert await value_of(holder, "till.count + 1") == "1"
    await holder.ok("debug_detach")
    await holder.ok("ui_tap", id="coffee")
    await until_shown(holder, "Items: 1")

    await holder.ok("debug_break", function="Till.charge")
    await holder.ok("ui_tap", id="refund")
    assert (await next_stop(holder))["reason"] == "fatal_error"
