"""The run: a storm with kills, then two waves of the same work without, each followed by a rest.

A kill resets whatever the daemon has leaked, so leaks are measured across the second wave, in one
process that the first has warmed up.
"""

import json
import re
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from random import Random

import psutil
import trio

from sim_mcp.core.model.scheduler import LONGEST_RETRY
from sim_mcp.virtual import DeviceSpec, crash_reports, native
from sim_mcp.virtual.errors import NoSuchDevice
from tools.stressing.agent import Agent
from tools.stressing.client import Client
from tools.stressing.diary import Diary
from tools.stressing.judge import Crash, Evidence
from tools.stressing.subject import TOKEN, Subject

WAVE_SHARE, SHORTEST_WAVE = 0.15, 15
SETTLE_SECONDS = 90
ORPHAN_SECONDS = 5
EXEC_TIMEOUT_SECONDS = 10
WARM_UP_MB, MB_PER_AGENT = 15, 0.1
"""What first use may add for good: lazy imports, and the allocator's room for the open calls."""

_TROUBLED = [
    *[("axe", verb) for verb in ("describe-ui", "tap", "swipe", "screenshot")],
    *[("idb", call) for call in ("tree", "hid", "screenshot")],
    ("idb_companion", "--udid"),
    *[("simctl", verb) for verb in ("list", "boot", "bootstatus", "shutdown", "create", "delete")],
    *[("simctl", verb) for verb in ("install", "launch", "openurl", "terminate", "spawn", "io")],
    ("simctl", "ui"),
    ("simslim",),
    ("serve-sim",),
]


