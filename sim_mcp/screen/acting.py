"""An action from end to end: ask the observers, send it, and see what it caused."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import trio
from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.screen.call import Interrupted, ScreenCall
from sim_mcp.screen.input_sender import InputSender
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model import listing, matching, typed
from sim_mcp.screen.model.alerts import alert_text
from sim_mcp.screen.model.diff import Diff, compare
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.export import as_step, is_secret
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.record import pictures
from sim_mcp.screen.record.inputs import note_input, note_target
from sim_mcp.screen.settling import settle, watch


class Report(Struct):
    fields: dict[str, Any]
    text: str | None = None


@asynccontextmanager
async def observed(call: ScreenCall) -> AsyncIterator[Report]:
    """The one place where a reply, or a failure, gains what the lease's observers saw."""
    report = Report({})
    try:
        call.lease.observers.check()
        yield report
    except Failure as failure:
        details = call.notes | await call.lease.observers.report() | failure.details
        raise failure.with_details(**details | {"outcome": call.outcome_of(failure)}) from failure
    report.fields |= call.notes | await call.lease.observers.report()


async def act(call: ScreenCall, command: c.Input, *, wait: float, observe: bool) -> Report:
    async with observed(call) as report:
        report.fields["outcome"] = "done"
        await carry_out(call, command, wait=wait, observe=observe)
        if observe:
            describe_change(call, report, call.before)
    return report


async def wait_for(call: ScreenCall, command: c.Wait) -> Report:
    async with observed(call) as report:
        began = trio.current_time()
        found = await expect(call, command)
        report.fields["waited_ms"] = round((trio.current_time() - began) * 1000)
        report.fields["note"] = (call.screen and not found and call.screen.notice) or None
        if found and call.screen:
            report.text = listing.page(call.screen, found, max_chars=2000)[0]
    return report


async def carry_out(call: ScreenCall, command: c.Input, *, wait: float, observe: bool) -> None:
    """Send one input. Afterwards `call.screen` is what it led to, if that could be seen."""
    call.sent, call.before, call.strokes = False, None, []
    sender = InputSender(call, wait=wait, observe=observe)
    try:
        try:
            await sender.do(command)
        except Failure:
            if not call.change_driver():
                raise
            await sender.do(command)
        if observe and call.sent and not call.screen:
            await _watch(call, sender, glides=isinstance(command, c.Swipe | c.Gesture | c.Scroll))
        call.before = call.before or (None if call.sent else call.screen)
    except Interrupted:
        call.notes["outcome"] = "unknown"
        call.notes["warning"] = "The app stopped while the input was being sent."
    finally:
        if sender.element:
            call.notes["target"] = listing.name(sender.element)
        note_input(call, sender)
        if call.action.number:
            pictures.request(call)
    if sender.step:
        call.action.steps.append(sender.step)


def describe_change(call: ScreenCall, report: Report, before: Screen | None) -> None:
    if not (after := call.screen):
        report.fields["changed"] = "unknown"
        return
    if before and not after.is_blank:
        diff = compare(before, after)
        report.fields["changed"], report.text = diff.extent, str(diff)
        if diff.extent in ("nothing", "elements"):
            report.fields["changing_by_itself"] = [e.ref for e in diff.restless[:10]] or None
    else:
        report.fields["changed"], report.text = "unknown", listing.render(after)
    call.action.changes = report.text
    report.fields |= {"alert": alert_text(after), "note": after.notice or None}


async def expect(call: ScreenCall, command: c.Wait) -> list[Element]:
    """The elements that meet the condition. Raises `unmet` if it does not come about in time."""
    selector, action = command.selector, call.action
    action.private += filter(None, (selector.value, selector.predicate))
    try:
        found = await _await_condition(call, command)
    finally:
        if action.number:
            pictures.request(call)
    # A value that the screen does not show may be what a secure field holds.
    may_be_secret = command.absent and selector.names_a_value and call.may_take_a_secret
    if not (selector.ref or may_be_secret):
        action.steps.append(as_step(command))
        action.private.clear()
        note_target(call, call.screen, next(iter(found), None))
    return found


async def _await_condition(call: ScreenCall, command: c.Wait) -> list[Element]:
    selector = command.selector

    async def check(screen: Screen) -> list[Element]:
        present = [
            element for element in await call.matches(screen, selector) if not element.hidden
        ]
        found = [element for element in present if command.enabled in (None, element.enabled)]
        if bool(found) != command.absent:
            return found
        lead = f"After {command.timeout:g} s: " if command.timeout else ""
        if present:
            state = (
                "still there" if command.absent else "disabled" if command.enabled else "enabled"
            )
            raise Failure(Code.UNMET, f"{lead}{listing.name(present[0])} is {state}.")
        missing = matching.absent(screen, selector)
        raise Failure(Code.UNMET, f"{lead}{missing}", **missing.details)

    try:
        return await call.unless_blocked(lambda: call.until(check, command.timeout))
    except Interrupted:
        call.lease.observers.check()
        return await call.until(check, 0)


async def _watch(call: ScreenCall, sender: InputSender, *, glides: bool) -> None:
    def is_a_result(diff: Diff) -> bool:
        # The next step follows at once, and would overtake a picture that is asked for at the end.
        is_plain = not (sender.typing or is_secret(sender.step or ""))
        if call.action.number and is_plain and diff.is_a_result and not call.action.picture:
            pictures.request(call)
        return diff.is_a_result and not (
            sender.typing and typed.doubts(sender.typing, diff, sender.element)
        )

    await watch(call, partial(settle, call, is_a_result, glides=glides))
    if sender.typing and call.before and call.screen:
        _check_typing(call, sender, sender.typing, compare(call.before, call.screen))


def _check_typing(call: ScreenCall, sender: InputSender, command: c.Type, diff: Diff) -> None:
    call.notes |= (doubts := typed.doubts(command, diff, sender.element))
    if field := typed.typed_into(diff, sender.element):
        sender.element, call.state.field = field, field.ref
        # Text that went astray, or that an open field held already, may be a password.
        took_it = field in diff.changed and not doubts
        if took_it and field.role != "securefield" and command.text.rstrip("\n") in field.value:
            sender.step = as_step(command)
