"""A fleet on loopback, made with the real commands, and judged by what reached its Macs."""

import os
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import trio

from sim_mcp.fleet.trust.hub import is_listening
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec, VirtualMac
from tests.support.process import SIM_MCP, DaemonProcess
from tests.support.rig import environment_for
from tests.support.waiting import eventually

AGENTS = 5
LINKS_EACH = 4
FLOWS = 6
OUTAGE_SECONDS = 3
TIME_LIMIT = 600


class Demo:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.began = folder, stack, trio.current_time()
        self.macs, self.faults = {}, []
        self.outcomes = {}
        """By link, what its agent was told."""
        self.holders = {}

    def say(self, who, what):
        print(f"{trio.current_time() - self.began:5.1f} s  {who:<8} {what}", flush=True)

    async def command(self, machine, *words):
        self.say(machine, f"$ sim-mcp {' '.join(words)}")
        environment = environment_for(self.macs[machine])
        await trio.run_process(
            [*SIM_MCP, *words], env=environment, cwd=self.folder, stdout=subprocess.DEVNULL
        )

    async def start_hub(self):
        self.say("mini", "$ sim-mcp fleet hub")
        self.hub = hub = subprocess.Popen(
            [*SIM_MCP, "fleet", "hub"],
            env=environment_for(self.macs["mini"]),
            stdout=subprocess.DEVNULL,
        )
        self.stack.callback(lambda: (hub.kill(), hub.wait()))
        await eventually(lambda: hub.poll() is not None or is_listening(hub.pid))
        if hub.poll() is not None:
            sys.exit("The hub did not start.")

    async def set_up(self):
        """Returns the daemon of the machine that borrows."""
        for name in ("mini", "studio", "laptop"):
            devices = [] if name == "laptop" else [DeviceSpec("iPhone 17")]
            mac = VirtualMac.create(self.folder / name, devices)
            self.macs[name] = self.stack.enter_context(mac)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        await self.command("mini", "fleet", "init", "--address", f"127.0.0.1:{port}")
        await self.start_hub()
        daemons = []
        for name, mac in self.macs.items():
            role = "--borrow" if name == "laptop" else "--lend"
            await self.command("mini", "fleet", "add", name, role)
            await self.command(name, "fleet", "join", f"{name}.join")
            variables = {"PATH": os.devnull} if name == "laptop" else {"SIM_MCP_LEND_TO": "laptop"}
            self.say(name, "$ sim-mcp serve" + " (it has no Xcode)" * (name == "laptop"))
            daemons.append(DaemonProcess(mac, **variables))
            self.stack.callback(daemons[-1].end)
        return daemons[-1]

    async def insist(self, caller, tool, **arguments):
        """Make a call that is safe to repeat, until the Mac can be reached."""
        while (reply := await caller.call(tool, **arguments)).get("code") == "unreachable":
            await trio.sleep(0.3)
        if not reply["ok"]:
            self.faults.append(f"{tool} failed: {reply['error']}")
        return reply

    async def be_an_agent(self, laptop, name):
        reply = await self.insist(laptop, "lease_acquire", session_id=name, request_id=name)
        if reply.get("queued"):
            self.say(name, f"waits: {reply['reason']}")
        while "ticket_id" in reply:
            ticket_id = reply["ticket_id"]
            reply = await self.insist(laptop, "queue_status", ticket_id=ticket_id, wait_sec=10)
        if not reply["ok"]:
            return
        udid, lease = reply["udid"], {"lease_id": reply["lease_id"]}
        self.say(name, f"has {reply['name']} on {reply['host']}")
        if self.holders.setdefault(udid, name) != name:
            self.faults.append(f"{name} got the simulator that {self.holders[udid]} holds")
        app = str(self.macs["laptop"].sample_app)
        while (await self.insist(laptop, "app_install", app_path=app, **lease)).get("operation_id"):
            pass
        await self.open_links(laptop, name, lease)
        self.holders.pop(udid, None)
        while (await laptop.call("lease_release", **lease)).get("code") == "unreachable":
            await trio.sleep(0.3)
        self.say(name, "has released it")

    async def open_links(self, laptop, name, lease):
        """Each attempt has a link of its own, so the Macs' logs show which ones arrived."""
        done, was_refused = 0, False
        for number in count():
            url = f"sample://list?{name}-{number}"
            reply = await laptop.call("app_open_url", url=url, observe=False, **lease)
            self.outcomes[url] = "done" if reply["ok"] else reply.get("outcome")
            done += reply["ok"]
            if done == LINKS_EACH:
                return
            if not reply["ok"] and reply["code"] != "unreachable":
                self.faults.append(f"{name} lost its lease: {reply['error']}")
                return
            if not (reply["ok"] or was_refused):
                self.say(name, f"is told {reply['outcome']}: {reply['error'].split('. ')[0]}")
            was_refused = not reply["ok"]
            await trio.sleep(0.3)

    async def kill_the_hub(self):
        await eventually(lambda: len(self.outcomes) >= 3, TIME_LIMIT)
        self.say("mini", "kill -9 of the hub")
        self.hub.kill()
        await trio.sleep(OUTAGE_SECONDS)
        await self.start_hub()

    async def run_flows(self, laptop):
        (flows := self.folder / "flows").mkdir()
        for number in range(FLOWS):
            self.outcomes[url := f"sample://list?flow-{number}"] = "done"
            steps = f"- launchApp\n- assertVisible: Sign in\n- openLink: {url}\n"
            (flows / f"{number}.yaml").write_text(f"appId: {SAMPLE_BUNDLE_ID}\n---\n{steps}")
        app = str(self.macs["laptop"].sample_app)
        arguments = {"path": str(flows), "session_id": "ci", "app": app, "simulators": 2}
        while "operation_id" in (reply := await laptop.call("flow_run", **arguments)):
            pass
        if reply.get("passed") != FLOWS:
            self.faults.append(f"flow_run answered {dict(reply)}")
        self.say("laptop", f"flow_run: {reply.get('passed')} of {FLOWS} flows passed")

    async def judge(self, laptop):
        arrived = Counter()
        for name in ("mini", "studio"):
            links = [call.args[-1] for call in self.macs[name].calls("simctl", "openurl")]
            arrived.update(links)
            by_flows = sum("flow" in link for link in links)
            self.say(name, f"opened {len(links)} links, {by_flows} of them for flows")
        allowed = {"done": (1,), "refused": (0,), "unknown": (0, 1)}
        for url, outcome in self.outcomes.items():
            if arrived[url] not in allowed.get(outcome, ()):
                self.faults.append(f"{url} was {outcome}, and arrived {arrived[url]} times")
        try:
            await eventually(lambda: self.is_idle(laptop), 20)
        except trio.TooSlowError:
            self.faults.append("a lease or a ticket was left behind")

    async def has_lenders(self, laptop):
        machines = (await laptop.ok("pool_status"))["fleet"]["machines"]
        return sum(bool(machine.get("total")) for machine in machines) == 2

    async def is_idle(self, laptop):
        machines = (await laptop.ok("pool_status"))["fleet"]["machines"]
        return not any(machine["leases"] or machine["waiting"] for machine in machines)

    async def run(self):
        async with (await self.set_up()).agent() as laptop:
            await eventually(lambda: self.has_lenders(laptop))
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.kill_the_hub)
                for number in range(1, AGENTS + 1):
                    nursery.start_soon(self.be_an_agent, laptop, f"agent-{number}")
            await self.run_flows(laptop)
            await self.judge(laptop)


async def main():
    with tempfile.TemporaryDirectory(prefix="sim-mcp-fleet-") as folder, ExitStack() as stack:
        demo = Demo(Path(folder), stack)
        with trio.move_on_after(TIME_LIMIT) as limit:
            await demo.run()
    faults = demo.faults + [f"it did not finish in {TIME_LIMIT} s"] * limit.cancelled_caught
    told = ", ".join(f"{n} {outcome}" for outcome, n in Counter(demo.outcomes.values()).items())
    print("\n".join(f"FAULT: {each}" for each in faults) or f"Nothing lost or done twice: {told}.")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(trio.run(main))
