"""Run many seeds: `python -m tests.simulation FIRST LAST [--jobs N] [--fleet]`.

One alone tells its story.
"""

import gc
import multiprocessing
import signal
import time
import traceback
from functools import partial

import cyclopts

from tests.simulation import scenario as one_mac
from tests.simulation.fleet import scenario as several_macs

PROGRESS_SECONDS = 10


def fouls_of(simulate, seed):
    try:
        return seed, simulate(seed).fouls
    except Exception:  # noqa: BLE001 - one seed's crash must not end the run
        return seed, [traceback.format_exc()]


def prepare_worker(simulate):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    simulate(0)
    gc.freeze()
    gc.set_threshold(20_000)


def main(first: int, last: int, /, *, jobs: int = 1, fleet: bool = False) -> int:
    """Simulate the pool, or a fleet, under the seeds from FIRST to LAST, both included."""
    simulate = (several_macs if fleet else one_mac).simulate
    if first == last:
        for when, *what in simulate(first).history:
            print(f"{when:8.2f}", *what)
    seeds, finished, failed = range(first, last + 1), 0, 0
    began = reported = time.monotonic()

    def report():
        seconds = time.monotonic() - began
        print(
            f"{finished:,} of {len(seeds):,} seeds in {seconds:.0f} s, {failed} failed", flush=True
        )

    try:
        with multiprocessing.Pool(jobs, prepare_worker, [simulate]) as workers:
            for seed, fouls in workers.imap(partial(fouls_of, simulate), seeds, chunksize=20):
                finished += 1
                if fouls:
                    failed += 1
                    print(f"seed {seed}: {fouls[0]}", flush=True)
                if time.monotonic() - reported > PROGRESS_SECONDS:
                    reported = time.monotonic()
                    report()
    finally:
        report()
    return int(failed > 0)


if __name__ == "__main__":
    cyclopts.run(main)
