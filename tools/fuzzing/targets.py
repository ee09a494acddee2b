"""What is fuzzed. A check takes any bytes, and raises only if its parser is at fault."""

import atexit
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import msgspec

from sim_mcp.base.errors import Failure
from sim_mcp.base.masking import mask_text
from sim_mcp.features.apps.model.crash_formats import UnreadableReport, parse_report
from sim_mcp.features.apps.model.crashes import stack_lines
from sim_mcp.features.builds.model.build_log import BuildLog
from sim_mcp.features.builds.model.run_log import RunLog
from sim_mcp.features.debugger.model.wire import Parser, Response
from sim_mcp.features.flows.loading.workspace import load_plan
from sim_mcp.screen.model.selectors import parse_selector
from sim_mcp.screen.model.steps import parse_steps


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], bool]
    """Returns whether the parser accepted the input."""
    seeds: list[str]


def selectors(data):
    try:
        selector = parse_selector(data.decode(errors="replace"))
    except Failure as failure:
        str(failure).encode()
        return False
    # Errors and lease logs show a target as a selector, which agents then send back.
    assert parse_selector(str(selector)) == selector
    return True


def steps(data):
    try:
        parsed = parse_steps(data.decode(errors="replace").split("\x1e"))
    except Failure as failure:
        str(failure).encode()
        return False
    assert all(0 <= step.declared_seconds(0) < 10_000 for step in parsed)
    return True


def xcodebuild_logs(data):
    def hear(size):
        build, tests = BuildLog(lambda file: True), RunLog()
        for log in (build, tests):
            for at in range(0, len(data), size):
                log.feed(data[at : at + size])
            log.end()
        results = [run.as_result(run.title) for run in tests.runs]
        errors = build.causes or build.explain(65)
        return errors, build.warnings, build.task.title, results, tests.runner_problems

    whole = hear(len(data) + 1)
    assert hear(len(data) % 61 + 7) == whole
    # No failure is without a reason, and every reason can be sent.
    assert whole[0]
    msgspec.json.encode(whole)
    return True


def dap_frames(data):
    def hear(stream, size):
        parser, heard = Parser(), []
        with suppress(Failure):
            for at in range(0, len(stream), size):
                for message in parser.feed(stream[at : at + size]):
                    heard.append(message.complaint if isinstance(message, Response) else message)
        return heard

    # A mutation seldom keeps a length right, so the input also serves as the body of a frame.
    accepted = False
    for stream in (data, b"Content-Length: %d\r\n\r\n%b" % (len(data), data)):
        whole = hear(stream, len(stream) + 1)
        assert hear(stream, len(stream) % 61 + 7) == whole
        accepted |= bool(whole)
    return accepted


def crash_reports(data):
    try:
        report = parse_report(data)
    except UnreadableReport:
        return False
    for limit in (1, 2, 8):
        lines = stack_lines(report.telling_frames, limit)
        assert len(lines) <= limit
    msgspec.json.encode([report, lines])
    return True


def bodies(data):
    masked = mask_text(text := data.decode(errors="replace"))
    masked.encode()
    for parse in json.loads, ElementTree.fromstring:
        try:
            parse(text)
        except (ValueError, LookupError, RecursionError, ElementTree.ParseError):
            continue
        parse(masked)
        return True
    return False


@cache
def _workspace():
    atexit.register((folder := TemporaryDirectory(prefix="sim-mcp-fuzz-")).cleanup)
    Path(folder.name, "sub.yml").write_text("appId: a\nname: Sub\n---\n- back")
    Path(folder.name, "a.js").write_text("1")
    return Path(folder.name)


def flows(data):
    """The input is tried as a flow, and then as its folder's config."""
    folder, accepted = _workspace(), False
    (file := folder / "flow.yaml").write_bytes(data)
    for path, config in (file, None), (folder, file):
        try:
            repr(load_plan([path], config=config)).encode()
            accepted = True
        except Failure as failure:
            assert str(failure).encode().startswith((b"/", b"No flow"))
    return accepted


_EVENT = '{"type":"event","event":"stopped","body":{"threadId":1,"hitBreakpointIds":[2]}}'
_IMAGE = {"base": 4096, "size": 99, "name": "Shop", "uuid": "ab", "path": "/a/Shop.app/Shop"}
_FRAME = {"imageIndex": 0, "imageOffset": 4, "symbol": "f", "sourceFile": "a", "sourceLine": 1}
_IPS_BODY = {
    "pid": 7,
    "procName": "Shop",
    "captureTime": "2026-01-02 03:04:05.6 +0100",
    "coalitionName": "SimDevice.00000000-0000-0000-0000-000000000000",
    "exception": {"type": "EXC_CRASH", "signal": "SIGABRT"},
    "exceptionReason": {"name": "NSRangeException", "composed_message": "beyond"},
    "asi": {"libc": ["abort() called"]},
    "threads": [{"triggered": True, "frames": [{}, {"imageIndex": 3}, _FRAME]}],
    "lastExceptionBacktrace": [],
    "usedImages": [_IMAGE],
}
_TEXT_REPORT = """\
Process: Shop [7]
Identifier: com.example.Shop
Code Type: ARM-64 (Native)
Date/Time: 2026-01-02 03:04:05.6 +0100
Exception Type: EXC_CRASH (SIGABRT)
Crashed Thread: 0 Dispatch queue: main

Application Specific Information:
abort() called

Thread 0 Crashed:
0 libc 0x2000 0x1000 + 4
1 Shop 0x1004 main + 4 (main.m:3)

Binary Images:
0x1000 - 0x1fff +Shop (1.0) <AB-CD> /a/Shop.app/Shop
"""

