"""Writing a command as the batch step that repeats it."""

import shlex
from typing import assert_never

from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.selectors import Selector

_Word = str | float | bool | None


def as_step(command: c.Command) -> str:
    match command:
        case c.Tap(spot, count, hold, action):
            more = {"count": count if count > 1 else None, "duration": hold or None}
            return _step("tap", *_spot(spot), **more, action=action)
        case c.Type(text):
            typed = ["--", text] if text.startswith("-") else [text] if text else []
            return _step("type", *_manner(command), *typed)
        case c.SetValue(selector, value, attribute):
            return _step("set-value", *_spot(selector), value=value, attribute=attribute)
        case c.Swipe(start, end, seconds):
            return _step("swipe", **_end("start", start), **_end("end", end), duration=seconds)
        case c.Gesture(preset, seconds):
            return _step("gesture", preset, duration=seconds)
        case c.Scroll(direction, until, within, distance):
            selectors = {name: str(t) for name, t in (("until", until), ("within", within)) if t}
            return _step("scroll", direction, **selectors, distance=distance)
        case c.Touch("drag", spot, to, hold, seconds):
            ends = _end("start", spot) | _end("end", to)
            return _step("drag", **ends, hold=hold, duration=seconds)
        case c.Touch(phase, spot, _, hold):
            down, up = phase != "up", phase != "down"
            return _step(
                "touch", *_spot(spot), down=down, up=up, delay=hold if down == up else None
            )
        case c.Keys(chords, hold, gap):
            # In a step a lone digit is a code.
            keys = [str(k.key) if str(k).isdecimal() and k.key > 9 else str(k) for k in chords]
            return _step("key", *keys, duration=hold, delay=gap)
        case c.Button(name, hold):
            return _step("button", name, duration=hold)
        case c.AnswerAlert(button, verdict):
            return _step("alert", *(["--", button] if button else [f"--{verdict}"]))
        case c.Wait(selector, absent, enabled, timeout):
            state = {"absent": absent, "enabled": enabled is True, "disabled": enabled is False}
            verb = "wait" if timeout else "assert"
            return _step(verb, *_spot(selector), **state, timeout=timeout or None)
        case c.Sleep(seconds):
            return _step("sleep", f"{seconds:g}")
        case _:
            assert_never(command)


def secret_step(typing: c.Type | None = None) -> str:
    """A step for typing whose text must not be kept. It cannot run until that is put back."""
    return _step("type", *(_manner(typing) if typing else ()), secret=True)


def is_secret(step: str) -> bool:
    return step.endswith(" --secret")


def _manner(typing: c.Type) -> list[str]:
    method = ["--method", typing.method] if typing.method else []
    return [*_spot(typing.field), *["--clear"] * typing.clear, *method]


def _step(*words: str, **options: _Word) -> str:
    parts = list(words)
    for name, value in options.items():
        if value is not None and value is not False:
            text = value if isinstance(value, str) else f"{value:g}"
            parts += [f"--{name}"] if value is True else [f"--{name}", text]
    return shlex.join(parts)


def _spot(spot: c.Spot | None) -> list[str]:
    if isinstance(spot, Point):
        return ["-x", f"{spot.x:g}", "-y", f"{spot.y:g}"]
    if spot and spot.id and spot == Selector(id=spot.id):
        return ["--id", spot.id]
    if spot and spot.label and spot == Selector(label=spot.label):
        return ["--label", spot.label]
    return ["--selector", str(spot)] if spot else []


def _end(which: str, spot: c.Spot | None) -> dict[str, _Word]:
    if isinstance(spot, Point):
        return {f"{which}-x": spot.x, f"{which}-y": spot.y}
    return {"from" if which == "start" else "to": str(spot)}
