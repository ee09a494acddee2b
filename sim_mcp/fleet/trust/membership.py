"""One machine's place in a fleet, and the file that proves it.

The file is a line of JSON, then the machine's key and certificate as PEM. OpenSSL skips the line,
so one file serves both, and joining is a single write.
"""

import re
import ssl
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.host.files import replace_file

DOMAIN = "sim-mcp"
HUB_HOSTNAME = f"hub.{DOMAIN}"
DEFAULT_PORT = 3122

_RESERVED = ("all", "hub")


def check_name(text: str) -> str:
    """A machine's name in lower case. It is part of a DNS name, of subjects and of lease ids."""
    name = text.lower()
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,30}[a-z0-9])?", name) or name in _RESERVED:
        raise Failure(
            "usage",
            f"{text[:80]!r} cannot name a machine. Use up to 32 letters, digits and hyphens, "
            f"starting with a letter, other than {' and '.join(_RESERVED)}.",
        )
    return name


class Address(Struct, frozen=True):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int = DEFAULT_PORT) -> Self:
        try:
            parts = urlsplit(f"//{text}")
            if re.fullmatch(r"[\w.:\[\]-]+", text, re.ASCII) and parts.hostname and parts.port != 0:
                return cls(parts.hostname, parts.port or default_port)
        except ValueError:
            pass
        message = f"{text[:80]!r} is not an address. Write HOST or HOST:PORT, and IPv6 as [::1]."
        raise Failure("usage", message)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Membership(Struct, frozen=True, kw_only=True):
    name: str
    fleet: str
    """A short digest of the authority's key, which tells two fleets apart."""
    hub: str
    lends: bool
    borrows: bool
    expires_at: float
    authority: str
    """The authority's certificate."""

    @property
    def url(self) -> str:
        return f"tls://{self.hub}"

    @property
    def role(self) -> str:
        return describe_role(self.lends, self.borrows)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            membership = msgspec.json.decode(_parts(path)[0], type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise _damaged(path, error) from error
        check_name(membership.name)
        Address.parse(membership.hub)
        membership.tls_context(path)
        return membership

    def write(self, path: Path, key_and_certificate: str) -> None:
        replace_file(path, msgspec.json.encode(self) + b"\n" + key_and_certificate.encode())

    def copy(self, source: Path, destination: Path) -> None:
        """Write this membership with the key and certificate of the file at `source`."""
        destination.parent.mkdir(0o700, exist_ok=True)
        self.write(destination, _parts(source)[1])

    def tls_context(self, path: Path) -> ssl.SSLContext:
        """Shows the certificate in the file at `path`, and trusts the fleet's authority alone."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        try:
            context.load_verify_locations(cadata=self.authority)
            context.load_cert_chain(path)
        except (ssl.SSLError, ValueError, TypeError) as error:
            raise _damaged(path, error) from error
        return context


def describe_role(lends: bool, borrows: bool) -> str:
    return " and ".join(["lends"] * lends + ["borrows"] * borrows)


def _parts(path: Path) -> tuple[str, str]:
    header, _, rest = path.read_text("utf-8-sig").lstrip().partition("\n")
    return header, rest


def _damaged(path: Path, error: Exception) -> Failure:
    return Failure(
        Code.BAD_SETTINGS,
        f"{path} is not a whole join file ({error}). On the hub's machine, run `sim-mcp fleet add "
        "NAME --force`, then `sim-mcp fleet join` here with the file that it writes.",
    )
