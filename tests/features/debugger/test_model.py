import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.features.debugger.model import expressions, stops
from sim_mcp.features.debugger.model.bodies import Frame, Source, Stopped
from sim_mcp.features.debugger.model.breakpoints import (
    MAX_BREAKPOINTS,
    BreakpointList,
    BreakpointSpec,
)


@pytest.mark.parametrize(
    ("reason", "description", "ids", "named"),
    [
        ("breakpoint", "breakpoint 1.1", [1], "breakpoint"),
        ("breakpoint", None, [], "breakpoint"),
        ("breakpoint", "Precondition failed: must be empty", [], "fatal_error"),
        ("breakpoint", "Fatal error: Index out of range", [-3], "fatal_error"),
        ("breakpoint", "-[UIView setHidden:] must be used from main thread only", [], "exception"),
        ("exception", "EXC_BAD_ACCESS (code=1, address=0x8)", [], "exception"),
    ],
)
def test_only_a_breakpoint_is_called_one(reason, description, ids, named):
    assert stops.named(Stopped(reason, 1, description, ids)).reason == named


def test_a_crash_in_the_sdks_inlined_code_is_shown_in_its_caller():
    files = ["", "/Xcode.app/iPhoneSimulator.sdk/usr/include/c++/v1/vector", "/src/A.mm"]
    frames = [Frame(n, "f", 9, Source(file)) for n, file in enumerate(files)]
    assert [stops.own_frame(frames, reason) for reason in ("exception", "step")] == [2, 1]


def test_po_is_a_command_unless_it_is_a_variable():
    assert expressions.po_command(" po  -x.y \n").endswith(" -- -x.y")
    for text in ("po", "po + 1", "po == 2", "po as Int", "point", "po.x"):
        assert expressions.po_command(text) is None


@pytest.mark.parametrize(
    "printed",
    [
        "(lldb) c\nerror: <EXPR>:8:1: cannot find 'x' in scope\n",
        "error: <user expression 2>:1:1: use of undeclared identifier 'x'\n",
        "Swift.Dictionary:8:23: note: candidate\n\nerror: <EXPR>:8:5: no exact matches\n",
    ],
)
def test_an_error_in_what_po_printed_is_a_failure(printed):
    with pytest.raises(Failure, match="error: <"):
        expressions.po_output("c", printed)
    assert expressions.po_output("c", "(lldb) c\nResult\nerror: none\n\n") == "Result\nerror: none"


def test_too_many_breakpoints_are_refused_whole():
    wanted, specs = BreakpointList(), [BreakpointSpec(file="a", line=n) for n in range(300)]
    wanted.add(specs[: MAX_BREAKPOINTS - 1])
    with pytest.raises(Failure, match="Delete some"):
        wanted.add(specs[MAX_BREAKPOINTS - 1 : MAX_BREAKPOINTS + 1])
    assert wanted.add([specs[0], specs[-1]]) == [1, MAX_BREAKPOINTS]
