"""`axe describe-ui`, printed as Foundation prints JSON."""

from __future__ import annotations

from .. import quick_json
from ..ui import recording
from ..ui.display import NO_TRANSLATION
from ._arguments import Failure
from ._session import POINT_READ

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..ui.node import Node
    from ._arguments import Arguments
    from ._session import Session

USAGE = "axe describe-ui --udid <udid> [--point <x,y>]"

_DESCRIPTIONS = {
    "AXSwitch": "switch",
    "AXSearchField": "search text field",
    "AXSecureTextField": "secure text field",
    "BackButton": "back button",
    "TextField": "text field",
    "StaticText": "text",
    "GenericElement": "",
}


def run(args: Arguments, session: Session) -> str:
    point = args.get("--point")
    numbers = [part.strip(" ").replace(".", "", 1) for part in (point or "").split(",")]
    if point is not None and not (len(numbers) == 2 and all(map(str.isdecimal, numbers))):
        raise args.invalid("--point must be in the form x,y using non-negative numbers.")
    display, root = session.read() if point is None else session.read(POINT_READ)
    pid = display.pid
    if point is None:
        if display.recording and not recording.is_typed(quick_json.loads(display.recording)):
            return display.recording
        return _array([root], pid, "")
    x, y = map(float, point.split(","))
    # AXe passes the point on as it is, and hit testing takes those of the upright glass.
    is_turned = display.device.data.get("upright_hits")
    if node := root.hit((x, y) if is_turned else display.logical((x, y))):
        return _object(node, pid, "")
    raise Failure(NO_TRANSLATION)


def _array(nodes: Sequence[Node], pid: int, pad: str) -> str:
    items = ",\n".join(f"{pad}  {_object(node, pid, pad + '  ')}" for node in nodes)
    return f"[\n{items}\n{pad}]"


def _object(node: Node, pid: int, pad: str) -> str:
    # Written out by hand: the library's pretty printer would take longer than all the rest.
    x, y, width, height = (f"{side:.17g}" for side in node.frame)
    known = (
        _DESCRIPTIONS[key] for key in (node.subrole, node.id, node.type) if key in _DESCRIPTIONS
    )
    inner = pad + "  "
    lines = (
        f'"AXFrame" : "{{{{{x}, {y}}}, {{{width}, {height}}}}}",',
        f'"AXUniqueId" : {_scalar(node.id)},',
        '"frame" : {',
        f'  "y" : {y},',
        f'  "x" : {x},',
        f'  "width" : {width},',
        f'  "height" : {height}',
        "},",
        f'"role_description" : "{next(known, node.type.lower())}",',
        f'"AXLabel" : {_scalar(node.label)},',
        '"content_required" : false,',
        f'"type" : "{node.type}",',
        '"title" : null,',
        '"help" : null,',
        f'"custom_actions" : [\n\n{inner}],',
        f'"AXValue" : {_scalar(node.value)},',
        f'"enabled" : {"true" if node.enabled else "false"},',
        f'"role" : "AX{node.type}",',
        f'"children" : {_array(node.listing(), pid, inner)},',
        f'"subrole" : {_scalar(node.subrole)},',
        f'"pid" : {pid}',
    )
    return f"{{\n{inner}" + f"\n{inner}".join(lines) + f"\n{pad}}}"


def _scalar(value: object) -> str:
    return (
        "null" if value is None else quick_json.dumps(value, ensure_ascii=False).replace("/", "\\/")
    )
