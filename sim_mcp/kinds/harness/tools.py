"""Running the hooks that an app has registered with its harness."""

from functools import partial

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.kinds.harness.screen import HarnessScreen
from sim_mcp.screen import acting
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.settling import settle, watch
from sim_mcp.screen.tools.common import perform_on_screen
from sim_mcp.toolkit import Answer, Effect, Leased, Name, Toolset

toolset = Toolset("app", kinds=("harness",))

_MOST_LISTED = 100


class AppAction(Leased):
    """Run a hook of a harnessed app. Without name, list them."""

    name: Name | None = None


@toolset.tool(Effect.DESTROYS)
async def app_action(daemon: Daemon, args: AppAction) -> Answer:
    async def run(call: ScreenCall) -> Answer:
        driver = call.driver
        assert isinstance(driver, HarnessScreen)
        if not args.name:
            if (names := await driver.hooks()) is None:
                raise driver.unsupported("listing hooks", "Find their names in the app's source.")
            left_out = max(len(names) - _MOST_LISTED, 0) or None
            return Answer({"actions": names[:_MOST_LISTED], "left_out": left_out})
        async with acting.observed(call) as report:
            before = await call.glance()
            await call.send(partial(driver.run_hook, args.name))
            report.fields["outcome"] = "done"
            # The hook has run, even if it has left no window to read.
            await watch(call, partial(settle, call))
            acting.describe_change(call, report, before)
        return Answer(report.fields, report.text)

    action = Action("app_action", args.name or "")
    return await perform_on_screen(daemon, args, action, run, is_input=bool(args.name))
