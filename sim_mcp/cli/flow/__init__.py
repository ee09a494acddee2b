"""`sim-mcp flow`."""

from cyclopts import App

app = App(name="flow", help="Check and run saved flows, in Maestro's format.")
app.command(
    "sim_mcp.cli.flow.check:check", name="check", help="Load flows, and print their faults."
)
app.command("sim_mcp.cli.flow.run:run", name="run", help="Run flows on simulators of the pool.")
