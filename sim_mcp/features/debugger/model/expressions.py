"""What is sent to lldb for an expression, and what its answer means."""

import re

from sim_mcp.base.errors import Code, Failure

BAD_EXPRESSION = "bad_expression"
COMMAND_PREFIX = "`"
PO_SECONDS = 3
"""Shorter than the time that an adapter has to detach when the daemon dies."""

# In `po + 1` it is a variable.
_PO = re.compile(r"\s*po\s+(?![-+*/%=<>!&|^?.]+\s|(?:as|is)\b)(\S.*?)\s*", re.DOTALL)
_NAME = re.compile(r"[\w.]+")
_SUBSCRIPTED = re.compile(r"[\w.]+(?:\[[-\w]+\][\w.]*)+")
_ERROR = re.compile(
    r"\A(?:.*: (?:note|warning): |warning: )(?s:.*?)^error: |\Aerror: ", re.MULTILINE
)
# When time runs out, lldb gives the reason of the stop before. So only a fault is believed.
_FAULT = re.compile(r"signal SIG(?!STOP)|EXC_|[Ee]xception|Fatal error|failed|runtime failure")
_NO_VALUE = re.compile(r"(error: )?unknown error")


def is_name(text: str) -> bool:
    """Whether it only names a variable or a member, so that reading it again does no harm."""
    return bool(_NAME.fullmatch(text.strip()))


def is_swift(file: str | None) -> bool:
    return (file or "").endswith(".swift")


def for_watch(text: str, file: str | None) -> str:
    # lldb-dap first tries text as a path through the members that it shows. In Swift, that gives
    # a dictionary's first pair for `names[0]`, and rubbish for an index out of range.
    is_at_risk = is_swift(file) and _SUBSCRIPTED.fullmatch(text.strip())
    return f"{text} /**/" if is_at_risk else text


def po_command(text: str) -> str | None:
    """lldb's command for `po EXPRESSION`, or None for any other text."""
    if not (found := _PO.fullmatch(text)):
        return None
    # After a line break lldb would run a command, and it replaces what is between backticks.
    if re.search(r"[`\r\n]", found[1]):
        message = "`po` takes one line without backticks. Leave out `po` to evaluate this."
        raise Failure("invalid_argument", message, outcome="refused")
    return f"expression --object-description --timeout {PO_SECONDS * 10**6} -- {found[1]}"


def po_output(command: str, printed: str) -> str:
    """The description in what the command printed. Its errors come as text too, and are raised."""
    text = printed.removeprefix(f"(lldb) {command}\n").strip("\n")
    if _ERROR.search(text):
        raise failure_of(text, is_po=True)
    return text


def is_void(complaint: str) -> bool:
    return bool(_NO_VALUE.fullmatch(complaint))


def failure_of(complaint: str, *, is_po: bool) -> Failure:
    complaint = complaint[:2000]
    if "no native language runtime" in complaint:
        message = "The expression ran, but only Swift and Objective-C values have a description."
        return Failure(BAD_EXPRESSION, f"{message} Leave out `po`.", outcome="done")
    if "was interrupted" not in complaint:
        return Failure(BAD_EXPRESSION, complaint)
    if _FAULT.search(complaint):
        return Failure(BAD_EXPRESSION, complaint, outcome="unknown")
    advice = "Evaluate something quicker" if is_po else f"With `po` in front it has {PO_SECONDS} s"
    message = "lldb stopped the expression, as it ran for too long. It may have had part of its "
    return Failure(Code.TIMEOUT, f"{message}effect. {advice}.", outcome="unknown")
