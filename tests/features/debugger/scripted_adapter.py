"""A debug adapter that debugs nothing, and behaves as `script.json` beside its launcher says.

`order` is that of the handshake. `on` maps a command to what happens in place of its answer:
"refuse", "hang" until the file `go` appears, "die" or "babble".
"""

import json
import sys
import time
from pathlib import Path

ORDERS = {
    "lldb 19": {"attach": ["attach", "initialized"], "configurationDone": ["done", "stopped"]},
    "lldb 21": {"attach": ["attach", "initialized", "stopped"], "configurationDone": ["done"]},
    "initialized at once": {
        "initialize": ["initialized"],
        "configurationDone": ["attach", "done", "stopped"],
    },
    "attach answered last": {
        "attach": ["initialized"],
        "configurationDone": ["done", "attach", "stopped"],
    },
}
BODIES = {
    "stackTrace": {"stackFrames": [{"id": 1, "name": "scripted"}]},
    "scopes": {"scopes": [{"name": "Locals", "variablesReference": 1}]},
    "evaluate": {"result": "1", "type": "Int"},
    "variables": {"variables": [{"name": f"v{n}", "value": "x" * 5000} for n in range(300)]},
}
SIGSTOP = {"reason": "exception", "description": "signal SIGSTOP", "threadId": 7}


def send(**message):
    body = json.dumps({"seq": 0, **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    sys.stdout.buffer.flush()


def answer(request, body=None, success=True):
    send(type="response", request_seq=request["seq"], success=success, body=body)


def placed(request):
    lines = [each.get("line") for each in request["arguments"].get("breakpoints", [])]
    return {"breakpoints": [{"id": line, "line": line, "verified": True} for line in lines]}


def requests():
    while header := sys.stdin.buffer.readline():
        sys.stdin.buffer.readline()
        yield json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))


def main(folder):
    script, asked = json.loads((folder / "script.json").read_text()), {}
    for request in requests():
        command = request["command"]
        asked["done" if command == "configurationDone" else command] = request
        with (folder / "requests").open("a") as log:
            print(command, file=log)
        match script["on"].get(command):
            case "refuse":
                answer(request, {"error": {"format": "Not allowed to attach to process."}}, False)
                send(type="event", event="initialized")
                continue
            case "hang":
                while not (folder / "go").exists():
                    time.sleep(0.02)
            case "die":
                sys.exit("PLEASE submit a bug report")
            case "babble":
                print("Traceback (most recent call last):\r\n\r\n", flush=True)
                continue
        if command not in ("attach", "configurationDone"):
            answer(request, BODIES.get(command) or placed(request))
        for step in ORDERS[script["order"]].get(command, []):
            if step in asked:
                answer(asked[step])
            else:
                send(type="event", event=step, body=SIGSTOP)
        if command == "pause":
            send(type="event", event="stopped", body=SIGSTOP)
        moves = command in ("continue", "next")
        for stop in script["stops"].pop(0) if moves and script["stops"] else []:
            send(type="event", event="stopped", body=stop)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
