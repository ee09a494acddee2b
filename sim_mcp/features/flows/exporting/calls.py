"""The commands that repeat a lease's calls: its launches, links, settings and mocks."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from sim_mcp.base.actions import Action, Story
from sim_mcp.base.errors import Failure
from sim_mcp.base.masking import MASK
from sim_mcp.features.flows.exporting.draft import Draft
from sim_mcp.features.flows.exporting.inputs import Inputs
from sim_mcp.features.flows.model import values
from sim_mcp.features.flows.model.templates import literal

Arguments = dict[str, Any]

_HEADER_SETTINGS = ("text_size", "language", "locale", "status_bar")
_GRANTS = {"grant": "allow", "revoke": "deny", "reset": "unset"}
_LOCATION_GRANTS = {"grant": "inuse", "revoke": "never", "reset": "unset"}
_SERVICES = {"photosadd": "photos", "contactslimited": "contacts"}


def draft_of(
    story: Story, actions: Sequence[Action], limit: int | None, folder: Path | None
) -> Draft:
    """The flow that repeats the last `limit` calls. Its paths start from `folder`."""
    draft = Draft(story.task)
    if (missing := story.calls - len(actions)) > 0:
        draft.remarks.append(f"{missing} calls are missing, as they could not be logged.")
    chosen = [part for action in actions[-(limit or len(actions)) :] for part in _parts(action)]
    saw_an_alert = any(event.kind == "alert" for action in chosen for event in action.findings)
    writer = _Calls(draft, folder, saw_an_alert or any(map(_answers_an_alert, chosen)))
    for action in chosen:
        writer.write(action)
    if not draft.size:
        message = "Nothing under this lease can be repeated yet. Launch an app, and use it."
        raise Failure("nothing_to_export", message)
    if not draft.app_id:
        draft.app_id = story.build.get("bundle_id") or draft.variable("APP_ID")
        draft.remarks.append("No launch was recorded, so the flow starts on whatever is showing.")
    return draft


def _parts(action: Action) -> Iterator[Action]:
    """A batch's steps, or else the call itself. An old log has all of a batch's in one."""
    yield from action.parts if action.parts and action.tool not in _REPEATS else [action]


def _answers_an_alert(action: Action) -> bool:
    return any(line.startswith("alert ") for line in action.steps)


class _Calls:
    def __init__(self, draft: Draft, folder: Path | None, expects_prompts: bool) -> None:
        self._draft = draft
        self._inputs = Inputs(draft)
        self._folder = folder
        self._expects_prompts = expects_prompts
        self._permitted: set[str] = set()
        self._uninstalled: set[str] = set()
        self._rules: list[Arguments] = []

    def write(self, action: Action) -> None:
        # A launch that the app did not survive is just what a regression test should repeat.
        took_place = not action.error or action.outcome == "done"
        repeat = _REPEATS.get(action.tool)
        if action.steps and not repeat:
            for line in action.steps:
                self._inputs.write(action, line)
        elif not took_place or (action.error and not repeat):
            self._inputs.write_scrolling(action)
            if action.is_input:
                self._draft.remarks.append("Calls that failed are left out.")
        elif repeat and action.arguments is not None:
            repeat(self, action.arguments)
        elif action.tool in _CHECKS or (action.is_input and not action.tool.startswith(_IDLE)):
            self._draft.leave_out(action.tool)

    def launch(self, given: Arguments) -> None:
        draft, app = self._draft, given["bundle_id"]
        draft.app_id = draft.app_id or app
        keys: Arguments = {} if app == draft.app_id else {"appId": app}
        if given.get("reset") or app in self._uninstalled:
            keys["clearState"] = True
            self._uninstalled.discard(app)
        # Without the key, Maestro would grant everything.
        keys["permissions"] = self._permissions(app, {})
        if arguments := dict(self._arguments(given.get("args", []))):
            keys["arguments"] = arguments
        if env := {name: draft.template(text, name) for name, text in given.get("env", {}).items()}:
            keys["label"] = draft.label_for({"env": env}, "Launch with variables")
        draft.add("launchApp", keys)
        self._inputs.forget_scrolling()

    def _arguments(self, words: list[str]) -> Iterator[tuple[str, str | bool]]:
        """Maestro passes only pairs, so a word that stands alone is followed by `true`."""
        position = 0
        while position < len(words):
            word, following = words[position], words[position + 1 : position + 2]
            if word.startswith("-") and following and not following[0].startswith("-"):
                key = word if word.startswith("--") else word[1:]
                yield literal(key), self._draft.template(following[0], word)
                position += 1
            else:
                yield self._draft.template(word, "ARGUMENT"), True
            position += 1

    def _permissions(self, app: str, given: dict[str, str]) -> dict[str, str]:
        """An app asks only once, so a flow that may answer it first has it forget."""
        is_first = app not in self._permitted
        self._permitted.add(app)
        return {"all": "unset"} | given if is_first and self._expects_prompts else given

    def terminate(self, given: Arguments) -> None:
        app = given["bundle_id"]
        self._draft.add("stopApp", None if app == self._draft.app_id else app)

    def uninstall(self, given: Arguments) -> None:
        self._uninstalled.add(given["bundle_id"])

    def open_link(self, given: Arguments) -> None:
        self._draft.add("openLink", self._draft.template(given["url"], "LINK_SECRET"))

    def rotate(self, given: Arguments) -> None:
        self._draft.add("setOrientation", given["orientation"].removeprefix("portrait_").upper())

    def configure(self, given: Arguments) -> None:
        draft = self._draft
        if settings := {name: given[name] for name in _HEADER_SETTINGS if name in given}:
            draft.set_up({"settings": settings})
        if appearance := given.get("appearance"):
            draft.add("setDarkMode", "enabled" if appearance == "dark" else "disabled")
        if given.get("reset_keychain"):
            draft.add("clearKeychain")
        if place := given.get("location"):
            try:
                latitude, longitude = values.coordinates(place)
                draft.add("setLocation", {"latitude": latitude, "longitude": longitude})
            except Failure:
                draft.set_up({"settings": {"location": place}})
        if services := given.get("permissions"):
            app = given["bundle_id"]
            granted = self._permissions(app, dict(map(_permission, services.items())))
            draft.add("setPermissions", {"appId": app, "permissions": granted})
        if media := given.get("media"):
            draft.add("addMedia", list(map(self._path, media)))

    def run_flow(self, given: Arguments) -> None:
        self._draft.app_id = self._draft.app_id or given["app_id"]
        self._draft.add("runFlow", self._path(given["file"]))

    def set_rules(self, given: Arguments) -> None:
        if given.get("scope") == "host":
            self._draft.remarks.append("The flow's mocks reach only the apps that it launches.")
        self._mock(given.get("rules", []))

    def map_local(self, given: Arguments) -> None:
        self._lead_with(given["url_regex"], {"map_local": given["file"]})

    def map_remote(self, given: Arguments) -> None:
        self._lead_with(given["url_regex"], {"map_remote": given["url"]})

    def _lead_with(self, url_regex: str, action: Arguments) -> None:
        self._mock([{"match": {"url_regex": url_regex}, "action": action}, *self._rules])

    def _mock(self, rules: list[Arguments]) -> None:
        self._rules = rules
        if MASK in str(rules):
            self._draft.remarks.append(f"A secret in the mocks is written as {MASK}.")
        self._draft.set_up({"mocks": list(map(self._rule, rules))})

    def _rule(self, rule: Arguments) -> Arguments:
        rule = {**rule, "action": dict(rule["action"])}
        if body := rule["action"].get("map_local"):
            rule["action"]["map_local"] = self._path(body)
        if match := rule.get("match"):
            rule["match"] = {key: text and text.replace(MASK, ".*") for key, text in match.items()}
        return rule

    def _path(self, text: str) -> str:
        """A path that holds in another checkout, if the file is near the flow."""
        path = Path(text).expanduser()
        is_near = self._folder and path.is_relative_to(self._folder.parent)
        return os.path.relpath(path, self._folder) if is_near else str(path)


def _permission(grant: tuple[str, str]) -> tuple[str, str]:
    service, action = "".join(filter(str.isalpha, grant[0].lower())), grant[1]
    if service == "locationalways" and action == "grant":
        return "location", "always"
    if service.startswith("location"):
        return "location", _LOCATION_GRANTS[action]
    return _SERVICES.get(service, service), _GRANTS[action]


_REPEATS: dict[str, Callable[[_Calls, Arguments], None]] = {
    "app_launch": _Calls.launch,
    "app_run": _Calls.launch,
    "app_terminate": _Calls.terminate,
    "app_uninstall": _Calls.uninstall,
    "app_open_url": _Calls.open_link,
    "sim_rotate": _Calls.rotate,
    "sim_configure": _Calls.configure,
    "net_proxy_start": _Calls.set_rules,
    "net_proxy_set_rules": _Calls.set_rules,
    "net_proxy_stop": _Calls.set_rules,
    "flow_run": _Calls.run_flow,
    "map_local": _Calls.map_local,
    "map_remote": _Calls.map_remote,
}
_CHECKS = ("ui_wait", "net_assert_flow")
_IDLE = ("app_install", "video_", "stream_")
"""How the names start of the inputs that a flow does well without."""
