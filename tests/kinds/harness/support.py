from sim_mcp.kinds.harness.kind import Harnesses
from tests.kinds.harness.webview import open_showcase
from tests.support.waiting import eventually


async def lease_page(request, rig, name="Showcase", screen="login"):
    page = open_showcase(request, rig.url, rig.daemon.home, name)
    await eventually(lambda: Harnesses.of(rig.daemon).apps.pages(name))
    holder = await rig.acquire(kind="harness", app_name=name)
    if screen != "login":
        page.launch["screen"] = screen
        await holder.ok("app_action", name="start")
    return holder, page


async def ending_of(holder):
    """The reply to a call, once the lease has ended."""

    async def ended():
        reply = await holder.call("lease_heartbeat")
        return None if reply["ok"] else reply

    return await eventually(ended)
