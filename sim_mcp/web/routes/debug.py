"""The debug page, its data and its buttons."""

import re
from urllib.parse import urlencode

import msgspec
from quart import Blueprint, Response, request
from quart_trio import QuartTrio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import pool_client
from sim_mcp.core.daemon import Daemon
from sim_mcp.web import access
from sim_mcp.web.debug import budget, files, operator
from sim_mcp.web.debug.overview import actions_of, overview
from sim_mcp.web.debug.screenshots import Screenshots
from sim_mcp.web.debug.tree import measured
from sim_mcp.web.routes import stories

STATUSES = {Code.NOT_FOUND: 404, "unknown_device": 404, Code.BUSY: 503, Code.TIMEOUT: 504}

# No field holds one, but an exception's text or an agent's own words may.
SECRET_ID = re.compile(rb"(lease|ticket)_[0-9a-f]{24}")


def register(site: QuartTrio, daemon: Daemon) -> None:
    page = Blueprint("debug", __name__, url_prefix=access.PAGE)
    _add_page(page)
    _add_readings(page, daemon)
    _add_buttons(page, daemon)
    stories.add(page, daemon, _json)

    @page.errorhandler(Failure)
    async def refuse(failure: Failure) -> Response:
        fields = failure.fields
        return _json(fields, STATUSES.get(failure.code, 409))

    @page.after_request
    async def confine(response: Response) -> Response:
        response.headers.update(files.HEADERS)
        return response

    site.register_blueprint(page)

    @site.get("/")
    async def front_door() -> Response:
        query = urlencode({"token": request.args["token"]}) if "token" in request.args else ""
        location = f"{access.PAGE}?{query}".rstrip("?")
        return Response("", 302, files.HEADERS | {"Location": location})


def _add_page(page: Blueprint) -> None:
    @page.get("/static/<path:name>")
    async def file(name: str) -> Response:
        return files.response(name)

    @page.get("")
    @page.get("/")
    async def shell() -> Response:
        # A reload shows no key, so the refusal is the empty page, whose script has one or asks.
        return files.response("index.html", 200 if _visit().is_trusted else 403)

    @page.get("/invitation")
    async def invitation() -> Response:
        return _json({"ok": True, "invitation": _visit().access.invite()})

    @page.post("/key")
    async def key() -> Response:
        return _json({"ok": True, "key": _visit().access.page_key})


def _add_readings(page: Blueprint, daemon: Daemon) -> None:
    screenshots = Screenshots(daemon.screenshot_folder, daemon.runner)

    @page.get("/state")
    async def state() -> Response:
        budget.keep_fresh(daemon)
        return _json(overview(daemon, await screenshots.newest()))

    @page.get("/actors")
    async def actors() -> Response:
        return _json(measured(daemon.root.snapshot()))

    @page.get("/leases/<handle>/actions")
    async def actions(handle: str) -> Response:
        return _json({"ok": True, "actions": actions_of(daemon, handle)})

    @page.get("/devices/<udid>/screenshot")
    async def screenshot(udid: str) -> Response:
        return Response(await screenshots.thumbnail(udid), content_type="image/jpeg")


def _add_buttons(page: Blueprint, daemon: Daemon) -> None:
    @page.post("/leases/<handle>/end")
    async def end_lease(handle: str) -> Response:
        return _json({"ok": True, "warnings": await operator.end_lease(daemon, handle)})

    @page.post("/tickets/<handle>/cancel")
    async def cancel_ticket(handle: str) -> Response:
        return _json({"ok": True, "warnings": await operator.cancel_ticket(daemon, handle)})

    @page.post("/devices/<udid>/lift-quarantine")
    async def lift_quarantine(udid: str) -> Response:
        return _json({"ok": True, "warnings": await operator.lift_quarantine(daemon, udid)})

    @page.post("/prune")
    async def prune() -> Response:
        return _json({"ok": True, "simulators": await pool_client.prune(daemon)})


def _visit() -> access.Admission:
    admission = request.scope.get(access.ADMISSION)
    assert isinstance(admission, access.Admission)
    return admission


def _json(content: object, status: int = 200) -> Response:
    body = SECRET_ID.sub(rb"\1_...", msgspec.json.encode(content))
    return Response(body, status, content_type="application/json")
