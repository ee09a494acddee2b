"""The verbs of simctl that change how a simulator is set up, or hand it something."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from sim_mcp.base.errors import Code, Failure
from sim_mcp.kinds.simulator.simctl import Simctl


class DeviceSettings:
    def __init__(self, simctl: Simctl, udid: str) -> None:
        self._simctl = simctl
        self._udid = udid

    async def read_ui(self, option: str) -> str | None:
        """Read `appearance` or `content_size`, or None if the device does not say."""
        value = (await self._simctl.run("ui", self._udid, option)).text.strip().lower()
        return None if value in ("", "unknown", "unsupported") else value

    async def set_ui(self, option: str, value: str) -> None:
        await self._simctl.run("ui", self._udid, option, value)

    async def read_regional(self, key: str) -> list[str]:
        """The words of `AppleLanguages` or `AppleLocale`, or none if it is not set."""
        read = "defaults", "read", "-g", key
        done = await self._simctl.run("spawn", self._udid, *read, tolerate=["does not exist"])
        # A list is printed as an old-style property list, which quotes only some of its items.
        return re.findall(r'[^\s(),"]+', done.text)

    async def set_regional(self, key: str, words: Sequence[str]) -> None:
        """Set `AppleLanguages` or `AppleLocale`, or with no words delete it, and read it back."""
        kind = "-array" if key == "AppleLanguages" else "-string"
        change = ("write", "-g", key, kind, *words) if words else ("delete", "-g", key)
        await self._simctl.run("spawn", self._udid, "defaults", *change, tolerate=["not found"])
        if (now := await self.read_regional(key)) != list(words):
            message = f"{key} is {' '.join(now) or 'unset'} after it was changed. Try again."
            raise Failure(Code.SIMCTL_FAILED, message, outcome="unknown")

    async def set_location(self, place: str) -> None:
        """Set the location to `latitude,longitude`, or with no text clear it."""
        await self._simctl.run("location", self._udid, *(["set", place] if place else ["clear"]))

    async def status_bar_overrides(self) -> list[str]:
        listing = (await self._simctl.run("status_bar", self._udid, "list")).text
        lines = (line.strip("= ") for line in listing.splitlines())
        return [line for line in lines if line and line != "Current Status Bar Overrides:"]

    async def override_status_bar(self, overrides: Mapping[str, str]) -> None:
        flags = [word for name, value in overrides.items() for word in (f"--{name}", value)]
        done = await self._simctl.run("status_bar", self._udid, "override", *flags)
        # It can exit with 0 having done nothing.
        if not await self.status_bar_overrides():
            message = f"The status bar took no override ({done.complaint}). Check the values."
            raise Failure(Code.SIMCTL_FAILED, message, outcome="refused")

    async def clear_status_bar(self) -> None:
        await self._simctl.run("status_bar", self._udid, "clear")

    async def set_permission(self, action: str, service: str, bundle_id: str) -> None:
        await self._simctl.run("privacy", self._udid, action, service, bundle_id)

    async def add_media(self, paths: Sequence[Path]) -> None:
        advice = "Pass photos, videos or vCard files."
        await self._simctl.run("addmedia", self._udid, *map(str, paths), advice=advice)

    async def end_automation_mode(self) -> None:
        setting = "com.apple.Accessibility", "AutomationEnabled", "-bool", "false"
        await self._simctl.run("spawn", self._udid, "defaults", "write", *setting)

    async def push(self, bundle_id: str, payload: bytes) -> None:
        # For an app that is not there, `push` reports success.
        advice = "Check the bundle id, and that app_install has put the app on this simulator."
        await self._simctl.run("get_app_container", self._udid, bundle_id, advice=advice)
        advice = "The app must have asked for notifications, and been allowed them."
        done = await self._simctl.run(
            "push", self._udid, bundle_id, "-", stdin=payload, advice=advice
        )
        if "Notification sent" not in done.text + done.stderr:
            raise Failure(Code.SIMCTL_FAILED, f"`simctl push` did not send it: {done.complaint}")
