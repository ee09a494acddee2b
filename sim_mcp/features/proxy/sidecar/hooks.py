"""The hooks that mitmproxy calls, and the daemon's commands.

Commands come on stdin and events go to stdout, one JSON object a line. The first command is read
before the proxy listens, so no request ever meets it without its rules. When stdin closes the
process ends, so it cannot outlive the daemon.
"""

# mypy: disable-error-code="import-not-found"
import asyncio
import hashlib
import json
import os
import threading
from pathlib import Path
from typing import Any

import certifi
from mitmproxy import ctx, http, tls

from sim_mcp.features.proxy.model.matching import BadPattern, Json
from sim_mcp.features.proxy.sidecar import choosing, rewriting, streaming
from sim_mcp.features.proxy.sidecar.exchange import Exchange, emit, now_ms
from sim_mcp.features.proxy.sidecar.samples import Sample

ANNOUNCEMENT = "/sim-mcp/attached/"
# mitmproxy has only words for why a handshake failed.
_HUNG_UP = ("disconnected during the handshake", "connection closed early")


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
        self.rules = choosing.Rules({})
        self.open: dict[str, Exchange] = {}
        self.tunnelled: set[str] = set()
        self.port = 0

    # Commands

    def load(self, _: object) -> None:
        first = json.loads(self.commands.readline())
        self.rules = choosing.Rules(first["uses"])
        self.configure_proxy(first["setup"])
        streaming.install()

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
            elif "pattern" in command:
                found = choosing.search(command["pattern"], command["urls"])
            else:
                for exchange in self.open.values():
                    exchange.report()
        except BadPattern as bad:
            emit("answer", id=command["id"], problem=str(bad), index=bad.index, field=bad.field)
        else:
            emit("answer", id=command["id"], found=found)

    def configure_proxy(self, setup: Json) -> None:
        self.rules.replace(setup["rules"])
        if self.port and setup["origin_ca"] != self.setup["origin_ca"]:
            trust_origins(setup["origin_ca"])
        self.setup = setup
        # An app would go on using its tunnels, out of the rules' sight.
        for client in self.tunnelled if setup["intercepting"] else ():
            streaming.hang_up(client)

    # Connections

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        if not self.setup["intercepting"]:
            data.ignore_connection = True
            self.tunnelled.add(data.context.client.id)

    def tls_established_client(self, data: tls.TlsData) -> None:
        emit("handshake", host=_host_of(data), completed=True)

    def tls_failed_client(self, data: tls.TlsData) -> None:
        if not self.setup["intercepting"]:
            return
        if any(words in data.conn.error for words in _HUNG_UP):
            emit("handshake", host=_host_of(data), completed=False)
            return
        flow = {"key": data.conn.id, "generation": self.setup["generation"], "ts": now_ms()}
        flow |= {"method": "CONNECT", "url": f"https://{_host_of(data)}", "request": {}, "ms": 0}
        error = "the app refused the proxy's certificate"
        emit("flow", flow=flow | {"tls_refused": True, "error": error})

    def client_disconnected(self, client: Any) -> None:
        self.tunnelled.discard(client.id)

    async def chunk_sent(self, flow: http.HTTPFlow) -> None:
        await streaming.drain(flow.client_conn.id)

    # Requests

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        # The rule is chosen here, once, so a request ends under the rule that it began with.
        request = flow.request
        if request.port == self.port and request.path.startswith(ANNOUNCEMENT):
            flow.response = http.Response.make(204)
            if (pid := request.path.removeprefix(ANNOUNCEMENT)).isdecimal():
                emit("attached", pid=int(pid))
            return
        request.stream = True
        if not self.setup["intercepting"]:
            return
        exchange = self.open[flow.id] = Exchange(flow, self.setup["generation"])
        exchange.report()
        try:
            if not flow.error:
                await self.apply_rule(exchange)
        except Exception as error:  # noqa: BLE001 - mitmproxy would pass it on to the server
            blamed = f"rules[{exchange.rule.index}] failed: " if exchange.rule else ""
            exchange.error = f"{blamed}{error}"
            headers = {"content-type": "text/plain", "cache-control": "no-store"}
            flow.response = http.Response.make(502, f"sim-mcp: {exchange.error}", headers)
        if flow.response:
            request.stream = False

    async def apply_rule(self, exchange: Exchange) -> None:
        found = await self.rules.choose(exchange)
        flow, stream, rule = exchange.flow, exchange.stream, exchange.rule
        if not (found and rule):
            return
        exchange.report_soon()
        if delay := rule.action.get("delay_ms"):
            await stream.wait_until_cancelled(delay / 1000)
        if stream.is_cancelled:
            return
        if failure := rule.action.get("fail"):
            await self.fail(exchange, failure)
        elif "map_local" in rule.action:
            answer = await asyncio.to_thread(rewriting.open_file, flow.request, rule)
            flow.response, stream.file = answer
        elif rule.answers_alone:
            response = http.Response.make(200)
            rewriting.rewrite_head(response, rule)
            rewriting.finish_answer(response, rule, exchange.method)
            flow.response = response
        else:
            rewriting.rewrite_request(flow.request, rule, rule.destination(found))
            flow.request.stream = "body" not in rule.request

    async def fail(self, exchange: Exchange, failure: str) -> None:
        exchange.error = f"{failure}, as the rule says"
        if failure == "timeout":
            await exchange.stream.wait_until_cancelled(None)
            return
        exchange.flow.kill()
        # On HTTP/2 that only resets the stream, which is less like a lost network.
        client = exchange.flow.client_conn
        if sum(each.flow.client_conn is client for each in self.open.values()) == 1:
            streaming.hang_up(client.id)

    def request(self, flow: http.HTTPFlow) -> None:
        exchange = self.open.get(flow.id)
        if exchange and exchange.rule and not (flow.response or flow.request.stream):
            rewriting.set_body(flow.request, exchange.rule.request)
            exchange.stream.sent = Sample(flow.request.raw_content)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        response, exchange = flow.response, self.open.get(flow.id)
        is_servers = response.stream = response.raw_content is None
        if not exchange:
            return
        if is_servers and self.setup["scope"] == "host":
            rewriting.make_cache_ask(response)
        if is_servers and (rule := exchange.rule):
            statuses = {response.status_code, rule.action.get("status", response.status_code)}
            loses_or_gains_body = len(statuses) > 1 and not statuses.isdisjoint(rewriting.NO_BODY)
            response.stream = not ("body" in rule.action or loses_or_gains_body)
            rewriting.rewrite_head(response, rule)
        exchange.status = response.status_code
        exchange.report_soon()

    def response(self, flow: http.HTTPFlow) -> None:
        if not (exchange := self.open.get(flow.id)):
            return
        response, rule = flow.response, exchange.rule
        if not (response.stream or exchange.stream.file):
            if rule and not (rule.answers_alone or exchange.error):
                rewriting.finish_answer(response, rule, exchange.method)
            exchange.stream.received = Sample(response.raw_content)
            exchange.status = response.status_code
        if not flow.websocket:
            self.open.pop(flow.id).end()

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        # mitmproxy would keep every message for as long as the socket is open.
        del flow.websocket.messages[:-1]
        if exchange := self.open.get(flow.id):
            exchange.add_message(flow.websocket.messages[-1])

    def websocket_end(self, flow: http.HTTPFlow) -> None:
        if exchange := self.open.pop(flow.id, None):
            exchange.end()

    def error(self, flow: http.HTTPFlow) -> None:
        if not (exchange := self.open.pop(flow.id, None)):
            return
        if not (exchange.stream.is_cancelled or exchange.error):
            exchange.error = flow.error.msg[:300]
            if "certificate verify failed" in flow.error.msg.lower():
                exchange.error += ". For a private authority, pass origin_ca to net_proxy_start"
            # mitmproxy's own answer, which no hook sees.
            exchange.status = exchange.status or 502
        exchange.end(cancelled=exchange.stream.is_cancelled)


def _host_of(data: tls.TlsData) -> str:
    host, port = data.context.server.address or ("", 0)
    return f"{data.conn.sni or host}:{port}"
