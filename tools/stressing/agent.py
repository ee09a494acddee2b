"""One agent: it queues, works and leaves, with every bad habit that real ones have."""

import math
import time

import trio

from sim_mcp.virtual import SAMPLE_BUNDLE_ID, native
from tools.stressing.client import Unanswered
from tools.stressing.diary import Act, Hold, point_of, text_of, word_of

LONG_TTL, SHORT_TTL = 3600, 4
DROP_CHANCE = 0.08
# These start the real mitmdump and lldb-dap, which cost seconds.
MOCK_CHANCE, DEBUG_CHANCE = 0.06, 0.04

_LEASE_GONE = ("lease_ended", "unknown_lease")
_TICKET_GONE = ("ticket_ended", "unknown_ticket", *_LEASE_GONE)


class Agent:
    def __init__(self, name, client, diary, random, app, till):
        self._name = name
        self._client = client
        self._diary = diary
        self._random = random
        self._app, self._till = str(app), str(till)

    async def work_until(self, deadline):
        """It leaves no ticket behind, and no lease but those that soon expire."""
        self._deadline = deadline
        try:
            await trio.sleep(self._random.uniform(0, 2))
            while not self._is_late():
                if held := await self._acquire():
                    await self._use(*held)
                    for reply in await self._client.overheard():
                        held[0].hear(reply)
                await trio.sleep(self._random.uniform(0, 1))
        finally:
            self._client.hang_up()

    def _is_late(self):
        return trio.current_time() > self._deadline

    def _chance(self, share):
        return self._random.random() < share

    async def _call(self, tool, /, **arguments):
        """None if there was no answer, because either side hung up."""
        diary, dropping = self._diary, self._chance(DROP_CHANCE)
        with trio.move_on_after(10 ** self._random.uniform(-3, 0) if dropping else math.inf):
            try:
                reply = await self._client.call(tool, arguments)
            except Unanswered:
                diary.counts["calls cut by a kill"] += 1
                await trio.sleep(0.1)
                return None
            diary.counts["calls answered"] += 1
            if not reply["ok"]:
                diary.failures[reply["code"]] += 1
                if reply["code"] in ("internal", "protocol", "invalid_argument"):
                    diary.bugs.append(f"{tool} answered {reply}")
            return reply
        diary.counts["calls dropped by their client"] += 1
        return None

    async def _insist(self, tool, /, **arguments):
        """For calls that are safe to repeat."""
        while not (reply := await self._call(tool, **arguments)) or reply.get("code") == "busy":
            await trio.sleep(0.1)
        return reply

    async def _acquire(self):
        ttl = SHORT_TTL if self._chance(0.15) else LONG_TTL
        spec = {"session_id": self._name, "ttl_ms": ttl * 1000, "wait_sec": 1}
        spec["request_id"] = f"{self._random.getrandbits(64):x}"
        if fresh := self._chance(0.1):
            spec["fresh"] = True
        if self._chance(0.3):
            spec["device"] = "Pro"
        asked = time.time()
        reply = await self._insist("lease_acquire", **spec)
        ticket = {"ticket_id": reply.get("ticket_id")}
        while reply["ok"] and "lease_id" not in reply:
            if self._is_late() or self._chance(0.02):
                cancelled = await self._insist("queue_cancel", **ticket)
                if cancelled["ok"] or cancelled["code"] in _TICKET_GONE:
                    return None
            wait = min(max(self._deadline - trio.current_time(), 0.5), 10)
            reply = await self._insist("queue_status", wait_sec=wait, **ticket)
            # A grant that was made for a short lease may expire before it is heard of.
            if reply.get("code") in _TICKET_GONE and reply.get("reason") != "expired":
                self._diary.lost_tickets.append(f"{self._name} was told: {reply['error']}")
        if not reply["ok"]:
            return None
        hold = Hold(self._name, reply["udid"], time.time(), ttl, asked, fresh)
        self._diary.holds.append(hold)
        hold.hear(reply)
        return hold, reply["lease_id"]

    async def _use(self, hold, lease_id):
        async def call(tool, /, **arguments):
            sent = time.time()
            reply = await self._call(tool, lease_id=lease_id, **arguments)
            hold.hear(reply or {})
            if reply and reply["ok"]:
                hold.renewed = sent
                self._diary.successes[tool] += 1
            elif reply and reply["code"] in _LEASE_GONE and not hold.denied:
                hold.denied = time.time(), reply["error"]
            return reply

        # Whatever the former holder left would show in these.
        await call("ui_describe")
        await call(self._random.choice(["clipboard", "net_proxy_status"]))
        if self._chance(0.6):
            reply = await call("app_install", app_path=self._app)
            if reply and reply["ok"] and not reply.get("status"):
                hold.installed = time.time()
        if self._chance(MOCK_CHANCE):
            await self._mock(call)
        if self._chance(DEBUG_CHANCE):
            await self._debug(call)
        for _ in range(self._random.randint(1, 8)):
            if self._is_late() or hold.denied:
                break
            await (self._act(hold, call) if self._chance(0.75) else self._potter(call))
            await trio.sleep(self._random.uniform(0, 0.5))
        if self._chance(0.3):
            await (self._crash if self._chance(0.5) else self._leave_text)(call)
        if self._chance(0.4):
            # The hand-over has to stop this one.
            with trio.move_on_after(self._random.uniform(0.01, 0.2)):
                await self._act(hold, call)
        if hold.ttl == SHORT_TTL:
            self._diary.counts["leases abandoned"] += 1
            return
        while not await call("lease_heartbeat"):
            pass
        hold.given_up = time.time()
        while not (reply := await call("lease_release")) or reply.get("code") == "busy":
            pass
        if self._chance(0.2):
            await self._act(hold, call)

    async def _act(self, hold, call):
        mark = len(self._diary.acts)
        (x, y), word = point_of(mark), word_of(mark)
        swipe = {"start_x": x, "start_y": y, "end_x": x, "end_y": y + 40, "observe": False}
        late_tap = f"tap -x {x} -y {y} --pre-delay {self._random.uniform(0, 3):.1f}"
        tool, arguments = self._random.choice(
            [
                ("ui_tap", {"x": x, "y": y}),
                ("ui_tap", {"x": x, "y": y, "observe": False}),
                ("ui_swipe", swipe),
                ("ui_batch", {"steps": [late_tap], "observe": False}),
                ("app_launch", {"bundle_id": SAMPLE_BUNDLE_ID, "args": [word]}),
                ("app_open_url", {"url": f"sample://list?{word}"}),
            ]
        )
        self._diary.acts.append(act := Act(hold, tool))
        if reply := await call(tool, **arguments):
            act.outcome = "done" if reply["ok"] else reply.get("outcome", "unknown")

    async def _leave_text(self, call):
        await call("app_open_url", url="sample://login")
        await call("ui_type", id="email", text=text_of(self._name))
        await call("clipboard", text=text_of(self._name))

    async def _crash(self, call):
        await call("app_open_url", url="sample://controls")
        with trio.move_on_after(self._random.choice([math.inf, self._random.uniform(0, 1)])):
            await call("ui_tap", id="crash")

    async def _mock(self, call):
        text = text_of(self._name)
        await call(
            "net_proxy_start", rules=[{"match": {"url_regex": text}, "action": {"body": text}}]
        )
        await call("app_launch", bundle_id=SAMPLE_BUNDLE_ID)

    async def _debug(self, call):
        """It may leave the app paused."""
        await call("app_install", app_path=self._till)
        await call("app_launch", bundle_id=native.BUNDLE_ID)
        await call("debug_break", file=native.SOURCE.name, line=native.BREAKPOINT_LINE)
        await call("ui_tap", id="coffee")
        await call(self._random.choice(["debug_locals", "debug_detach"]))

    async def _potter(self, call):
        """Work that leaves helpers running, or changes for the hand-over to undo."""
        tool, arguments = self._random.choice(
            [
                ("lease_heartbeat", {}),
                ("sim_configure", {"appearance": "dark"}),
                ("sim_log_stream", {"timeout_sec": 1}),
                ("stream_start", {}),
                ("ui_screenshot", {}),
                ("video_start", {}),
            ]
        )
        await call(tool, **arguments)
