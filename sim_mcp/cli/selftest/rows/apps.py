"""What can be learnt about a running app."""

from sim_mcp.cli.selftest.trial import SETTINGS_APP, Row, Skip, Trial, expect

PROCESS = "Preferences"


async def app_list(trial: Trial) -> str:
    pid = (await trial.launch())["pid"]
    pids = await trial.app_pids()
    expect(SETTINGS_APP in pids, "Settings is not among the installed apps.")
    expect(pids[SETTINGS_APP] == pid, f"Settings has pid {pid}, but is not listed with it.")
    return f"{len(pids)} installed, and Settings runs"


async def logs(trial: Trial) -> str:
    reply = await trial.leased("sim_log_show", process=PROCESS, last="1m")
    if lines := sum(f" {PROCESS}[" in line for line in reply["log"].splitlines()):
        return f"{lines} lines from Settings"
    expect(not reply["timedOut"], "`log show` gave no line in time.")
    raise Skip("`log show` ran, but held no line from Settings")


async def crashes(trial: Trial) -> str:
    reply = await trial.leased("app_crashes")
    # The Mac files reports of other kinds in the same folder, at any time.
    named = reply.get("unreadable", [])
    unreadable = [why for why in named if "(bug_type " not in why and "ran on)" not in why]
    expect(not unreadable, f"Not readable: {unreadable}")
    return f"{len(reply['crashes'])} reports; no crash was provoked"


async def profile(trial: Trial) -> str:
    await trial.launch()
    # The daemon puts a limit on it.
    while (reply := await trial.leased("profile_trace", duration_sec=1)).get("status"):
        pass
    expect("samples" in reply, str(reply.get("note")))
    return f"recorded and read; {reply['samples']} samples of Settings"


ROWS = [
    Row("apps", app_list, after="launch"),
    Row("logs", logs, after="launch"),
    Row("crashes", crashes),
    Row("profile", profile, after="launch"),
]
