"""The process in which one flow's JavaScript runs. QuickJS gives it no files and no network.

Each line in is a script to evaluate, and each line out its result, or else an HTTP request that
the next line in answers. All are JSON.

The limit on time is a timer whose signal kills this process. QuickJS's own limit is not looked at
during some long operations, and forbids the call out that `http` needs.
"""

import json
import signal
import sys
from pathlib import Path

import quickjs  # type: ignore[import-untyped]

from sim_mcp.features.flows.model.samples import WORDS


def _say(line: str) -> None:
    sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.buffer.flush()


def _ask(request: str) -> str:
    _say(request)
    return sys.stdin.readline()


def main(seconds: float, memory: int) -> None:
    # An ignored or blocked signal is inherited.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    context = quickjs.Context()
    context.add_callable("ask", _ask)
    context.set("words", json.dumps(WORDS))
    evaluate = context.eval(Path(__file__).with_suffix(".js").read_text("utf-8"))
    context.set_memory_limit(memory)
    while line := sys.stdin.readline():
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            result = evaluate(line)
            while context.execute_pending_job():
                pass
        except quickjs.JSException as error:
            result = json.dumps({"type": "Thrown", "message": str(error).partition("\n")[0]})
        _say(result)


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
