"""The list of phones. They belong to people, so none is touched."""

from sim_mcp.base.errors import Code, Failure
from sim_mcp.cli.selftest.trial import Row, Skip, Trial
from sim_mcp.kinds.phone.devicectl import list_phones


async def phones(trial: Trial) -> str:
    try:
        listed = await list_phones(trial.daemon.runner)
    except Failure as failure:
        if failure.code != Code.MISSING_PROGRAM:
            raise
        raise Skip("this Xcode has no devicectl") from failure
    return f"devicectl lists {len(listed)}"


ROWS = [Row("phones", phones, after=None)]
