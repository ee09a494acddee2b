import statistics
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sim_mcp.virtual import VirtualMac
from tests.support.process import DaemonProcess


@dataclass
class Figure:
    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self):
        low = self.at_least is None or self.value >= self.at_least
        return low and (self.at_most is None or self.value <= self.at_most)

    def __str__(self):
        bounds = {"at most": self.at_most, "at least": self.at_least}
        target = ", ".join(f"{word} {n:,g}" for word, n in bounds.items() if n is not None)
        verdict = f"{'met' if self.met else 'MISSED'}: {target}" if target else ""
        value = f"{self.value:,}" if isinstance(self.value, int) else f"{self.value:,.2f}"
        return f"{self.name:66} {value:>10} {self.unit:6} {verdict}".rstrip()


@contextmanager
def scratch_mac(devices=None, **options):
    with (
        tempfile.TemporaryDirectory(prefix="sim-mcp-bench-") as folder,
        VirtualMac.create(Path(folder, "mac"), devices, **options) as mac,
    ):
        # Room for the fifty simulators of the largest benchmark.
        mac.host.configure(memory_gb=512)
        yield mac


@asynccontextmanager
async def daemon_on(mac, **variables):
    daemon = DaemonProcess(mac, **variables)
    try:
        await daemon.ready()
        yield daemon
    finally:
        daemon.end()


async def timed(call):
    """Milliseconds."""
    began = time.perf_counter()
    await call()
    return (time.perf_counter() - began) * 1000


async def medians(*calls, rounds):
    """Each call's median in milliseconds. They take turns, so that noise falls on all alike."""
    samples = [[await timed(call) for call in calls] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]
