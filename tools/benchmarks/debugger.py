"""What the daemon adds to the cost of a step, with its frames and locals."""

import itertools
import json
import os
import subprocess
from contextlib import contextmanager
from functools import partial

from sim_mcp.features.debugger.inspector import FRAMES_SEARCHED
from sim_mcp.virtual import DeviceSpec, toolchain
from tools.benchmarks._bare import bare_server, raw_client
from tools.benchmarks._common import Figure, daemon_on, medians, scratch_mac

SOURCE = """\
int main(void) {
    unsigned a = 0, b = 1, sum = 0;
    for (;;) {
        sum = a + b;
        a = b;
        b = sum;
    }
}
"""
IN_THE_LOOP = 4


class Direct:
    """The least that a client can do: blocking pipes, and one request at a time."""

    def __init__(self, process):
        self._process = process
        self._numbers = itertools.count(1)
        self._heard = []

    def send(self, command, **arguments):
        request = {"seq": next(self._numbers), "type": "request", "command": command}
        body = json.dumps(request | {"arguments": arguments}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._process.stdin.flush()
        return request["seq"]

    def expect(self, key, value):
        while not (found := [message for message in self._heard if message.get(key) == value]):
            length = int(self._process.stdout.readline().split(b":")[1])
            self._heard.append(json.loads(self._process.stdout.read(length + 2)))
        self._heard = [m for m in self._heard if m.get("event") in ("initialized", "stopped")]
        self._heard = [m for m in self._heard if m is not found[0]]
        return found[0].get("body")

    def ask(self, command, **arguments):
        return self.expect("request_seq", self.send(command, **arguments))

    def run_into_the_loop(self, program):
        self.ask("initialize", adapterID="lldb-dap", linesStartAt1=True, pathFormat="path")
        self.send("launch", program=str(program), disableASLR=False)
        self.expect("event", "initialized")
        source = {"path": "loop.c"}
        self.ask("setBreakpoints", source=source, breakpoints=[{"line": IN_THE_LOOP}])
        self.ask("configurationDone")
        self._thread = self.expect("event", "stopped")["threadId"]
        self.ask("setBreakpoints", source=source, breakpoints=[])

    async def step(self):
        self.ask("next", threadId=self._thread)
        self.expect("event", "stopped")
        stack = self.ask("stackTrace", threadId=self._thread, levels=FRAMES_SEARCHED)
        scopes = self.ask("scopes", frameId=stack["stackFrames"][0]["id"])["scopes"]
        found = self.ask("variables", variablesReference=scopes[0]["variablesReference"])
        assert len(found["variables"]) == 3


@contextmanager
def direct_client(adapter):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([adapter], **pipes) as process:
        try:
            yield (direct := Direct(process))
        finally:
            direct.ask("disconnect", terminateDebuggee=True)


async def measure():
    adapter = os.environ.get("LLDB_DAP_BIN") or toolchain.find("lldb-dap")
    with scratch_mac([DeviceSpec("iPhone 17")]) as mac, direct_client(adapter) as direct:
        program = mac.folder / "loop"
        program.with_suffix(".c").write_text(SOURCE)
        subprocess.run(["cc", "-g", "-O0", "-o", program, f"{program}.c"], check=True)
        direct.run_into_the_loop(program)
        async with (
            bare_server() as bare_url,
            daemon_on(mac, LLDB_DAP_BIN=adapter) as daemon,
            raw_client(bare_url) as bare,
            raw_client(await daemon.ready(), daemon.token) as ours,
        ):
            grant = await ours.call("lease_acquire", session_id="bench")
            call = partial(ours.call, lease_id=grant["lease_id"])
            await call("debug_launch", path=str(program))
            await call("debug_run_until", file="loop.c", line=IN_THE_LOOP, cleanup=True)

            async def step():
                assert len((await call("debug_step"))["locals"]) == 3

            calls = (partial(bare.call, "noop"), direct.step, step)
            await medians(*calls, rounds=50)
            noop, straight, through = await medians(*calls, rounds=500)
    ratio = through / (straight + noop)
    return [
        Figure("a step with its frames and locals, straight to lldb-dap", straight, "ms"),
        Figure("debug_step", through, "ms"),
        Figure("debug_step / (the same requests sent straight + no-op)", ratio, "x", at_most=3),
    ]