TARGETS = {
    "selectors": Target(
        selectors,
        ["e12", "#log in[0]", 'button "Say \\"\\u00e9\\"" =1 #a[2]', "tab[1/4]", "predicate: a"],
    ),
    "steps": Target(
        steps,
        [
            "tap --label 'Log in' --count 2 --index 1 --wait-timeout=3\x1esleep 0.5 # note",
            'type --clear --id email -- "-a\\"b"',
            "swipe --start-x 1 --start-y 2 --end-x 3 --end-y 4 --duration 1",
            "drag --from e1 --to '#b' --hold 1\x1etouch -x 1 -y 2 --down --up --delay 1",
            "gesture scroll-up\x1ebutton home\x1ealert --accept",
            "key cmd+a 40 return\x1ekey-sequence --keycodes 1,2",
            "key-combo --modifiers 227 --key 4",
            "scroll up --until '\"Row\"' --distance 9\x1eset-value --ref e3 --value 5",
            "wait --selector tab[1] --absent --timeout 2\x1eassert --id a --disabled",
        ],
    ),
    "xcodebuild": Target(
        xcodebuild_logs,
        [
            "CompileC /a.o /a\\ b.c normal (in target 'T' from project 'P')\n    cd /\n"
            "/a b.c:1:2: error: no\n  1 | x\n/a.c:3: warning: w\n** BUILD FAILED ** [1 sec]\n"
            "The following build commands failed:\n\tLd /a (in target 'T' from project 'P')\n",
            "PhaseScriptExecution A\\ B /s.sh (in target 'T' from project 'P')\nerror: \x1b[1mx\n"
            "Command PhaseScriptExecution failed with a nonzero exit code\n",
            'Undefined symbols for architecture arm64:\n  "_a", referenced from:\n   b in c.o\n'
            "ld: symbol(s) not found\nxcodebuild: error: Could not resolve:\n  no version\n",
            "Test Case '-[M.A testB]' started.\n/a.swift:1: error: -[M.A testB] : no\nmore\n"
            "Test Case '-[M.A testB]' failed (0.1 seconds).\nTesting failed:\n\tA encountered\n",
            '◇ Test "A b" started.\n✘ Test "A b" recorded an issue at a.swift:1:2: no\n↳ more\n'
            "M/a.swift:2: Fatal error: nil\nRestarting after unexpected exit, crash\n",
        ],
    ),
    "dap": Target(
        dap_frames,
        [
            f"Content-Length: {len(_EVENT)}\r\n\r\n{_EVENT}" * 2,
            '{"type":"response","request_seq":1,"success":false,"body":{"error":{"format":"no"}}}',
            '{"type":"request","command":"runInTerminal"}',
        ],
    ),
    "bodies": Target(
        bodies,
        [
            '{"token":{"a":["b",1.5e3,null]},"name":"pin","value":1,"u":"a://b:c@d/?key=e%22"}',
            r'{"query":"{ a(password: \"b\", pin: $c) }","c":"<otp>d</otp>","e":"eyJa.b.c"}',
            '<a token="b" c="?sig=d&amp;e"><pin><![CDATA[f]]></pin><!--g=h-->{"pwd":1}</a>',
            "<dict><key>secret</key><array><integer>1</integer><data/></array></dict>",
        ],
    ),
    "flows": Target(
        flows,
        [
            "appId: a\nenv: {A: b}\nonFlowStart: [runScript: a.js]\n---\n- runFlow: sub.yml\n",
            "appId: a\n---\n- tapOn:\n    below: {id: a, index: 1}\n    point: 5%,5%\n- back\n",
            "appId: a\n---\n- repeat: {while: {visible: a}, commands: [swipe: {direction: UP}]}",
            'appId: a\n---\n- launchApp: {arguments: {a: true}}\n- inputText: "\\ud83d\\ude00"',
            "appId: a\nsimMcp: {mocks: [action: {status: 500, map_local: a.js}]}\n---\n- scroll",
            "flows: ['**', '!{a,b}[c]?']\nexecutionOrder: {flowsOrder: [Sub]}\nexcludeTags: a",
        ],
    ),
    "crashes": Target(
        crash_reports,
        [
            f'{{"bug_type":"309","bundleID":"a.b"}}\n{json.dumps(_IPS_BODY)}',
            f'{{"bug_type":"109"}}\n{_TEXT_REPORT}',
            _TEXT_REPORT,
        ],
    ),
}
