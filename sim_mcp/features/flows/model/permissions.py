"""Maestro's permissions, as simctl's and as answers to the prompts that simctl cannot prevent."""

from collections.abc import Mapping

from msgspec import Struct

from sim_mcp.features.flows.model import values
from sim_mcp.screen.model.alerts import alert_text
from sim_mcp.screen.model.commands import AnswerAlert
from sim_mcp.screen.model.screen import Screen

DEFAULT = {"all": "allow"}

_ACTIONS = {"allow": "grant", "deny": "revoke", "unset": "reset"}
_LOCATION = {
    "always": ("location-always", "grant"),
    "inuse": ("location", "grant"),
    "never": ("location", "revoke"),
    **{word: ("location", action) for word, action in _ACTIONS.items()},
}
_SERVICES = {
    **{name: name for name in ("calendar", "camera", "contacts", "microphone", "motion")},
    **{name: name for name in ("photos", "reminders", "siri")},
    "medialibrary": "media-library",
}
_PROMPTS = {
    "notifications": "would like to send you notifications",
    "usertracking": "to track your activity",
    "speech": "would like to access speech recognition",
    "faceid": "to use face id",
    "homekit": "would like to access your home data",
}


class Permissions(Struct, frozen=True):
    services: dict[str, str]
    """As `sim_configure` takes them, in the order in which to set them."""
    answers: dict[str, bool]
    """Whether to allow, by words of the prompt's title."""


def read_permissions(given: Mapping[str, str]) -> Permissions:
    """Those of Android, such as `bluetooth`, mean nothing here, as in Maestro."""
    services, answers = dict[str, str](), dict[str, str]()
    for key, text in sorted(given.items(), key=lambda item: item[0].lower() != "all"):
        if (name := key.lower()) == "location":
            services |= [_LOCATION[values.choice(text, _LOCATION)]]
        elif name == "all":
            services[name] = _ACTIONS[word := values.choice(text, _ACTIONS)]
            answers = dict.fromkeys(_PROMPTS.values(), word)
        elif name in _PROMPTS:
            answers[_PROMPTS[name]] = values.choice(text, _ACTIONS)
        elif name == "photos" and text.lower() == "limited":
            services[name] = _ACTIONS["unset"]
        elif name in _SERVICES:
            services[_SERVICES[name]] = _ACTIONS[values.choice(text, _ACTIONS)]
    decided = {words: word == "allow" for words, word in answers.items() if word != "unset"}
    return Permissions(services, decided)


def needs_simctl(given: Mapping[str, str]) -> bool:
    return any(key.lower() in ("all", "location", *_SERVICES) for key in given)


def answer_for(screen: Screen, answers: Mapping[str, bool]) -> AnswerAlert | None:
    """How to answer the open alert, if it asks for a permission that the flow has decided."""
    if not (alert := alert_text(screen)):
        return None
    for words, allows in answers.items():
        # The system's prompt quotes the app's name. An app's own may ask in the same words.
        if any(f"{quote} {words}" in alert.title.lower() for quote in '”"'):
            if allows and "Allow" in alert.buttons:
                return AnswerAlert("Allow")
            return AnswerAlert(verdict="accept" if allows else "dismiss")
    return None
