"""A debug adapter that answers as Swift's lldb-dap once did, or that records how it answers.

`recorded_adapter.py FILE` replays, and with the real adapter's path after it, records. Each line of
the file has a request, and the messages that came before the next one. A request that the
recording lacks is an error.
"""

import json
import subprocess
import sys
import threading
from pathlib import Path

HERE = json.dumps(str(Path(__file__).parent))[1:-1]
OF_THE_MACHINE = ("program", "cwd", "env")
NEVER_READ = ("support", "instruction", "declaration", "evaluateName", "column", "presentation")
# The pid in `process` must never be replayed: the session would kill whatever has it now.
EVENTS_KEPT = ("initialized", "stopped", "breakpoint", "exited", "terminated")


def messages(stream):
    # Swift 6.0's adapter crashes as it exits, and prints a backtrace here.
    while (header := stream.readline()).startswith(b"Content-Length"):
        yield json.loads(stream.read(int(header.split(b":")[1]) + 2))


def send(stream, message):
    body = json.dumps(message).encode()
    stream.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    stream.flush()


def gist(request):
    arguments = {k: v for k, v in request["arguments"].items() if k not in OF_THE_MACHINE}
    return [request["seq"], request["command"], arguments]


def trimmed(value):
    if isinstance(value, dict):
        return {k: trimmed(v) for k, v in value.items() if not k.startswith(NEVER_READ)}
    return list(map(trimmed, value)) if isinstance(value, list) else value


def record(path, program):
    def relay():
        for message in messages(real.stdout):
            if message["type"] == "response" or message["event"] in EVENTS_KEPT:
                exchanges[-1]["then"].append(trimmed(message))
            send(sys.stdout.buffer, message)

    real, exchanges = subprocess.Popen([program], stdin=-1, stdout=-1), []
    threading.Thread(target=relay, daemon=True).start()
    for request in messages(sys.stdin.buffer):
        if exchanges and exchanges[-1]["request"][1] == "disconnect":
            break
        exchanges.append({"request": gist(request), "then": []})
        send(real.stdin, request)
    lines = (json.dumps(each, separators=(",", ":")).replace(HERE, "$HERE") for each in exchanges)
    path.write_text("".join(f"{line}\n" for line in lines))


def replay(path):
    exchanges = map(json.loads, path.read_text().replace("$HERE", HERE).splitlines())
    for request, exchange in zip(messages(sys.stdin.buffer), exchanges, strict=False):
        if gist(request) != exchange["request"]:
            sys.exit(f"{gist(request)} is not in the recording. Run tools/swift --record")
        for message in exchange["then"]:
            send(sys.stdout.buffer, message)


if __name__ == "__main__":
    (record if sys.argv[2:] else replay)(Path(sys.argv[1]), *sys.argv[2:])
