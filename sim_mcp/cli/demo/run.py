"""A daemon on a throwaway virtual Mac, five agents, and what the audience sees."""

import os
import tempfile
from itertools import combinations
from pathlib import Path

import trio
from rich.console import Console
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from sim_mcp.base.settings import Settings
from sim_mcp.cli.connection.client import connect
from sim_mcp.cli.demo.agent import Agent, DemoFailed, Script
from sim_mcp.cli.demo.extras import show_extras
from sim_mcp.host.home import Home
from sim_mcp.virtual import DeviceSpec, VirtualMac
from sim_mcp.web.server import open_daemon

AGENTS = 5
DEVICES = [DeviceSpec("iPhone 17"), DeviceSpec("iPhone 17 Pro")]
EXTRAS_UNTIL = 0.65
"""As a share of the time limit. The rest is for stopping a helper that hangs."""


async def run_demo(time_limit: float) -> bool:
    with (
        tempfile.TemporaryDirectory(prefix="sim-mcp-demo-") as folder,
        VirtualMac.create(Path(folder, "mac"), DEVICES) as mac,
    ):
        return await perform(mac, Home(Path(folder, "state.json")), time_limit, Console())


async def perform(mac: VirtualMac, home: Home, time_limit: float, console: Console) -> bool:
    settings = Settings(port=0, max_sims=len(DEVICES), max_created=0)
    agents = [Agent(f"agent-{number}") for number in range(1, AGENTS + 1)]

    async def act(agent: Agent) -> None:
        worktree = mac.xcode.sample_project(mac.folder / "worktrees" / agent.name)
        async with connect(f"{daemon.url}/mcp", home.token(settings)) as connection:
            try:
                await Script(agent, connection, worktree).run()
            except DemoFailed as mishap:
                agent.doing, agent.problem = "failed", str(mishap)

    environment = {**os.environ, **mac.environment()}
    async with open_daemon(home, settings, environment, virtual=True) as daemon:
        console.print(
            f"{AGENTS} agents, each with its own worktree, share {len(DEVICES)} virtual simulators."
        )
        deadline = trio.current_time() + time_limit * EXTRAS_UNTIL
        async with trio.open_nursery() as show:
            show.cancel_scope.relative_deadline = time_limit
            show.start_soon(_narrate, agents, console)
            async with trio.open_nursery() as cast:
                for agent in agents:
                    cast.start_soon(act, agent)
            show.cancel_scope.cancel()
        agents_passed = _summarise(agents, mac, console)
        async with connect(f"{daemon.url}/mcp", home.token(settings)) as connection:
            return await show_extras(connection, mac, deadline, console) and agents_passed


async def _narrate(agents: list[Agent], console: Console) -> None:
    """A table that updates in a terminal; elsewhere, a line for each change."""
    began, said = trio.current_time(), {agent.name: "" for agent in agents}
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while True:
            table = Table("Agent", Column("Simulator", width=14), Column("Doing", width=36))
            for agent in agents:
                holding = agent.simulator if agent.released is None else ""
                table.add_row(agent.name, holding, Text(agent.doing, "green" if holding else "dim"))
                if not console.is_terminal and said[agent.name] != agent.doing:
                    elapsed, said[agent.name] = trio.current_time() - began, agent.doing
                    console.out(f"{elapsed:5.1f} s  {agent.name}  {holding:14} {agent.doing}")
            live.update(table, refresh=True)
            await trio.sleep(0.1)


def _summarise(agents: list[Agent], mac: VirtualMac, console: Console) -> bool:
    table = Table("Agent", "Simulator", "Waited", "Held", "Calls", "Screenshot", "Result")
    for agent in agents:
        result = Text(agent.problem, "red") if agent.problem else Text("logged in", "green")
        waited, held = _span(agent.asked, agent.granted), _span(agent.granted, agent.released)
        table.add_row(
            agent.name, agent.simulator, waited, held, str(agent.calls), agent.screenshot, result
        )
    finished = sum(agent.problem is None for agent in agents)
    overlaps = sum(_overlap(one, other) for one, other in combinations(agents, 2))
    console.print(table)
    console.print(
        f"{finished} of {len(agents)} agents finished, {sum(a.queued for a in agents)} of them "
        f"after queueing. Boots: {len(mac.calls('simctl', 'boot'))}. Times that two held one "
        f"simulator: {overlaps}.",
        highlight=False,
    )
    return finished == len(agents) and not overlaps


def _span(start: float | None, end: float | None) -> str:
    return "" if start is None or end is None else f"{end - start:.1f} s"


def _overlap(one: Agent, other: Agent) -> bool:
    if one.udid != other.udid or one.granted is None or other.granted is None:
        return False
    never = float("inf")
    return one.granted < (other.released or never) and other.granted < (one.released or never)
