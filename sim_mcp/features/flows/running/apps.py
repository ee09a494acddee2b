"""Starting, stopping and resetting apps, their permissions, and links."""

import re
from collections.abc import Mapping

from sim_mcp.features.apps.installing.reset import reset_app
from sim_mcp.features.apps.launching import apps_of, launch_and_show, open_and_show
from sim_mcp.features.apps.tools.app import variable_name, word_text
from sim_mcp.features.apps.watching import running_apps
from sim_mcp.features.flows.model import permissions, values
from sim_mcp.features.flows.model import steps as s
from sim_mcp.features.flows.running.context import RunContext
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.screen import arrival
from sim_mcp.screen.model.commands import AnswerAlert
from sim_mcp.toolkit.services import Controls

_BUNDLE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,254}")
_LINK = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:[^\0]*")
_OPEN_IN_APP = re.compile(r"Open (this page )?in [“\"].*")


async def launch(run: RunContext, step: s.LaunchApp) -> None:
    lease, app, kind = run.lease, _bundle_id(step.app_id), run.lease.record.kind
    if kind not in ("simulator", "device"):
        # The leased app runs already, and `needs` lets nothing else through.
        return
    arguments = _arguments(step.arguments)
    env = {variable_name(k): word_text("env", v) for k, v in step.environment.items()}
    if step.clear_keychain:
        await Controls.of(lease.daemon).configure(lease, {"reset_keychain": True})
    if step.clear_state:
        await _clear(run, app)
    may_stay = kind == "simulator" and not step.stop_app
    # Setting a permission stops the app.
    is_kept = may_stay and not step.permissions and await _pid_of(run, app)
    given = permissions.DEFAULT if step.permissions is None else step.permissions
    await _permit(run, app, given, by_simctl=not is_kept)
    run.disturbed()
    if may_stay and (pid := await _pid_of(run, app)):
        await Simctl(lease.daemon.runner).run("launch", lease.udid, app)
        await arrival.show(lease, run.action, arrival.shown_by(pid), arrival.LAUNCH_SECONDS)
    else:
        restart = step.stop_app or kind == "simulator"
        answer = await launch_and_show(
            lease, run.action, app, arguments or None, env, restart=restart
        )
        run.hear(answer.fields)
    run.interacted()


async def stop(run: RunContext, step: s.StopApp) -> None:
    run.disturbed()
    await apps_of(run.lease).terminate(_bundle_id(step.app_id), force=False)
    run.interacted()


async def clear_state(run: RunContext, step: s.ClearState) -> None:
    await _clear(run, _bundle_id(step.app_id))
    run.prompt_answers = {}


async def set_permissions(run: RunContext, step: s.SetPermissions) -> None:
    await _permit(run, _bundle_id(step.app_id), step.permissions)


async def open_link(run: RunContext, step: s.OpenLink) -> None:
    if not _LINK.fullmatch(step.link):
        raise values.bad_value(step.link, "a link", " It needs a scheme, such as https:.")
    answer = await open_and_show(run.lease, run.action, step.link)
    run.hear(answer.fields)
    run.interacted()
    alert = answer.fields.get("alert")
    if step.auto_verify and alert and _OPEN_IN_APP.match(alert.title):
        await run.send(run.screen_call(), AnswerAlert(verdict="accept"))


async def _clear(run: RunContext, app: str) -> None:
    run.disturbed()
    run.permissions.pop(app, None)
    await reset_app(run.lease, app)
    run.interacted()


async def _permit(
    run: RunContext, app: str, given: Mapping[str, str], *, by_simctl: bool = True
) -> None:
    wanted = permissions.read_permissions(given)
    run.prompt_answers = wanted.answers
    is_new = wanted.services and run.permissions.get(app) != wanted.services
    if by_simctl and is_new and run.lease.record.kind == "simulator":
        run.disturbed()
        arguments = {"bundle_id": app, "permissions": wanted.services}
        await Controls.of(run.lease.daemon).configure(run.lease, arguments)
        run.permissions[app] = wanted.services


async def _pid_of(run: RunContext, app: str) -> int | None:
    running = await running_apps(run.lease) or {}
    return next((pid for pid, each in running.items() if each == app), None)


def _arguments(given: Mapping[str, str | bool]) -> list[str]:
    words: list[str] = []
    for key, value in given.items():
        # As in Maestro, a boolean's key gains no dash.
        is_bare = isinstance(value, bool) or key.startswith("-")
        words += key if is_bare else f"-{key}", word_text("arguments", value)
    return [word_text("arguments", word) for word in words]


def _bundle_id(text: str) -> str:
    if text == "undefined" or not _BUNDLE_ID.fullmatch(text):
        advice = " If `appId` uses a variable, give that in `env` (-e on the command line)."
        raise values.bad_value(text, "an app's bundle id", advice)
    return text
