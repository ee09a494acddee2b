"""The real adapter, on a program launched by its path."""

from pathlib import Path

from tests.features.debugger.support import begin, values
from tests.support.waiting import eventually, is_alive

SOURCE = Path(__file__).with_name("ledger.c").read_text().splitlines()
HOSTILE = ["--help", "a 'b' \"c\" #d; $(touch e) *"]


def at(code):
    return {"file": "ledger.c", "line": next(n for n, s in enumerate(SOURCE, 1) if code in s)}


async def run_on(holder):
    return await holder.ok("debug_continue", wait_sec=120)


async def test_stepping_and_reading_and_changing_variables(rig, ledger):
    holder = await rig.acquire()
    await begin(holder, "debug_launch", path=ledger, args=HOSTILE, env={"NOTE": HOSTILE[1]})
    await holder.ok("ui_describe")
    stop = await holder.ok("debug_run_until", **at("sum += doubled"), wait_sec=120, cleanup=True)
    assert values(stop["locals"])["turn"] == "1"
    assert (await holder.ok("debug_break", list=True))["breakpoints"] == []
    assert (await holder.ok("debug_step", mode="in"))["source_line"] == "int twice = number * 2;"
    assert values((await holder.ok("debug_step"))["locals"]) == {"number": "1", "twice": "2"}

    trace = await holder.ok("debug_bt", depth=2)
    assert [frame["name"] for frame in trace["frames"]] == ["doubled", "main"]
    assert "depth" in trace["left_out"]
    assert [t["id"] for t in (await holder.ok("debug_threads"))["threads"]] == [trace["thread"]]
    await holder.fails("invalid_argument", "debug_locals", frame=500)

    # The adapter has one reference for the locals of whichever frame it saw last.
    of_main = (await holder.ok("debug_scopes", frame=1))["scopes"][0]["ref"]
    assert "twice" in values((await holder.ok("debug_locals"))["locals"])
    assert "turn" in values((await holder.ok("debug_expand", ref=of_main))["children"])

    entries = (await holder.ok("debug_eval", expr="entries"))["ref"]
    assert (await holder.ok("debug_expand", ref=entries))["next_start"] == 100
    last_page = await holder.ok("debug_expand", ref=entries, start=200)
    assert [child["name"] for child in last_page["children"]] == [f"[{n}]" for n in range(200, 250)]
    assert "next_start" not in last_page

    assert (await holder.ok("debug_eval", expr="doubled(turn + 20)", frame=1))["value"] == "42"
    assert (await holder.ok("debug_eval", expr="nothing()"))["type"] == "void"
    assert "`po`" in (await holder.fails("timeout", "debug_eval", expr="slowly()"))["error"]
    assert (await holder.ok("debug_eval", expr="po turn + 1", frame=1))["value"] == "2"
    await holder.fails("bad_expression", "debug_eval", expr="po turn")
    for text in ('po "`1 + 1`"', "po 1\nversion"):
        await holder.fails("invalid_argument", "debug_eval", expr=text)
    assert "nope" in (await holder.fails("bad_expression", "debug_eval", expr="nope"))["error"]
    await holder.fails("bad_expression", "debug_eval", expr="`version")
    changed = await holder.ok("debug_set_var", target="twice", value=1002)
    assert changed["variable"]["value"] == "1002"

    assert (await holder.ok("debug_step", mode="out"))["frames"][0]["name"] == "main"
    await holder.fails("stale_ref", "debug_expand", ref=entries)
    assert (await run_on(holder))["exit_code"] == 3

    async def printed():
        return "sum 1110\n" in (await holder.ok("debug_output"))["output"]

    await eventually(printed)
    output = (await holder.ok("debug_output", clear=True))["output"]
    assert "".join(f"argument {text}\n" for text in HOSTILE) in output
    assert f"note {HOSTILE[1]}\n" in output
    assert "sum" not in (await holder.ok("debug_output"))["output"]


async def test_the_kinds_of_breakpoint(rig, ledger):
    holder = await rig.acquire()
    pid = (await begin(holder, "debug_launch", path=ledger))["pid"]
    names = ["slowly", "main", "absent", "nothing"]
    made = await holder.ok("debug_break", breakpoints=[{"function": name} for name in names])
    ids = {each["function"]: each["id"] for each in made["breakpoints"]}
    assert (await run_on(holder))["breakpoint_ids"] == [ids["main"]]
    listed = await holder.ok("debug_break", list=True)
    assert [each["verified"] for each in listed["breakpoints"]] == [True, True, False, True]
    assert "unverified" in listed["note"]

    await holder.fails("unknown_breakpoint", "debug_break", delete=[ids["main"], 999])
    assert len((await holder.ok("debug_break", delete=ids["main"]))["breakpoints"]) == 3
    assert (await holder.ok("debug_break", delete=[ids["absent"], ids["slowly"]]))["breakpoints"]

    await holder.ok("debug_break", **at("entries[turn]"), hit_condition=">5")
    assert values((await run_on(holder))["locals"])["turn"] == "6"
    await holder.ok("debug_break", **at("entries[turn]"), condition="turn == 9")
    assert values((await run_on(holder))["locals"])["turn"] == "9"

    assert (await holder.ok("debug_break", exception=["cpp_throw"]))["enabled"] == ["cpp_throw"]
    assert (await holder.ok("debug_break", exception=[]))["enabled"] == []
    for named, arguments in {
        "cpp_throw": {"exception": ["cpp_trow"]},
        "hit_condition": {"function": "main", "hit_condition": "% 2"},
        "line": {"file": "ledger.c"},
        "list": {"list": True, "delete": 1},
    }.items():
        refusal = await holder.fails("invalid_argument", "debug_break", **arguments)
        assert named in refusal["error"]

    await holder.fails("invalid_argument", "debug_launch", path=str(Path(ledger).parent))
    assert is_alive(pid)
    await holder.ok("debug_detach")
    await eventually(lambda: not is_alive(pid))


async def test_the_doctor_starts_the_adapter(rig, till_app):
    checks = (await rig.ok("debug_doctor"))["checks"]
    assert [(check["name"], check["ok"]) for check in checks] == [
        ("lldb-dap", True),
        ("atos", True),
        ("DevToolsSecurity", True),
    ]
    assert "cpp_throw" in checks[0]["detail"]
