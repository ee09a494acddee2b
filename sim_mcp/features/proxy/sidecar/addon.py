"""The addon that every lease's mitmdump runs, in mitmproxy's own Python.

It takes commands on stdin and writes events to stdout, one JSON object a line. The first command
is read before the proxy listens, so no request ever meets it without its rules. When stdin closes
the process ends, so it cannot outlive the daemon.
"""

# mypy: disable-error-code="import-not-found"
import asyncio
import codecs
import hashlib
import json
import mimetypes
import os
import re
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import certifi
from mitmproxy import ctx, http, tls
from mitmproxy.net import encoding

Json = dict[str, Any]

ANNOUNCEMENT = "/sim-mcp/attached/"
BODY_BYTES = 256 * 2**10
REGEX_CPU_SECONDS = 0.5
NO_BODY = (204, 304)


class Refusal(Exception):
    def __init__(self, problem: str, index: int | None = None) -> None:
        super().__init__(problem)
        self.index = index


def emit(kind: str, **fields: Any) -> None:
    # The newline in front ends whatever mitmdump itself was printing.
    line = "\n" + json.dumps({"type": kind, **fields}, ensure_ascii=False) + "\n"
    unsent = memoryview(line.encode(errors="replace"))
    while unsent:
        unsent = unsent[os.write(1, unsent) :]


@contextmanager
def regex_time_limit() -> Iterator[None]:
    # Only a signal can stop a search. The timer counts CPU time, so load cannot set it off.

    def expire(*_: object) -> None:
        raise Refusal("backtracks too much: remove nested repeats such as (a+)+")

    signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, REGEX_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def compiled(pattern: str, index: int | None = None) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise Refusal(f"not a Python regular expression ({error})", index) from None


class BodySampler:
    """A filter that lets a body stream past, and keeps its start."""

    def __init__(self) -> None:
        self.start = b""
        self.size = 0

    def __call__(self, chunk: bytes) -> bytes:
        self.start += chunk[: BODY_BYTES - len(self.start)]
        self.size += len(chunk)
        return chunk


def payload(message: http.Message) -> Json:
    sampler = message.stream
    if not isinstance(sampler, BodySampler):
        sampler = BodySampler()
        sampler(message.raw_content or b"")
    text, body = None, sampler.start
    with suppress(ValueError, TypeError):
        body = encoding.decode(body, message.headers.get("content-encoding", "identity"))
        # An incremental decoder does not mind a character that was cut in two.
        text = codecs.getincrementaldecoder("utf-8")().decode(body[:BODY_BYTES])
    cut = max(sampler.size, len(body)) > BODY_BYTES
    headers = list(message.headers.items(multi=True))
    return {"headers": headers, "size": sampler.size, "text": text, "cut": cut}


def set_body(message: http.Message, body: Any) -> None:
    text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    if "content-type" not in message.headers:
        is_json = not isinstance(body, str) or text.lstrip().startswith(("{", "["))
        kind = "application/json" if is_json else "text/plain; charset=utf-8"
        message.headers["content-type"] = kind
    message.headers.pop("content-encoding", None)
    message.content = text.encode()


def set_headers(message: http.Message, change: Json) -> None:
    for name, value in change.get("headers", {}).items():
        message.headers[name] = str(value)


def rewrite_request(request: http.Request, action: Json) -> None:
    change = action.get("request", {})
    if url := action.get("map_remote") or change.get("url"):
        request.url = url
    if "method" in change:
        request.method = change["method"].upper()
    if "body" in change:
        set_body(request, change["body"])
    set_headers(request, change)


async def local_response(action: Json) -> http.Response | None:
    """A rule that has the whole answer spares the origin, unless it says what to send there."""
    if path := action.get("map_local"):
        kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
        content = await asyncio.to_thread(Path(path).read_bytes)
        return http.Response.make(200, content, {"content-type": kind})
    if "body" in action and not action.keys() & {"request", "map_remote"}:
        return http.Response.make(200)
    return None


def rewrite_head(response: http.Response, action: Json) -> None:
    if status := action.get("status"):
        response.status_code, response.reason = status, http.status_codes.RESPONSES.get(status, "")
    set_headers(response, action)


def trust_origins(certificates: str | None) -> None:
    bundle = None
    if certificates:
        # mitmproxy caches a bundle by its path, and takes it in place of the public authorities.
        name = f"origins-{hashlib.sha256(certificates.encode()).hexdigest()[:16]}.pem"
        bundle = Path(ctx.options.confdir, name)
        bundle.write_text(f"{certifi.contents()}\n{certificates}", "utf-8")
    ctx.options.update(ssl_verify_upstream_trusted_ca=bundle and str(bundle))


