"""What a saved flow costs beside single calls, and what more simulators gain, as modelled."""

from functools import partial

from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.features.flows.running import launch, write
from tools.benchmarks._common import Figure, daemon_on, medians, scratch_mac, timed
from tools.benchmarks._flow_loading import measure_loading

FLOWS, SIMULATORS = 24, 4
ROUND = [
    *(("tap", "Show list"), ("tap", "Row 3"), ("see", "This is row 3"), ("tap", "Back")),
    *(("tap", "Back"), ("tap", "Controls"), ("tap", "Back"), ("see", "Welcome")),
]
STEPS = [*ROUND, *ROUND, *ROUND[:3]]
"""With the launch, these are twenty."""


def _write(path):
    commands = {"tap": "tapOn", "see": "assertVisible"}
    lines = [launch("welcome"), *(f"- {commands[verb]}: {label}" for verb, label in STEPS)]
    return write(path, "\n".join(lines))


async def measure():
    with scratch_mac([DeviceSpec("iPhone 17 Pro") for _ in range(SIMULATORS)]) as mac:
        async with daemon_on(mac) as daemon, daemon.agent() as agent:
            # Every simulator has booted and has the app, as in a pool that is in use.
            holders = [await agent.acquire() for _ in range(SIMULATORS)]
            for holder in holders:
                mac.install(holder.udid)
            mac.model_latency()
            figures = await _against_single_calls(mac, holders[0])
            for holder in holders:
                await holder.ok("lease_release")
            return [*figures, *await _spread(mac, agent), measure_loading()]


async def _against_single_calls(mac, holder):
    async def singly():
        await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=["-screen", "welcome"])
        for verb, label in STEPS:
            await holder.ok("ui_tap" if verb == "tap" else "ui_wait", label=label)

    path = _write(mac.folder / "one" / "flow.yaml")
    as_a_flow = partial(holder.ok, "flow_run", path=path, wait_sec=600)
    await as_a_flow()
    single, flow = await medians(singly, as_a_flow, rounds=3)
    return [
        Figure("twenty steps as single calls, modelled", single / 1000, "s"),
        Figure("the same as a flow", flow / 1000, "s"),
        Figure("the flow / single calls", flow / single, "x", at_most=1.1),
    ]


async def _spread(mac, agent):
    for number in range(FLOWS):
        _write(mac.folder / "many" / f"{number}.yaml")

    async def run(simulators):
        arguments = {"path": str(mac.folder / "many"), "session_id": "tester", "wait_sec": 3600}
        assert (await agent.ok("flow_run", simulators=simulators, **arguments))["passed"] == FLOWS

    one, many = [await timed(partial(run, count)) / 1000 for count in (1, SIMULATORS)]
    return [
        Figure(f"{FLOWS} such flows on one simulator, modelled", one, "s"),
        Figure(f"the same on {SIMULATORS}", many, "s"),
        Figure(f"one / {SIMULATORS}", one / many, "x", at_least=3.4),
    ]
