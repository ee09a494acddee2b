"""What the record keeps of an input: the target, the point and what changed."""

import trio

from sim_mcp.base.secret_names import Secrecy, secrecy_of
from sim_mcp.core.record import digest
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.input_sender import InputSender
from sim_mcp.screen.model import listing
from sim_mcp.screen.model.alerts import alert_text
from sim_mcp.screen.model.diff import compare
from sim_mcp.screen.model.export import is_secret, secret_step
from sim_mcp.screen.record import pictures


def note_input(call: ScreenCall, sender: InputSender) -> None:
    """Record an input, whether it succeeded or not."""
    action, before, after = call.action, call.before, call.screen
    if element := sender.element:
        action.target = listing.name(element)
        known = {"role": element.role, "id": element.id, "label": element.label}
        action.element = {name: value[:500] for name, value in known.items() if value}
    if shown := before or call.last_known:
        action.size = shown.bounds.width, shown.bounds.height
    action.point, action.to = sender.point, sender.to
    _note_secret(call, sender)
    # A call's own reply says all this, but a step has none.
    if action.number:
        digest.note(action, call.notes | {"alert": after and alert_text(after)})
        if before and after and not after.is_blank:
            diff = compare(before, after)
            action.result["changed"], action.changes = diff.extent, str(diff)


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
        if may_be_a_password:
            secrets.add(typing.text)