class LeaseProxy:
    def __init__(self) -> None:
        self.commands = open(0, "rb", closefd=False)  # noqa: SIM115 - read until the process ends
        self.setup: Json = {}
        self.rules: list[tuple[re.Pattern[str], str, Json]] = []
        self.tunnelled: set[str] = set()
        self.port = 0

    # Commands

    def load(self, _: object) -> None:
        self.configure_proxy(json.loads(self.commands.readline()))

    def running(self) -> None:
        trust_origins(self.setup["origin_ca"])
        self.port = ctx.master.addons.get("proxyserver").listen_addrs()[0][1]
        loop = asyncio.get_running_loop()
        threading.Thread(target=self.read_commands, args=[loop], daemon=True).start()
        emit("ready", port=self.port)

    def read_commands(self, loop: asyncio.AbstractEventLoop) -> None:
        for line in self.commands:
            loop.call_soon_threadsafe(self.obey, line)
        os._exit(0)

    def obey(self, line: bytes) -> None:
        command, found = json.loads(line), []
        try:
            if "setup" in command:
                self.configure_proxy(command["setup"])
            if "pattern" in command:
                search = compiled(command["pattern"]).search
                with regex_time_limit():
                    found = [index for index, url in enumerate(command["urls"]) if search(url)]
        except Refusal as refusal:
            emit("answer", id=command["id"], problem=str(refusal), index=refusal.index)
        else:
            emit("answer", id=command["id"], found=found)

    def configure_proxy(self, setup: Json) -> None:
        rules = []
        for index, rule in enumerate(setup["rules"]):
            match = rule.get("match", {})
            pattern = compiled(match.get("url_regex", ""), index)
            rules.append((pattern, match.get("method", "").upper(), rule["action"]))
        if self.port and setup["origin_ca"] != self.setup["origin_ca"]:
            trust_origins(setup["origin_ca"])
        self.setup, self.rules = setup, rules
        if setup["intercepting"] and self.tunnelled:
            self.close_tunnels()

    def close_tunnels(self) -> None:
        # An app would go on using them, out of the rules' sight.
        for handler in list(ctx.master.addons.get("proxyserver").connections.values()):
            if handler.client.id in self.tunnelled and handler.client in handler.transports:
                handler.close_connection(handler.client)

    # Connections

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        if not self.setup["intercepting"]:
            data.ignore_connection = True
            self.tunnelled.add(data.context.client.id)

    def client_disconnected(self, client: Any) -> None:
        self.tunnelled.discard(client.id)

    def tls_failed_client(self, data: tls.TlsData) -> None:
        if self.setup["intercepting"] and data.context.server.address:
            host, port = data.context.server.address
            url = f"https://{data.conn.sni or host}:{port}"
            error = "the app refused the proxy's certificate"
            flow = self.beginning(data.conn.id, "CONNECT", url) | {"request": {}, "ms": 0}
            emit("flow", flow=flow | {"tls_refused": True, "error": error})

    # Requests

    def beginning(self, key: str, method: str, url: str) -> Json:
        when = {"generation": self.setup["generation"], "ts": round(time.time() * 1000)}
        return {"key": key, "method": method, "url": url, **when}

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        # The rule is picked here, once, so a request ends under the rule that it began with.
        request = flow.request
        if request.port == self.port and request.path.startswith(ANNOUNCEMENT):
            flow.response = http.Response.make(204)
            if (pid := request.path.removeprefix(ANNOUNCEMENT)).isdecimal():
                emit("attached", pid=int(pid))
            return
        if self.setup["intercepting"]:
            record = self.beginning(flow.id, request.method, request.pretty_url)
            record |= {"version": request.http_version, "request": payload(request)}
            flow.metadata["record"] = record
            self.pick_rule(flow, record)
            emit("flow", flow=record)
        if not flow.response and "action" not in flow.metadata:
            request.stream = BodySampler()

    def pick_rule(self, flow: http.HTTPFlow, record: Json) -> None:
        index = 0
        try:
            with regex_time_limit():
                for index, (pattern, method, action) in enumerate(self.rules):
                    if method in ("", record["method"]) and pattern.search(record["url"]):
                        record["rule"], flow.metadata["action"] = index, action
                        return
        except Refusal as refusal:
            # Passing it on could send the origin what a later rule was meant to catch.
            self.fail(flow, f"rules[{index}].match.url_regex {refusal}")

    def fail(self, flow: http.HTTPFlow, error: str) -> None:
        flow.metadata.pop("action", None)
        flow.metadata["record"]["error"] = error
        flow.response = http.Response.make(502, f"sim-mcp: {error}", {"content-type": "text/plain"})

    async def request(self, flow: http.HTTPFlow) -> None:
        if not (action := flow.metadata.get("action")):
            return
        await asyncio.sleep(action.get("delay_ms", 0) / 1000)
        try:
            rewrite_request(flow.request, action)
            flow.response = await local_response(action)
        except (OSError, ValueError) as error:
            self.fail(flow, f"rules[{flow.metadata['record']['rule']}] failed: {error}")

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        action, response = flow.metadata.get("action", {}), flow.response
        is_local = response.raw_content is not None
        if not (is_local or "body" in action or action.get("status") in NO_BODY):
            rewrite_head(response, action)
            response.stream = BodySampler()

    def response(self, flow: http.HTTPFlow) -> None:
        action, response = flow.metadata.get("action"), flow.response
        if action and not response.stream:
            if "body" in action:
                set_body(response, action["body"])
            rewrite_head(response, action)
            if response.status_code in NO_BODY:
                response.headers.pop("content-encoding", None)
                response.content = b""
            if flow.metadata["record"]["method"] == "HEAD":
                response.raw_content = b""
        self.finish(flow)

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        # mitmproxy would keep every message for as long as the socket is open.
        del flow.websocket.messages[:-1]

    def error(self, flow: http.HTTPFlow) -> None:
        if record := flow.metadata.get("record"):
            record["error"] = flow.error.msg[:300]
            if "certificate verify failed" in flow.error.msg.lower():
                record["error"] += ". For a private authority, pass origin_ca to net_proxy_start"
            if flow.client_conn.connected and "by client" not in flow.error.msg:
                record["status"] = 502  # mitmproxy's own answer, which no hook sees.
        self.finish(flow)

    def finish(self, flow: http.HTTPFlow) -> None:
        if not (record := flow.metadata.pop("record", None)):
            return
        record |= {"request": payload(flow.request), "ms": round(time.time() * 1000) - record["ts"]}
        if flow.request.pretty_url != record["url"]:
            record["sent_to"] = flow.request.pretty_url
        if flow.response:
            record |= {"status": flow.response.status_code, "response": payload(flow.response)}
        emit("flow", flow=record)


addons = [LeaseProxy()]
