"""What an alert says, and which of its buttons an answer means."""

from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.screen.model.commands import AnswerAlert
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.listing import LONGEST_TEXT
from sim_mcp.screen.model.matching import matches
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector, fold

_DISMISSALS = {"cancel", "don't allow", "not now", "no", "no thanks", "close", "dismiss", "later"}
_DISMISSALS |= {"ask app not to track", "don't allow paste"}


class AlertText(Struct, frozen=True, omit_defaults=True):
    title: str
    buttons: list[str]
    message: str = ""


def alert_text(screen: Screen) -> AlertText | None:
    if not (alert := screen.alert):
        return None
    inside = screen.inside(alert)
    texts = [alert.label, *(e.label for e in inside if e.role in ("text", "heading"))]
    title, *rest = [*filter(None, texts)] or [""]
    buttons = [e.label[:200] for e in inside if e.role == "button"][:20]
    return AlertText(title[:200], buttons, " ".join(rest)[:LONGEST_TEXT])


def button_for(screen: Screen, answer: AnswerAlert) -> Element:
    """The button that an answer means. Any doubt is a refusal, as position proves nothing."""
    if not screen.alert:
        raise Failure(Code.NOT_FOUND, "No alert is open. Pass wait_timeout to wait for one.")
    meant = [element for element in screen.inside(screen.alert) if element.role == "button"]
    if answer.button is not None:
        meant = matches(screen, Selector(label=answer.button), meant)
    elif len(meant) > 1:
        dismiss = answer.verdict == "dismiss"
        meant = [each for each in meant if (fold(each.label).casefold() in _DISMISSALS) == dismiss]
    if len(meant) != 1:
        message = "It is not clear which button is meant. Pass the label of one as `button`."
        raise Failure("ambiguous" if meant else Code.NOT_FOUND, message, alert=alert_text(screen))
    return meant[0]
