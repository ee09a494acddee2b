import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_mcp.features.apps.model.crash_formats import UnreadableReport, parse_report
from sim_mcp.features.apps.model.crashes import stack_lines
from sim_mcp.features.apps.symbols import unresolved_images
from tests.support.shared import recorded

IPS = "simulator/crash-simulator-xctest.ips"
LEGACY = "simulator/crash-simulator-legacy.crash"


def ips(**body):
    return b'{"bug_type":"309"}\n' + json.dumps({"pid": 7, "procName": "Shop"} | body).encode()


def test_the_recorded_ips():
    report = parse_report(recorded(IPS).read_bytes())
    assert (report.process, report.pid) == ("xctest3", 82406)
    assert report.udid == "D95B17F2-6822-4CD1-B7AA-E73DB34FFD4E"
    assert (report.exception, report.reason) == ("EXC_BREAKPOINT (SIGTRAP)", "Trace/BPT trap: 5")
    assert (report.time, len(report.frames)) == (1650461793.5767, 55)
    assert str(report.frames[0]) == "-[TpxUnitTests testExample1] (TpxUnitTests.m:15)"
    assert report.frames[0].address == 0x10482D290, "the address in the exception's codes"


def test_the_recorded_legacy_report():
    report = parse_report(recorded(LEGACY).read_bytes())
    assert (report.process, report.pid) == ("TableSearch", 37083)
    assert report.udid == "2FF8DD07-20B7-4D04-97F0-092DF61CD3C3"
    assert report.exception == "EXC_CRASH (SIGABRT)"
    assert "'NSInvalidArgumentException', reason: '-[NSFileManager stringW" in report.reason
    assert "CoreSimulator" not in report.reason
    assert str(report.frames[0]) == "__pthread_kill (libsystem_kernel.dylib)"
    assert stack_lines(report.telling_frames, 3) == [
        "0 __exceptionPreprocess (CoreFoundation)",
        "1 objc_exception_throw (libobjc.A.dylib)",
        "14 main (TableSearch)",
    ]
    main = report.frames[14]
    assert (main.image.base, main.offset, main.image.arch) == (0x7F000, 0x4D21, "i386")


@pytest.mark.parametrize("name", [IPS, LEGACY])
def test_a_byte_order_mark_and_crlf_change_nothing(name):
    content = recorded(name).read_bytes()
    assert parse_report(codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n")) == parse_report(content)


@pytest.mark.parametrize("name", [IPS, LEGACY])
@given(st.data())
def test_a_cut_report_is_refused_or_has_the_whole_stack(name, data):
    content = recorded(name).read_bytes()
    try:
        report = parse_report(content[: data.draw(st.integers(0, len(content)))])
    except UnreadableReport:
        return
    whole = parse_report(content)
    assert [frame.address for frame in report.frames] == [frame.address for frame in whole.frames]


def test_an_uncaught_exception_shows_where_it_was_thrown():
    report = parse_report(
        ips(
            exceptionReason={"name": "NSRangeException", "composed_message": "index 3 beyond 2"},
            lastExceptionBacktrace=[{"imageIndex": 0, "imageOffset": 16}, {"imageIndex": 1}],
            threads=[{"triggered": True, "frames": [{"symbol": "abort"}]}],
            usedImages=[{"name": "Shop", "base": 4096}, {"base": 0, "size": 0}],
        )
    )
    assert report.reason == "NSRangeException: index 3 beyond 2"
    assert stack_lines(report.telling_frames, 5) == [
        "0 0x1010 (Shop + 0x10)",
        "1 0x0 (unknown image)",
    ]


def test_a_missing_library_is_named():
    ending = {"indicator": "Library missing", "reasons": ["Library not loaded: @rpath/Kit"]}
    assert parse_report(ips(termination=ending)).reason == "Library not loaded: @rpath/Kit"


CONSOLE = """\
-------------------------------------
Translated Report (Full Report Below)
-------------------------------------
Process:             Shop [7]
Path:                /Users/USER/*/Shop.app/Shop
Code Type:           ARM-64 (Native)
Coalition:           com.apple.CoreSimulator.SimDevice.2FF8DD07-20B7-4D04-97F0-092DF61CD3C3 [9]

Triggered by Thread: 2, Dispatch Queue: sync

Exception Type:    EXC_CRASH (SIGABRT)
Exception Codes:   0x0000000000000000, 0x0000000000000000

Termination Reason:  Namespace SIGNAL, Code 6, Abort trap: 6

Last Exception Backtrace:
0   CoreFoundation                \t       0x180000010 __exceptionPreprocess + 160
1   Shop.debug.dylib              \t       0x102000020 0x102000000 + 32
2   Shop.debug.dylib              \t       0x102000030 Basket.pay() (Basket.swift:9)
3   Shop                          \t       0x101000010 0x101000000 + 16
4   ???                           \t       0x104b4d3d0 ???

Thread 2 Crashed::  Dispatch queue: sync
0   CoreFoundation                \t       0x180000040 abort + 8

Binary Images:
  0x101000000 - 0x101003fff com.example.Shop (1.0) <{0}1> /Users/USER/*/Shop.app/Shop
  0x102000000 - 0x102003fff Shop.debug.dylib (*) <{0}2> /Users/USER/*/Shop.app/Shop.debug.dylib
          0x0 - 0xffffffffffffffff ??? (*) <00000000-0000-0000-0000-000000000000> ???
  0x180000000 - 0x180003fff com.apple.CoreFoundation (6.9) <{0}3> /Volumes/VOLUME/*/CoreFoundation

EOF
""".format("a" * 31)


def test_consoles_text_keeps_the_thread_and_where_the_exception_was_thrown():
    report = parse_report(CONSOLE.encode())
    assert (report.thread, report.udid[:8]) == ("2 sync", "2FF8DD07")
    assert report.reason == "Namespace SIGNAL, Code 6, Abort trap: 6"
    assert stack_lines(report.telling_frames, 5) == [
        "0 __exceptionPreprocess (CoreFoundation)",
        "1 0x102000020 (Shop.debug.dylib + 0x20)",
        "2 Basket.pay() (Basket.swift:9)",
        "3 0x101000010 (Shop + 0x10)",
        "4 0x104b4d3d0 (unknown image)",
    ]


def test_symbols_are_sought_for_neither_the_runtime_nor_the_stub():
    [image] = unresolved_images(parse_report(CONSOLE.encode()))
    assert (image.name, image.uuid) == ("Shop.debug.dylib", "AAAAAAAA-AAAA-AAAA-AAAA-AAAAAAAAAAA2")


def test_consoles_full_report_is_preferred_unless_it_was_cut():
    content = recorded(IPS).read_bytes()
    pasted = CONSOLE.encode() + b"\n-----------\nFull Report\n-----------\n\n" + content
    assert parse_report(pasted + b"\n\nModel: Mac14,9, BootROM 1\n") == parse_report(content)
    assert parse_report(pasted[:-100]).process == "Shop"
