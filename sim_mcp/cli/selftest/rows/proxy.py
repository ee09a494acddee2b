"""The proxy, and the library that points an app at it. The Mac's own settings are left alone."""

from sim_mcp.cli.selftest.trial import SETTINGS_APP, Row, Skip, Trial, expect
from sim_mcp.features.proxy.mitmdump import MITMDUMP


async def proxy(trial: Trial) -> str:
    await trial.patiently("net_proxy_start")
    status = await trial.leased("net_proxy_status")
    expect(status["running"], f"It stopped at once. {status.get('note', '')}")
    return "mitmdump runs, and the library is built"


async def library(trial: Trial) -> str:
    try:
        if (await trial.launch()).get("proxied"):
            return "loaded into Settings, and announced itself"
        expect((await trial.app_pids()).get(SETTINGS_APP), "With the library, Settings died.")
        raise Skip("Settings runs, but the library did not announce itself. Try your own app")
    finally:
        await trial.leased("net_proxy_stop")


ROWS = [
    Row("proxy", proxy, needs=(MITMDUMP,), after="launch"),
    Row("library", library, after="proxy"),
]
