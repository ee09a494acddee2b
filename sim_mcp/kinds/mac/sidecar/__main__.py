"""The agent's main loop: a line of JSON for each request and answer, until stdin closes.

In: {"id", "op", "args"} or {"cancel": id}. Out: {"id", "result"} or {"id", "error"}. The first
line out has the id 0, and says that the agent is ready.
"""

import json
import signal
import sys
import threading
import traceback
from typing import Any

import AppKit
import ApplicationServices
import CoreFoundation
import objc
import Quartz

from sim_mcp.kinds.mac.sidecar import ax, calls, frameworks, loan_records, operations, pasteboard
from sim_mcp.kinds.mac.sidecar.calls import Call, Refusal


class Server:
    def __init__(self) -> None:
        self._calls: dict[int, Call] = {}
        self._writing = threading.Lock()
        self._closing = threading.Event()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._closing.set())
        frameworks.load_names_in_turn(AppKit, ApplicationServices, CoreFoundation, Quartz)
        ax.limit_waiting()
        with objc.autorelease_pool():
            pasteboard.resume()
        self._write({"id": 0})
        threading.Thread(target=self._read, daemon=True).start()
        calls.serve_main_thread(until=self._closing.is_set)
        for call in list(self._calls.values()):
            call.cancel()
        calls.serve_main_thread(until=lambda: not self._calls)
        self._begin({"id": 0, "op": "give_back_all_but", "args": {"pids": []}})
        calls.serve_main_thread(until=lambda: not self._calls)

    def _read(self) -> None:
        # Not `sys.stdin`, whose lock this thread would still hold when the interpreter ends.
        with open(0, "rb", closefd=False) as requests:
            for line in requests:
                if self._closing.is_set() or not line.endswith(b"\n"):
                    break
                request = json.loads(line)
                if "cancel" not in request:
                    self._begin(request)
                elif call := self._calls.get(request["cancel"]):
                    call.cancel()
        self._closing.set()
        calls.wake_main_thread()

    def _begin(self, request: dict[str, Any]) -> None:
        call = self._calls[request["id"]] = Call()
        threading.Thread(target=self._answer, args=(request, call), daemon=True).start()

    def _answer(self, request: dict[str, Any], call: Call) -> None:
        answer = {"id": request["id"]}
        calls.current.set(call)
        try:
            with objc.autorelease_pool():
                answer["result"] = operations.perform(request["op"], request["args"])
        except Refusal as refusal:
            answer["error"] = {"code": refusal.code, "message": str(refusal), "sent": call.sent}
        except Exception:  # noqa: BLE001  One app's odd answer must not end every lease's agent.
            answer["error"] = {"code": "internal", "message": traceback.format_exc(), "sent": True}
        try:
            self._write(answer)
        finally:
            del self._calls[request["id"]]
            if self._closing.is_set():
                calls.wake_main_thread()

    def _write(self, answer: dict[str, Any]) -> None:
        # An app's text may hold half a surrogate pair.
        line = json.dumps(answer, ensure_ascii=False).encode(errors="replace")
        with self._writing:
            sys.stdout.buffer.write(line + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    loan_records.owner = sys.argv[1]
    Server().run()
