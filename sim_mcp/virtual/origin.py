"""A real HTTPS server on loopback, which the Feed app of a virtual Mac talks to."""

import gzip
import json
import socket
import ssl
import threading
import zlib
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from queue import SimpleQueue
from socketserver import TCPServer
from typing import Any, Self

import wsproto
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from wsproto import events

from .mac import VirtualMac

HEADLINE = "Fresh from the origin"
_CHUNK = 2**16


class Origin:
    """It serves for the length of a `with`, and every device of the Mac trusts it.

    `/feed` gives a headline, `/status/N` that status, `/bytes/N` that many, and `/gzip/N` as many
    compressed. `/upload` measures what it is sent, `/events` streams what is put in `events`, and
    `/socket` is a WebSocket that echoes. Any other path gives an echo of the request.
    """

    def __init__(self, mac: VirtualMac) -> None:
        self._mac = mac
        self.certificate = mac.folder / "origin.pem"
        """What `net_proxy_start` needs as `origin_ca`, to pass requests on."""
        self._server = _Server(_identity(self.certificate, mac.folder / "origin.key"))
        self.port = self._server.server_address[1]
        self.url = f"https://127.0.0.1:{self.port}"
        self.requests = self._server.requests
        """Such as "GET /feed", in order of arrival."""
        self.events = self._server.events
        self.headers = self._server.headers
        """To add to each answer in JSON."""

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        self._mac.host.configure(origin_port=self.port)
        return self

    def __exit__(self, *error: object) -> None:
        self._mac.host.configure(origin_port=None)
        self.events.put(None)
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.context = context
        self.requests: list[str] = []
        self.events: SimpleQueue[str | None] = SimpleQueue()
        self.headers: dict[str, str] = {}

    def server_bind(self) -> None:
        # HTTPServer's own asks DNS for the host's name.
        TCPServer.server_bind(self)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            is_tls = request.recv(1, socket.MSG_PEEK) == b"\x16"
            with (
                self.context.wrap_socket(request, server_side=True) if is_tls else request as ready
            ):
                super().finish_request(ready, client_address)
        except OSError:
            return  # Clients hang up, some because they distrust the certificate.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def _answer(self) -> None:
        self.server.requests.append(f"{self.command} {self.path}")
        name, _, rest = self.path[1:].partition("?")[0].partition("/")
        if special := getattr(self, f"_serve_{name}", None):
            special(rest)
            return
        sent = b"".join(self._body()).decode(errors="replace")
        echo = {"method": self.command, "path": self.path, "headers": dict(self.headers)}
        self._send_json(echo | {"body": sent}, int(rest) if name == "status" else 200)

    do_GET = do_POST = do_PUT = do_DELETE = _answer

    def _body(self) -> Iterator[bytes]:
        if "chunked" in self.headers.get("Transfer-Encoding", ""):
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        left = int(self.headers.get("Content-Length", 0))
        while chunk := self.rfile.read(min(left, _CHUNK)):
            left -= len(chunk)
            yield chunk

    def _send_head(self, headers: dict[str, object], status: int = 200) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_json(self, value: object, status: int = 200) -> None:
        body = json.dumps(value).encode()
        headers: dict[str, object] = {"Content-Type": "application/json", **self.server.headers}
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
        self._send_head(headers | {"Content-Length": len(body)}, status)
        self.wfile.write(body)

    def _serve_feed(self, _: str) -> None:
        deque(self._body(), 0)
        self._send_json({"headline": HEADLINE})

    def _serve_upload(self, _: str) -> None:
        size, checksum = 0, 0
        for chunk in self._body():
            size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
        self._send_json({"size": size, "crc32": checksum})

    def _serve_bytes(self, size: str) -> None:
        self._send_head({"Content-Type": "text/plain", "Content-Length": size})
        self.wfile.writelines(_filler(int(size)))

    def _serve_gzip(self, size: str) -> None:
        packer = zlib.compressobj(wbits=31)
        body = b"".join([*map(packer.compress, _filler(int(size))), packer.flush()])
        self._send_head({"Content-Encoding": "gzip", "Content-Length": len(body)})
        self.wfile.write(body)

    def _serve_events(self, _: str) -> None:
        self._send_head({"Content-Type": "text/event-stream", "Connection": "close"})
        while (event := self.server.events.get()) is not None:
            self.wfile.write(f"data: {event}\n\n".encode())
        self.server.events.put(None)

    def _serve_socket(self, _: str) -> None:
        peer = wsproto.WSConnection(wsproto.ConnectionType.SERVER)
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        peer.initiate_upgrade_connection(headers, self.path)
        self.close_connection = True
        while True:
            for event in peer.events():
                if isinstance(event, events.CloseConnection):
                    return
                is_request = isinstance(event, events.Request)
                self.wfile.write(peer.send(events.AcceptConnection() if is_request else event))
            peer.receive_data(self.connection.recv(_CHUNK) or None)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _filler(size: int) -> Iterator[bytes]:
    for start in range(0, size, _CHUNK):
        yield b"x" * min(size - start, _CHUNK)


def _identity(certificate: Path, key_file: Path) -> ssl.SSLContext:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "virtual origin")])
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    certificate.write_bytes(signed.public_bytes(pem))
    key_file.touch(0o600)
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key_file)
    key_file.unlink()
    return context
