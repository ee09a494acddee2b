"""An MCP client light enough for hundreds to share two cores with the daemon."""

import json
from contextlib import suppress
from socket import SHUT_WR

import h11
import trio

from tools.benchmarks._bare import META, VERSION


class Unanswered(Exception):
    """The connection broke, so the call may or may not have been taken."""


class Client:
    """One kept-alive connection to whichever daemon `await locate()` gives the port of."""

    def __init__(self, locate, token):
        self._locate = locate
        self._token = token
        self._socket = self._http = self._port = None
        self._dropped = []

    def hang_up(self):
        if self._socket:
            self._socket.socket.close()
        self._socket = None

    async def overheard(self):
        """The replies that the daemon sent before it could know that their calls were dropped."""
        replies = []
        while self._dropped:
            socket, received = self._dropped.pop()
            with suppress(trio.BrokenResourceError, ValueError):
                async with socket:
                    async for data in socket:
                        received += data
                replies.append(_fields(received.decode()))
        return replies

    async def call(self, tool, arguments):
        """The reply's fields and `screen`. Cancelling it hangs up, as a killed client does."""
        received = bytearray()
        try:
            return _fields(await self._post(tool, arguments, received))
        except trio.Cancelled:
            if self._socket:
                with suppress(OSError):
                    self._socket.socket.shutdown(SHUT_WR)
                self._dropped.append((self._socket, received + self._http.trailing_data[0]))
                self._socket = None
            raise
        except (OSError, trio.BrokenResourceError, h11.RemoteProtocolError) as error:
            raise Unanswered from error
        finally:
            if self._socket and self._http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                self._http.start_next_cycle()
            else:
                self.hang_up()

    async def _post(self, tool, arguments, received):
        if (port := await self._locate()) != self._port or not self._socket:
            self.hang_up()
            self._http, self._port = h11.Connection(h11.CLIENT), port
            self._socket = await trio.open_tcp_stream("127.0.0.1", port)
        params = {"name": tool, "arguments": arguments, "_meta": META}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        headers = {
            "Host": f"127.0.0.1:{port}",
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "Content-Length": str(len(body)),
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": VERSION,
            "Mcp-Method": "tools/call",
            "Mcp-Name": tool,
        }
        request = h11.Request(method="POST", target="/mcp", headers=list(headers.items()))
        events = (request, h11.Data(body.encode()), h11.EndOfMessage())
        await self._socket.send_all(b"".join(map(self._http.send, events)))
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                self._http.receive_data(await self._socket.receive_some())
            elif isinstance(event, h11.Data):
                received += event.data
        return received.decode()


def _fields(body):
    """The body is one message, either bare or as a server-sent event."""
    if "{" in body:
        message, _ = json.JSONDecoder().raw_decode(body, body.index("{"))
        if "result" in message:
            fields, *rest = message["result"]["content"]
            return json.loads(fields["text"]) | {"screen": [each.get("text") for each in rest]}
    return {"ok": False, "code": "protocol", "error": body[:500]}