class Run:
    def __init__(self, mac, plan):
        self._mac, self._plan = mac, plan
        self._random = Random(plan.seed)
        self._diary = Diary()
        self._leftovers = []
        self._max_created = max(plan.simulators // 5, 1)
        for n in range(plan.simulators - self._max_created):
            mac.add(DeviceSpec("iPhone 17" if n % 2 else "iPhone 17 Pro"))
        self._personal = set(mac.udids)
        self._till = native.build(mac.folder.with_name("till"))
        self._daemon = Subject(
            mac,
            SIM_MCP_MAX_SIMS=plan.simulators,
            SIM_MCP_MAX_CREATED=self._max_created,
            SIM_MCP_SWEEP_MS=3000,
            SIM_MCP_EXEC_TIMEOUT_MS=EXEC_TIMEOUT_SECONDS * 1000,
            SIM_MCP_BOOT_TIMEOUT_MS=2 * EXEC_TIMEOUT_SECONDS * 1000,
        )

    async def gather_evidence(self):
        daemon, plan = self._daemon, self._plan
        try:
            await daemon.start()
            idle = await self._least_usage()
            _say(f"at start: {idle}")
            # The pool's one alarm stays set for a deadline that no longer matters.
            idle.tasks["root/pool: timer"] += 1
            await self._wave(plan.seconds, plan.kills)
            rests = []
            for number in (1, 2):
                await self._wave(max(plan.seconds * WAVE_SHARE, SHORTEST_WAVE), kills=0)
                rests.append(await self._rest(idle))
                _say(f"at rest after wave {number}: {rests[-1]}")
            before, after = rests
        finally:
            daemon.stop()
        await self._expect_gone("the daemon's stop", orphans=False)
        warm = min(before.megabytes, idle.megabytes + WARM_UP_MB + MB_PER_AGENT * plan.agents)
        logs = [daemon.output, *daemon.home.folder.glob("daemon.log*")]
        log = "".join(path.read_text() for path in logs)
        return Evidence(
            self._diary,
            self._mac.calls(),
            self._mac.inputs(),
            self._personal,
            set(self._mac.udids),
            self._max_created,
            self._leftovers,
            re.findall(r"^(.*)\n[ +]*(?:Exception Group )?Traceback \(", log, re.MULTILINE),
            (replace(idle, megabytes=warm), after),
            [_read_crash(path) for path in crash_reports.folder(self._mac.host).glob("*.ips")],
        )

    def _build_of(self, agent):
        """The sample app, as if from this agent's own worktree."""
        sample = self._mac.sample_app
        bundle = self._mac.folder.with_name("builds") / agent / sample.name
        shutil.copytree(sample, bundle, dirs_exist_ok=True)
        (bundle / "Sample.debug.dylib").write_text(agent)
        return bundle

    async def _wave(self, seconds, kills):
        deadline = trio.current_time() + seconds
        async with trio.open_nursery() as background:
            background.start_soon(self._trouble_helpers, deadline)
            background.start_soon(self._imitate_created)
            background.start_soon(self._squeeze_memory)
            with trio.move_on_at(deadline + SETTLE_SECONDS + 2 * kills) as limit:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._kill, kills, deadline)
                    for n in range(self._plan.agents):
                        client = Client(self._daemon.port, TOKEN)
                        name, random = f"agent-{n}", Random(self._random.random())
                        apps = self._build_of(name), self._till
                        agent = Agent(name, client, self._diary, random, *apps)
                        nursery.start_soon(agent.work_until, deadline)
            if limit.cancelled_caught:
                self._diary.bugs.append("agents were still waiting for answers long after the end")
            background.cancel_scope.cancel()

    async def _kill(self, kills, deadline):
        async with trio.open_nursery() as nursery:
            for left in range(kills, 0, -1):
                share = max(deadline - trio.current_time(), 0) / left
                await trio.sleep(share * self._random.uniform(0.1, 1.9 if left > 1 else 1))
                self._daemon.kill_9()
                self._diary.counts["kills"] += 1
                await self._daemon.start()
                _say(f"kill {kills - left + 1}: {len(self._diary.holds)} grants so far")
                nursery.start_soon(self._expect_gone, "a kill")

    async def _expect_gone(self, event, orphans=True):
        if suspects := self._daemon.programs(orphans=orphans):
            await trio.sleep(ORPHAN_SECONDS)
            for pid, command in suspects.items() & self._daemon.programs(orphans=orphans).items():
                if not self._is_axes_own(pid):
                    self._leftovers.append(f"{command} ({pid}) outlived {event}")

    def _is_axes_own(self, pid):
        """`axe touch` leaves a broker of its own behind, which ends after a minute's idleness."""
        return any(
            broker.udid == touch.udid and 0 < broker.started - touch.started < 3
            for broker in self._mac.calls("axe", "hid-broker")
            if broker.pid == pid
            for touch in self._mac.calls("axe", "touch")
        )

    async def _trouble_helpers(self, deadline):
        random = self._random

        async def inject(words, trouble):
            # Some hangs end by themselves, and some outlast the daemon's patience.
            with self._mac.inject(*words, times=1, **trouble), trio.move_on_at(deadline):
                await trio.sleep(random.uniform(1, 2.5 * EXEC_TIMEOUT_SECONDS))

        async with trio.open_nursery() as nursery:
            while trio.current_time() < deadline:
                self._daemon.require_alive()
                troubles = [{"hang": True}, {"crash": True}, {"fail": (1, "No.")}, {"delay": 2}]
                nursery.start_soon(inject, random.choice(_TROUBLED), random.choice(troubles))
                self._diary.counts["faults injected"] += 1
                if random.random() < 0.3:
                    self._diary.counts["helpers killed"] += self._daemon.kill_a_helper(random)
                await trio.sleep(random.expovariate(1))

    async def _squeeze_memory(self):
        """Now and then the person's builds leave room for about half of the simulators."""
        roomy = 8 * self._plan.simulators
        try:
            while True:
                self._mac.host.configure(memory_gb=roomy, others_gb=0, pressure=None)
                await trio.sleep(self._random.uniform(5, 30))
                self._mac.host.configure(others_gb=roomy * 3 / 4, pressure=2)
                self._diary.counts["shortages of memory"] += 1
                await trio.sleep(self._random.uniform(5, 30))
        finally:
            self._mac.host.configure(others_gb=0, pressure=None)

    async def _imitate_created(self):
        """The person makes a simulator with the very name of one that is due for deletion."""
        holds, host = self._diary.holds, self._mac.host
        while True:
            await trio.sleep(0.5)
            for hold in (hold for hold in holds[-20:] if hold.fresh):
                with suppress(NoSuchDevice):
                    model = host.device(hold.udid)
                    self._personal.add(
                        host.add_device(model.name, model.kind, model.data["runtime"])
                    )
                    return

    async def _rest(self, idle):
        """The daemon's usage once every lease is over and the person has shut every device down."""
        client = Client(self._daemon.port, TOKEN)
        with trio.move_on_after(SETTLE_SECONDS) as limit:
            while (leases := await client.call("lease_list", {}))["leases"]:
                await trio.sleep(0.5)
        client.hang_up()
        if limit.cancelled_caught:
            self._diary.bugs.append(f"leases outlived their agents: {leases}")
        # A deletion that was made to fail is tried again, after a pause that grows each time.
        with trio.move_on_after(LONGEST_RETRY + SETTLE_SECONDS):
            while {hold.udid for hold in self._diary.holds if hold.fresh} & set(self._mac.udids):
                await trio.sleep(0.5)
        await trio.sleep(2)
        await self._expect_gone("its lease", orphans=False)
        self._leftovers += self._frozen_apps()
        deadline = trio.current_time() + SETTLE_SECONDS
        while True:
            for udid in self._mac.udids:
                with suppress(NoSuchDevice):
                    self._mac.shutdown(udid)
            usage = await self._least_usage()
            if usage.tasks <= idle.tasks or trio.current_time() > deadline:
                return usage

    def _frozen_apps(self):
        for udid in self._mac.udids:
            with suppress(NoSuchDevice, psutil.NoSuchProcess):
                for app, pid in self._mac.running_apps(udid).items():
                    if "stop" in psutil.Process(pid).status():
                        yield f"{app} stays frozen on {udid}"

    async def _least_usage(self):
        """Of several looks, since one may fall in a sweep."""
        looks = []
        for _ in range(5):
            await trio.sleep(0.4)
            looks.append(await self._daemon.usage())
        return min(looks, key=lambda usage: (usage.tasks.total(), usage.descriptors))


def _read_crash(path):
    body = json.loads(path.read_text().partition("\n")[2])
    return Crash(path.stat().st_ctime, body["coalitionName"].rpartition(".")[2], body["pid"])


def _say(text):
    print(time.strftime("%H:%M:%S"), text, flush=True)
