"""Running the hooks that an app has registered with its harness."""

from functools import partial

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.kinds.harness.screen import HarnessScreen
from sim_mcp.screen import acting
from sim_mcp.screen.call import Turn
from sim_mcp.screen.settling import settle, watch
from sim_mcp.screen.tools.common import take_turn
from sim_mcp.toolkit import Answer, Effect, Leased, Name, Toolset

toolset = Toolset("app", kinds=("harness",))

_MOST_LISTED = 100


class AppAction(Leased):
    """Run a hook of a harnessed app. Without name, list them."""

    name: Name | None = None


@toolset.tool(Effect.DESTROYS)
async def app_action(daemon: Daemon, args: AppAction) -> Answer:
    async def run(turn: Turn) -> Answer:
        driver = turn.driver
        assert isinstance(driver, HarnessScreen)
        if not args.name:
            if (names := await driver.hooks()) is None:
                raise driver.unsupported("listing hooks", "Find their names in the app's source.")
            left_out = max(len(names) - _MOST_LISTED, 0) or None
            return Answer({"actions": names[:_MOST_LISTED], "left_out": left_out})
        async with acting.witnessed(turn) as report:
            before = await turn.glance()
            await turn.send(partial(driver.run_hook, args.name))
            report.fields["outcome"] = "done"
            # The hook has run, even if it has left no window to read.
            await watch(turn, partial(settle, turn))
            acting.describe_change(turn, report, before)
        return Answer(report.fields, report.text)

    action = Action("app_action", args.name or "")
    return await take_turn(daemon, args, action, run, is_input=bool(args.name))
