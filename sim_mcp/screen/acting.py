"""An action from end to end: ask the witnesses, send it, and see what it caused."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import trio
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.screen.call import Interrupted, Turn
from sim_mcp.screen.input_sender import Hands
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model import listing, matching, typed
from sim_mcp.screen.model.alerts import alert_text
from sim_mcp.screen.model.diff import Diff, compare
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.export import as_step
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.settling import settle, watch


class Report(Struct):
    fields: dict[str, Any]
    text: str | None = None


@asynccontextmanager
async def witnessed(turn: Turn) -> AsyncIterator[Report]:
    """The one place where a reply, or a failure, gains what the lease's witnesses saw."""
    report = Report({})
    try:
        turn.space.witnesses.check()
        yield report
    except Failure as failure:
        details = turn.notes | await turn.space.witnesses.report() | failure.details
        if details.get("outcome") != "done":
            details["outcome"] = "unknown" if turn.sent else "refused"
        raise Failure(failure.code, str(failure), **details) from failure
    report.fields |= turn.notes | await turn.space.witnesses.report()


async def act(turn: Turn, command: c.Input, *, wait: float, observe: bool) -> Report:
    async with witnessed(turn) as report:
        report.fields["outcome"] = "done"
        await carry_out(turn, command, wait=wait, observe=observe)
        if observe:
            describe_change(turn, report, turn.before)
    return report


async def wait_for(turn: Turn, command: c.Wait) -> Report:
    async with witnessed(turn) as report:
        began = trio.current_time()
        found = await expect(turn, command)
        report.fields["waited_ms"] = round((trio.current_time() - began) * 1000)
        report.fields["note"] = (turn.screen and not found and turn.screen.notice) or None
        if found and turn.screen:
            report.text = listing.page(turn.screen, found, max_chars=2000)[0]
    return report


async def carry_out(turn: Turn, command: c.Input, *, wait: float, observe: bool) -> None:
    """Afterwards `turn.screen` is what the input led to, if that could be seen."""
    turn.sent, turn.before = False, None
    hands = Hands(turn, wait=wait, observe=observe)
    try:
        try:
            await hands.do(command)
        except Failure:
            if not turn.change_driver():
                raise
            await hands.do(command)
        if observe and turn.sent and not turn.screen:
            await _watch(turn, hands, glides=isinstance(command, c.Swipe | c.Gesture | c.Scroll))
        turn.before = turn.before or (None if turn.sent else turn.screen)
    except Interrupted:
        turn.notes["outcome"] = "unknown"
        turn.notes["warning"] = "The app stopped while the input was being sent."
    finally:
        if hands.element:
            turn.notes["target"] = listing.name(hands.element)
    if hands.step:
        turn.action.steps.append(hands.step)


def describe_change(turn: Turn, report: Report, before: Screen | None) -> None:
    if not (after := turn.screen):
        report.fields["changed"] = "unknown"
        return
    if before and not after.is_blank:
        diff = compare(before, after)
        report.fields["changed"], report.text = diff.extent, str(diff)
        if diff.extent in ("nothing", "elements"):
            report.fields["changing_by_itself"] = [e.ref for e in diff.restless[:10]] or None
    else:
        report.fields["changed"], report.text = "unknown", listing.render(after)
    report.fields |= {"alert": alert_text(after), "note": after.notice or None}


async def expect(turn: Turn, command: c.Wait) -> list[Element]:
    """The elements that meet the condition. Raises `unmet` if it does not come about in time."""
    target = command.target

    async def check(screen: Screen) -> list[Element]:
        present = [element for element in await turn.matches(screen, target) if not element.hidden]
        found = [element for element in present if command.enabled in (None, element.enabled)]
        if bool(found) != command.absent:
            return found
        lead = f"After {command.timeout:g} s: " if command.timeout else ""
        if present:
            state = (
                "still there" if command.absent else "disabled" if command.enabled else "enabled"
            )
            raise Failure("unmet", f"{lead}{listing.name(present[0])} is {state}.")
        missing = matching.absent(screen, target)
        raise Failure("unmet", f"{lead}{missing}", **missing.details)

    try:
        return await turn.unless_obstructed(lambda: turn.until(check, command.timeout))
    except Interrupted:
        turn.space.witnesses.check()
        return await turn.until(check, 0)


async def _watch(turn: Turn, hands: Hands, *, glides: bool) -> None:
    def is_a_result(diff: Diff) -> bool:
        return diff.is_a_result and not (
            hands.typing and typed.doubts(hands.typing, diff, hands.element)
        )

    await watch(turn, partial(settle, turn, is_a_result, glides=glides))
    if hands.typing and turn.before and turn.screen:
        _check_typing(turn, hands, hands.typing, compare(turn.before, turn.screen))


def _check_typing(turn: Turn, hands: Hands, command: c.Type, diff: Diff) -> None:
    turn.notes |= (doubts := typed.doubts(command, diff, hands.element))
    if field := typed.typed_into(diff, hands.element):
        hands.element, turn.memory.field = field, field.ref
        # Text that went astray, or that an open field held already, may be a password.
        took_it = field in diff.changed and not doubts
        if took_it and field.role != "securefield" and command.text.rstrip("\n") in field.value:
            hands.step = as_step(command)
