"""Booting the simulator, holding it against others, and starting an app."""

from sim_mcp.cli.selftest.trial import SETTINGS_APP, Row, Trial, expect


async def lease(trial: Trial) -> str:
    reply = await trial.call("lease_acquire", session_id="selftest", udid=trial.udid, wait_sec=600)
    expect("lease_id" in reply, f"No grant in ten minutes: {reply.get('reason')}")
    trial.lease_id = reply["lease_id"]
    return "booted and granted"


async def queue(trial: Trial) -> str:
    ticket = await trial.call("lease_acquire", session_id="rival", udid=trial.udid, wait_sec=0)
    expect(ticket["queued"], "A second session was granted the same simulator.")
    await trial.call("queue_cancel", ticket_id=ticket["ticket_id"])
    return "a second session has to wait"


async def launch(trial: Trial) -> str:
    pid = (await trial.launch()).get("pid")
    expect(pid, f"simctl gave no pid for {SETTINGS_APP}.")
    return f"Settings, pid {pid}"


ROWS = [Row("lease", lease, after=None), Row("queue", queue), Row("launch", launch)]
