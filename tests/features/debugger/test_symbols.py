"""A real simulator Mach-O and its dSYM, behind the virtual Mac's atos."""

import datetime
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_mcp.features.apps.atos import Symbol, found_in, parse_symbol
from sim_mcp.features.apps.model import macho
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, native
from tests.features.debugger.support import TILL, with_till
from tests.support.shared import require_program
from tests.support.waiting import eventually, is_alive

SOURCE = Path(__file__).with_name("shop.c")
LINKED_AT, LOADED_AT = 0x100000000, 0x104A30000


def llvm(tool, *args):
    program = require_program(f"{tool}-19", tool)
    return subprocess.check_output([program, *map(str, args)], text=True)


class Shop:
    def __init__(self, folder, arch="arm64", *flags):
        self.binary, self.dsym, code = folder / "Shop", folder / "Shop.app.dSYM", folder / "shop.o"
        target = f"{arch}-apple-ios17.0-simulator"
        llvm("clang", "-target", target, "-g", "-ffreestanding", *flags, "-c", SOURCE, "-o", code)
        platform = ["-platform_version", "ios-simulator", "17.0", "17.0"]
        llvm("ld64.lld", "-arch", arch, *platform, "-e", "_main", "-o", self.binary, code)
        llvm("dsymutil", self.binary, "-o", self.dsym)
        self.uuid = llvm("llvm-dwarfdump", "--uuid", self.binary).split()[1]
        table = map(str.split, llvm("llvm-nm", self.binary).splitlines())
        self.offsets = {row[2][1:]: int(row[0], 16) - LINKED_AT for row in table if len(row) == 3}

    def return_offsets(self):
        """Of the call in split_bill, then of the one in main."""
        listing = llvm("llvm-objdump", "-d", self.binary)
        calls = re.findall(r"^ *([0-9a-f]+):.*\bbl\b", listing, re.MULTILINE)
        return [int(address, 16) + 4 - LINKED_AT for address in calls]

    def report(self, udid="", pid=4242, time="2026-10-26 20:02:59.6720 +0000"):
        offsets = [self.offsets["divide"], *self.return_offsets()]
        frames = [{"imageIndex": 0, "imageOffset": offset} for offset in offsets]
        image = {"base": LOADED_AT, "size": 32768, "uuid": self.uuid.lower(), "arch": "arm64"}
        dyld = {"base": 0x180000000, "name": "dyld", "path": "/usr/lib/dyld", "uuid": "0" * 32}
        start = {"imageIndex": 1, "imageOffset": 8, "symbol": "start"}
        body = {
            "pid": pid,
            "procName": "Shop",
            "captureTime": time,
            "parentProc": "launchd_sim",
            "coalitionName": f"com.apple.CoreSimulator.SimDevice.{udid}",
            "exception": {"type": "EXC_ARITHMETIC", "signal": "SIGFPE"},
            "faultingThread": 0,
            "threads": [{"triggered": True, "frames": [*frames, start]}],
            "usedImages": [image | {"name": "Shop", "path": "/Users/USER/*/Shop.app/Shop"}, dyld],
        }
        header = {"bug_type": "309", "app_name": "Shop", "bundleID": SAMPLE_BUNDLE_ID}
        return f"{json.dumps(header)}\n{json.dumps(body, indent=1)}"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def other_build(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("other"), "x86_64")


FRAMES = ["0 divide (shop.c:2)", "1 split_bill (shop.c:7)", "2 main (shop.c:11)", "3 start (dyld)"]


async def test_addresses_resolve_only_with_their_load_address(rig, shop):
    pcs = [hex(LOADED_AT + shop.offsets["main"]), f"{LOADED_AT + shop.offsets['divide']:X}", "0x10"]
    found = await rig.ok("symbolicate", pcs=pcs, dsym=str(shop.dsym), load_addr=hex(LOADED_AT))
    assert found["symbols"] == ["main (in Shop) (shop.c:10)", "divide (in Shop) (shop.c:2)", "0x10"]
    unslid = await rig.ok("symbolicate", pcs=pcs[0], binary=str(shop.binary))
    assert unslid["symbols"] == pcs[:1] and "load_addr" in unslid["note"]


async def test_arch_chooses_a_slice(rig, shop, other_build, tmp_path):
    dwarf = [found_in(each.dsym)[0].file for each in (shop, other_build)]
    llvm("llvm-lipo", "-create", *dwarf, "-output", fat := tmp_path / "Shop")
    assert {symbol_file.uuid: symbol_file.arch for symbol_file in found_in(fat)} == {
        shop.uuid: "arm64",
        other_build.uuid: "x86_64",
    }
    for arch, symbol_file in (("arm64", shop), ("x86_64", other_build)):
        pcs = hex(LINKED_AT + symbol_file.offsets["split_bill"])
        found = await rig.ok("symbolicate", pcs=pcs, binary=str(fat), arch=arch)
        assert found["symbols"] == ["split_bill (in Shop) (shop.c:6)"]


