from contextlib import suppress

import psutil

from sim_mcp.virtual import native
from tests.support.waiting import eventually

TILL = {"bundle_id": native.BUNDLE_ID}
IN_ADD_ITEM = {"file": "till.c", "line": native.BREAKPOINT_LINE}


async def with_till(agent, till_app, **request):
    holder = await agent.acquire(**request)
    await holder.ok("app_install", app_path=str(till_app))
    return holder


async def next_stop(holder):
    return await holder.ok("debug_wait", timeout=120)


async def begin(holder, tool, **arguments):
    """Attach or launch, and see that through however slow the machine is."""
    begun = await holder.ok(tool, **arguments)
    return begun if "locals" in begun else begun | await next_stop(holder)


async def tap_into_breakpoint(holder):
    """Returns the app's pid."""
    pid = (await holder.ok("app_launch", **TILL))["pid"]
    await begin(holder, "debug_attach", **TILL)
    await holder.ok("debug_break", **IN_ADD_ITEM)
    await holder.ok("debug_continue", wait_sec=0)
    await holder.ok("ui_tap", id="coffee")
    assert (await next_stop(holder))["reason"] == "breakpoint"
    return pid


async def until_shown(holder, text):
    async def shown():
        return text in (await holder.call("ui_describe")).text

    await eventually(shown)


def values(variables):
    return {variable["name"]: variable["value"] for variable in variables}


def is_running(pid):
    """Alive, and neither suspended nor held by a debugger."""
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() in (psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING)
    return False


def adapter_pid(node):
    """The adapter's, in a snapshot of an actor."""
    own = [process.pid for process in node.processes if process.name == "lldb-dap"]
    return next(filter(None, [*own, *map(adapter_pid, node.children)]), None)
