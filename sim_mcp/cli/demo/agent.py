"""One scripted agent. It knows the daemon only through MCP."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trio
from PIL import Image

from sim_mcp.cli.connection.client import Connection
from sim_mcp.cli.connection.result import Result


class DemoFailed(Exception):
    pass


@dataclass
class Agent:
    name: str
    doing: str = "connecting"
    simulator: str = ""
    udid: str = ""
    calls: int = 0
    queued: bool = False
    screenshot: str = ""
    problem: str | None = "it did not finish in time"
    asked: float = field(default_factory=trio.current_time)
    granted: float | None = None
    released: float | None = None


class Script:
    """Edit a worktree of the sample project, run it, and log in."""

    def __init__(self, agent: Agent, connection: Connection, worktree: Path) -> None:
        self._agent = agent
        self._connection = connection
        self._worktree = worktree
        self._lease: dict[str, str] = {}

    async def run(self) -> None:
        agent = self._agent
        await self._acquire()
        try:
            await self._edit_and_run()
            await self._log_in()
            agent.doing = "taking a screenshot"
            picture = (await self._call("ui_screenshot")).picture
            with Image.open(io.BytesIO(picture or b"")) as image:
                agent.screenshot = f"{image.width} x {image.height}"
        finally:
            agent.released = trio.current_time()
            await self._call("lease_release")
        agent.doing, agent.problem = "done", None

    async def _acquire(self) -> None:
        agent = self._agent
        agent.doing, agent.asked = "asking for an iPhone", trio.current_time()
        reply = await self._call(
            "lease_acquire", session_id=agent.name, client="demo", task="log in"
        )
        while "lease_id" not in reply:
            agent.queued, agent.doing = True, f"number {reply['position']} in the queue"
            reply = await self._call("queue_status", ticket_id=reply["ticket_id"], wait_sec=1)
        agent.granted, agent.simulator, agent.udid = (
            trio.current_time(),
            reply["name"],
            reply["udid"],
        )
        self._lease = {"lease_id": reply["lease_id"]}

    async def _edit_and_run(self) -> None:
        self._agent.doing = "building and running its edit"
        title = f'"Sign in to {self._agent.name}"'
        source = trio.Path(self._worktree, "Sample/SampleApp.swift")
        await source.write_text((await source.read_text()).replace('"Sign in"', title))
        while "operation_id" in (reply := await self._call("app_run", path=str(self._worktree))):
            pass
        if title not in reply.text:
            raise DemoFailed(f"the first screen lacks its own title, {title}")

    async def _log_in(self) -> None:
        agent, email = self._agent, f"{self._agent.name}@example.com"
        agent.doing = f"logging in as {email}"
        for field_id, text in (("email", email), ("password", "open sesame")):
            await self._call("ui_tap", id=field_id, wait_timeout=5)
            await self._call("ui_type", text=text)
        await self._call("ui_tap", label="Log in")
        screen = (await self._call("ui_describe")).text
        if "Welcome" not in screen or email not in screen:
            raise DemoFailed(f"the app does not welcome {email}")

    async def _call(self, tool: str, **arguments: Any) -> Result:
        self._agent.calls += 1
        result = await self._connection.call(tool, **self._lease, **arguments)
        if not result["ok"]:
            raise DemoFailed(f"{tool}: {result['error']}")
        return result