async def test_a_debug_apps_code_is_found_beside_its_stub(rig, shop, other_build, tmp_path):
    (app := tmp_path / "Shop.app").mkdir()
    shutil.copy(other_build.binary, app / "Shop")
    shutil.copy(shop.binary, app / "Shop.debug.dylib")
    pc = hex(LOADED_AT + shop.offsets["divide"])
    for binary in (app, app / "Shop"):
        found = await rig.ok("symbolicate", pcs=pc, binary=str(binary), load_addr=hex(LOADED_AT))
        assert found["symbols"][0].startswith("divide (in Shop.debug.dylib)")
    unslid = await rig.ok("symbolicate", pcs=pc, binary=str(app))
    assert "load_addr of Shop.debug.dylib" in unslid["note"]


async def test_a_report_takes_only_the_dsym_of_its_own_build(rig, shop, other_build, tmp_path):
    report = tmp_path / "Shop.ips"
    report.write_text("\ufeff" + shop.report().replace("\n", "\r\n"))
    holder = await rig.acquire()
    found = await holder.ok("symbolicate", report=str(report), dsym=str(shop.dsym))
    assert found["frames"] == FRAMES
    assert (await holder.ok("lease_actions"))["actions"][-1]["tool"] == "symbolicate"

    wrong = {"dsym": str(other_build.dsym)}
    refusal = await rig.fails("uuid_mismatch", "symbolicate", report=str(report), **wrong)
    assert shop.uuid in refusal["error"] and other_build.uuid in refusal["error"]
    await rig.fails("uuid_mismatch", "symbolicate", pcs="0x1", binary=str(shop.binary), **wrong)
    assert len(rig.mac.calls("atos")) == 1


async def test_bad_input_is_refused_by_name(rig, shop):
    good = {"pcs": "0x1", "binary": str(shop.binary)}
    for name, bad in [
        ("pcs", {"pcs": ["-p"]}),
        ("pcs", {"pcs": ["1"] * 101}),
        ("load_addr", {"load_addr": "-i"}),
        ("arch", {"arch": "-i"}),
        ("arch", {"arch": "x86_64"}),
        ("binary", {"binary": None}),
        ("binary", {"binary": "Shop"}),
        ("binary", {"binary": str(SOURCE)}),
        ("report", {"pcs": None, "report": str(SOURCE)}),
        ("report", {"pcs": None, "report": str(SOURCE.parent)}),
    ]:
        assert name in (await rig.fails("invalid_argument", "symbolicate", **good | bad))["error"]
    assert not rig.mac.calls("atos")


@pytest.mark.parametrize("place", ["beside the app", "DerivedData"])
async def test_app_crashes_finds_the_dsym(rig, shop, other_build, place):
    holder, home = await rig.acquire(), Path(rig.mac.host.home)
    await holder.ok("app_install", app_path=str(rig.mac.sample_app))
    products = home / "Library/Developer/Xcode/DerivedData/Shop-abc/Build/Products/Debug"
    folder = products if place == "DerivedData" else rig.mac.sample_app.parent
    shutil.copytree(other_build.dsym, folder / "Old.app.dSYM")
    reports = home / "Library/Logs/DiagnosticReports"
    reports.mkdir(parents=True, exist_ok=True)
    now = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d %H:%M:%S.%f %z}"
    (reports / "Shop-2026-10-26-200259.ips").write_text(shop.report(holder.udid, time=now))
    unresolved = str(await holder.ok("app_crashes"))
    assert "EXC_ARITHMETIC" in unresolved and "shop.c" not in unresolved
    shutil.copytree(shop.dsym, folder / "Shop.app.dSYM")
    assert FRAMES[1] in str(await holder.ok("app_crashes"))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere backtrace() skips the top frame")
async def test_a_tap_that_really_crashes_the_app_is_traced_to_its_line(rig, till_app):
    require_program("llvm-symbolizer-19", "llvm-symbolizer")
    holder = await with_till(rig, till_app)
    pid = (await holder.ok("app_launch", **TILL))["pid"]
    await holder.call("ui_tap", id="refund")
    await eventually(lambda: not is_alive(pid))
    crashes = str(await holder.ok("app_crashes"))
    assert "EXC_BAD_ACCESS" in crashes
    assert f"0 refund (till.c:{native.line_of('returned->cents')})" in crashes
    assert f"1 handle_tap (till.c:{native.line_of(') refund(basket)')})" in crashes


@pytest.mark.parametrize(
    ("line", "symbol"),
    [
        ("A.b(c:) (in My App) (A (1).swift:42)", ("A.b(c:)", None, "A (1).swift", 42)),
        ("-[A b:] (in App) + 28", ("-[A b:]", 28, None, None)),
        ("thunk (in App) (/<compiler-generated>:0)", ("thunk", None, None, None)),
        ("0x0000000100003f00 (in App) + 12", None),
        ("0x10", None),
    ],
)
def test_the_forms_of_an_atos_line(line, symbol):
    assert parse_symbol(line) == (symbol and Symbol(*symbol))


@given(st.data())
def test_a_damaged_macho_raises_nothing(shop, data):
    content = bytearray(shop.binary.read_bytes()[: data.draw(st.integers(0, 2000))])
    for at, byte in data.draw(st.dictionaries(st.integers(0, 64), st.integers(0, 255))).items():
        content[at : at + 1] = [byte]
    assert len(macho.architectures(lambda at, size: bytes(content[at : at + size]))) <= 1
