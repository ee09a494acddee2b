"""The Feed app's processes.

On a Mac, whatever opens a simulator's connections descends from its `launchd_sim`. So the app
starts a shell under that name, and the requests come from that shell's child.
"""

import http.client
import json
import os
import re
import select
import ssl
import subprocess
import sys
import time
from contextlib import closing

from .. import files, network
from ..host import Host
from ..simctl.keychain import roots_file

LOOPBACK = "127.0.0.1"
TIMEOUT = 90

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..files import Json


def main() -> None:
    plan = json.loads(sys.argv[1])
    if "library" in plan:
        _serve_orders(plan)
        return
    plan["library"] = network.load_library(Host(plan["mac"]), plan["env"], os.getpid())
    bootstrap = f"{plan['mac']}/devices/{plan['udid']}/data/var/run/launchd_bootstrap.plist"
    argv = ["launchd_sim", "-c", '"$@"; exit', bootstrap, *plan["python"], json.dumps(plan)]
    with subprocess.Popen(argv, executable="/bin/bash", stdin=subprocess.PIPE):
        while files.exists(plan["pid_file"]):
            time.sleep(0.5)


def _serve_orders(plan: "Json") -> None:
    loads = 0
    # Stdin closes when the app ends, however that happens.
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        for order in files.entries(plan["orders"])[loads:]:
            headline, loads = _load(plan, order["stack"]), loads + 1
            if select.select([sys.stdin], [], [], 0)[0]:
                return
            files.write(plan["shown"], {"headline": headline, "loads": loads})


def _load(plan: "Json", stack: str) -> str:
    host = Host(plan["mac"])
    if not (port := host.settings.get("origin_port")):
        return "No origin is running"
    proxy = network.secure_proxy(host)
    library = plan["library"] if stack == "URLSession" else {}
    cache = plan["cache"] if stack == "URLSession" and not library.get("uncached") else None
    if cache and files.exists(cache) and (kept := files.read(cache))["until"] > time.time():
        return str(kept["headline"])
    if library:
        proxy = LOOPBACK, library["port"]
    if proxy and proxy[0] != LOOPBACK:
        return "Cannot connect"
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trust.load_verify_locations(f"{host.folder}/origin.pem")
    if files.exists(roots := roots_file(host.device(plan["udid"]))) and not plan["pinned"]:
        trust.load_verify_locations(roots)
    first_hop = proxy[1] if proxy else port
    web = http.client.HTTPSConnection(LOOPBACK, first_hop, timeout=TIMEOUT, context=trust)
    if proxy:
        web.set_tunnel(LOOPBACK, port)
    try:
        with closing(web):
            web.request("GET", "/feed", headers={"Authorization": "Bearer feed-secret"})
            response = web.getresponse()
            if response.status != 200:
                return f"Error {response.status}"
            headline = str(json.loads(response.read())["headline"])
            if cache:
                _store(cache, headline, response.getheader("Cache-Control", ""))
            return headline
    except ssl.SSLCertVerificationError:
        return "Untrusted certificate"
    except (OSError, http.client.HTTPException):
        return "Cannot connect"
    except (ValueError, LookupError, TypeError):
        return "Unreadable answer"


def _store(cache: str, headline: str, control: str) -> None:
    if (age := re.search(r"max-age=(\d+)", control)) and not re.search("no-(store|cache)", control):
        os.makedirs(cache.rpartition("/")[0], exist_ok=True)  # noqa: PTH103
        files.write(cache, {"headline": headline, "until": time.time() + int(age[1])})
