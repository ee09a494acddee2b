"""What the record keeps of an input: the target, the point and what changed."""

from abc import ABC, abstractmethod
from typing import Any
from zlib import crc32

import trio

from sim_mcp.base.secret_names import Secrecy, secrecy_of
from sim_mcp.core.record import digest
from sim_mcp.core.record.secrets import Secrets
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.input_sender import InputSender
from sim_mcp.screen.model import listing
from sim_mcp.screen.model.alerts import alert_text
from sim_mcp.screen.model.diff import compare
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.export import is_secret, secret_step
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.record import pictures
from sim_mcp.toolkit.services import Service

MAX_STROKES = 100


class Locator(Service, ABC):
    """The naming of elements for an exported flow, which takes the screen that they were on."""

    @abstractmethod
    def selector(self, screen: Screen, element: Element, secrets: Secrets) -> dict[str, Any] | None:
        """A selector that finds this element alone and holds no secret, if there is one."""


def note_input(call: ScreenCall, sender: InputSender) -> None:
    """Record an input, whether it succeeded or not."""
    action, before, after = call.action, call.before, call.screen
    if element := sender.element:
        action.target = listing.name(element)
    if shown := before or call.last_known:
        _note_screen(call, shown)
    action.point, action.to = sender.point, sender.to
    action.strokes = call.strokes[:MAX_STROKES]
    _note_secret(call, sender)
    note_target(call, after if sender.scrolled_to else before, element or sender.scrolled_to)
    # A call's own reply says all this, but a step has none.
    if action.number:
        digest.note(action, call.notes | {"alert": after and alert_text(after)})
        if before and after and not after.is_blank:
            diff = compare(before, after)
            action.result["changed"], action.changes = diff.extent, str(diff)


def note_target(call: ScreenCall, screen: Screen | None, element: Element | None) -> None:
    """Record the element of an input or a wait, and how to find it again."""
    if not element:
        return
    action, lease = call.action, call.lease
    known = {"role": element.role, "id": element.id, "label": element.label}
    action.element = {name: value[:500] for name, value in known.items() if value}
    if screen and (node := screen.by_ref.get(element.ref)):
        _note_screen(call, screen)
        secrets = lease.live.actions.secrets
        action.selector = Locator.of(lease.daemon).selector(screen, node, secrets)
        if node.frame and node.scroller >= 0 and not screen.in_alert(node):
            action.in_list_at = node.frame.centre


def _note_screen(call: ScreenCall, screen: Screen) -> None:
    call.action.size = screen.bounds.width, screen.bounds.height
    # Two bytes give no title away.
    call.action.page = crc32(screen.title.encode(errors="replace")) & 0xFFFF


def _note_secret(call: ScreenCall, sender: InputSender) -> None:
    secrets, typing, screen = call.lease.live.actions.secrets, sender.typing, call.before
    field = sender.element
    names = (field.id, field.label, field.placeholder) if field else ()
    # A password field is an open one while its text is revealed.
    is_named_so = any(secrecy_of(name[:100]) is Secrecy.ALL for name in names)
    if typing and typing.text and (is_named_so or secrets.occur_in([typing.text])):
        sender.step = secret_step(typing)
    if not (sender.step and is_secret(sender.step)):
        return
    pictures.withhold(call)
    may_be_a_password = is_named_so or not screen or screen.is_blank or screen.last("securefield")
    if may_be_a_password:
        call.state.secret_typed_at = trio.current_time()
    if typing:
        call.action.private.append(typing.text)
        call.action.ends_with_return = typing.text.endswith("\n")
        if may_be_a_password:
            secrets.add(typing.text)
