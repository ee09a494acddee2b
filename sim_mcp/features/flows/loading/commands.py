"""Maestro's commands: the step that each word makes, and how it may be written."""

from typing import Any

from msgspec import Struct

from sim_mcp.features.flows.model import steps


class Command(Struct, frozen=True):
    step: type[steps.Step]
    shorthand: str | None = None
    """The key that a value stands for, if it is not a mapping."""
    fixed: dict[str, Any] = {}
    """The fields that the word itself decides."""
    selector: str | None = None
    """The field that a selector fills, whose keys stand among the command's own."""
    is_lax: bool = False
    """Whether Maestro ignores keys that it does not know."""


def _random(kind: str, *, has_length: bool = False) -> Command:
    return Command(steps.InputRandom, fixed={"kind": kind} | ({} if has_length else {"length": 0}))


COMMANDS = {
    "tapOn": Command(steps.Tap, selector="element", fixed={"is_long": False}),
    "doubleTapOn": Command(steps.Tap, selector="element", fixed={"is_long": False, "repeat": 2}),
    "longPressOn": Command(steps.Tap, selector="element", fixed={"is_long": True}),
    "swipe": Command(steps.Swipe, fixed={"point": None}, is_lax=True),
    "scroll": Command(steps.Scroll),
    "scrollUntilVisible": Command(steps.ScrollUntilVisible),
    "inputText": Command(steps.InputText, "text", is_lax=True),
    "inputRandomText": _random("text", has_length=True),
    "inputRandomNumber": _random("number", has_length=True),
    "inputRandomEmail": _random("email"),
    "inputRandomPersonName": _random("person"),
    "inputRandomCityName": _random("city"),
    "inputRandomCountryName": _random("country"),
    "inputRandomColorName": _random("color"),
    "eraseText": Command(steps.EraseText, "charactersToErase"),
    "pressKey": Command(steps.PressKey, "key"),
    "hideKeyboard": Command(steps.HideKeyboard),
    "copyTextFrom": Command(steps.CopyTextFrom, selector="element"),
    "setClipboard": Command(steps.SetClipboard, "text"),
    "pasteText": Command(steps.PasteText),
    "assertVisible": Command(
        steps.Expect, selector="visible", fixed={"not_visible": None, "timeout": None}
    ),
    "assertNotVisible": Command(
        steps.Expect, selector="not_visible", fixed={"visible": None, "timeout": None}
    ),
    "extendedWaitUntil": Command(steps.Expect),
    "assertTrue": Command(steps.AssertTrue, "condition", is_lax=True),
    "waitForAnimationToEnd": Command(steps.WaitForAnimationToEnd),
    "assertScreenshot": Command(steps.AssertScreenshot, "path"),
    "assertDarkMode": Command(steps.AssertAppearance, fixed={"is_dark": True}),
    "assertLightMode": Command(steps.AssertAppearance, fixed={"is_dark": False}),
    "launchApp": Command(steps.LaunchApp, "appId", fixed={"environment": {}}),
    "stopApp": Command(steps.StopApp, "appId"),
    "killApp": Command(steps.StopApp, "appId"),
    "clearState": Command(steps.ClearState, "appId"),
    "setPermissions": Command(steps.SetPermissions),
    "openLink": Command(steps.OpenLink, "link"),
    "clearKeychain": Command(steps.ClearKeychain),
    "setLocation": Command(steps.SetLocation),
    "travel": Command(steps.Travel),
    "setOrientation": Command(steps.SetOrientation, "orientation", is_lax=True),
    "setDarkMode": Command(steps.SetDarkMode, "value", is_lax=True),
    "toggleDarkMode": Command(steps.SetDarkMode, fixed={"value": None}),
    "addMedia": Command(steps.AddMedia, "files"),
    "back": Command(steps.AndroidOnly, fixed={"value": None}),
    "setAirplaneMode": Command(steps.AndroidOnly, "value", is_lax=True),
    "toggleAirplaneMode": Command(steps.AndroidOnly, fixed={"value": None}),
    "takeScreenshot": Command(steps.TakeScreenshot, "path"),
    "startRecording": Command(steps.StartRecording, "path"),
    "stopRecording": Command(steps.StopRecording),
    "evalScript": Command(steps.EvalScript, "script", is_lax=True),
    "runScript": Command(steps.RunScript, "file", fixed={"code": ""}),
    "runFlow": Command(steps.RunFlow, "file"),
    "retry": Command(steps.Retry),
    "repeat": Command(steps.Repeat),
}
OLD_NAMES = {"hide keyboard": "hideKeyboard"}

_NEEDS_A_MODEL = "it needs Maestro's AI service"
LACKING = {
    "assertWithAI": f"{_NEEDS_A_MODEL}. Use assertVisible or assertScreenshot",
    "assertNoDefectsWithAI": f"{_NEEDS_A_MODEL}. Use assertScreenshot",
    "extractTextWithAI": f"{_NEEDS_A_MODEL}. Use copyTextFrom",
    "css": "it finds elements of web flows. Use text or id",
}
"""What Maestro has and we lack, with the reason."""

COMMAND_KEYS = frozenset(
    ("label", "optional", "point", "start", "end", "repeat", "delay", "retryTapIfNoChange")
) | {"waitUntilVisible", "waitToSettleTimeoutMs"}
"""Keys that Maestro takes in any selector, though they mean something only to some commands."""

ADVICE = {
    "timeout": "For a longer wait, use extendedWaitUntil.",
    "when": "Put the command in a runFlow that has this `when`.",
    **dict.fromkeys(
        ("sleep", "wait", "delay", "pause"),
        "To wait, use extendedWaitUntil or waitForAnimationToEnd.",
    ),
}
"""For words that people expect and Maestro does not have."""
