"""Apps and clients that use a lease's proxy. All of them talk to a loopback `Origin` only."""

import ssl

import httpx2

from sim_mcp.virtual.apps.feed import BUNDLE_ID
from tests.support.waiting import eventually


def mock(headline, pattern="/feed$"):
    return {"match": {"url_regex": pattern}, "action": {"body": {"headline": headline}}}


def rule(pattern, **action):
    return {"match": {"url_regex": pattern}, "action": action}


async def launch_feed(mac, holder, *args, **options):
    mac.install(holder.udid, mac.bundle("feed"))
    return await holder.ok("app_launch", bundle_id=BUNDLE_ID, args=list(args), **options)


def open_by_icon(mac, holder):
    with mac.host.device(holder.udid) as device:
        device.terminate(BUNDLE_ID)
        device.launch(BUNDLE_ID, [], {})


async def load(holder, button="refresh"):
    """Tap, and return the headline that the app then shows."""

    async def screen():
        lines = (await holder.ok("ui_describe")).text.splitlines()
        return [next(line for line in lines if name in line) for name in ("headline", "Loads:")]

    async def loaded():
        headline, loads = await screen()
        return loads.split('"')[1] != before and headline.split('"')[1]

    before = (await screen())[1].split('"')[1]
    await holder.ok("ui_tap", id=button)
    return await eventually(loaded)


def client(port, *authorities, **options):
    """Like an app's session: it goes through the proxy on `port`, and keeps connections alive."""
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for authority in authorities:
        trust.load_verify_locations(authority)
    proxy = f"http://127.0.0.1:{port}"
    return httpx2.AsyncClient(proxy=proxy, verify=trust, trust_env=False, timeout=60, **options)


def roots(mac, holder):
    """What the simulator's keychain trusts."""
    return f"{mac.host.device(holder.udid).folder}/data/trusted-roots.pem"
