"""The Mac's network services, the proxies that are set on them, and the proxy's library."""

from __future__ import annotations

from . import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .files import Json
    from .host import Host

PROXIES = ("webproxy", "securewebproxy", "socksfirewallproxy")
PORT_VARIABLE = "SIM_MCP_PROXY_PORT"


def new_service(*, enabled: bool = True) -> Json:
    proxies = {kind: {"on": False, "server": "", "port": 0, "login": False} for kind in PROXIES}
    return {"enabled": enabled, "pac": None, "discovery": False, **proxies}


def services(host: Host) -> Json:
    """By name, in order of preference. `host.configure(network=...)` replaces them."""
    stock = {"Wi-Fi": new_service(), "Thunderbolt Bridge": new_service(enabled=False)}
    found: Json = host.settings.get("network", stock)
    return found


def secure_proxy(host: Host) -> tuple[str, int] | None:
    """The system proxy for HTTPS, which is that of the first enabled service."""
    proxies = (each["securewebproxy"] for each in services(host).values() if each["enabled"])
    proxy = next(proxies, None)
    return (proxy["server"], proxy["port"]) if proxy and proxy["on"] else None


def load_library(host: Host, env: dict[str, str], pid: int) -> Json:
    """Do what the proxy's library does, if it is inserted, and return what it sets on sessions.

    `host.configure(inserts_libraries=False)` has dyld pass it over in silence, as is reported.
    """
    import socket

    paths = env.get("DYLD_INSERT_LIBRARIES", "").split(":")
    source = "".join(files.read_text(path) for path in paths if files.exists(path))
    is_inserted = PORT_VARIABLE in source and host.settings.get("inserts_libraries", True)
    if not (is_inserted and env.get(PORT_VARIABLE, "").isdecimal()):
        return {}
    port = int(env[PORT_VARIABLE])
    url = f"http://127.0.0.1:{port}/sim-mcp/attached/{pid}"
    try:
        with socket.create_connection(("127.0.0.1", port), 1) as proxy:
            proxy.sendall(f"GET {url} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n".encode())
            proxy.recv(100)
    except OSError:
        pass
    return {
        "port": port,
        "uncached": "setURLCache:" in source and "SIM_MCP_PROXY_KEEP_CACHE" not in env,
    }
