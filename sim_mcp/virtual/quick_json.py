"""`json.loads` and `json.dumps`, from the C half of that module alone.

The other half imports `re`, which is a third of the cost of a stand-in's call.
"""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Defaults:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


_scan = _json.make_scanner(_Defaults)  # type: ignore[arg-type]


def loads(text: str) -> Any:
    try:
        value, end = _scan(text, 0)
        if not text[end:].strip():
            return value
    except (StopIteration, SystemError):
        pass
    # It has the words for what is wrong.
    import json

    return json.loads(text)


def dumps(value: object, *, ensure_ascii: bool = True) -> str:
    quote = _json.encode_basestring_ascii if ensure_ascii else _json.encode_basestring
    encode = _json.make_encoder(None, _refuse, quote, None, ": ", ", ", False, False, True)
    return "".join(encode(value, 0))


def pretty(value: object, colon: str = ": ", indent: str = "\n") -> str:
    """JSON with each member on a line of its own."""
    inner = f"{indent}  "
    if isinstance(value, dict) and value:
        lines = (f"{pretty(k)}{colon}{pretty(v, colon, inner)}" for k, v in value.items())
        return f"{{{inner}{f',{inner}'.join(lines)}{indent}}}"
    if isinstance(value, list) and value:
        return f"[{inner}{f',{inner}'.join(pretty(v, colon, inner) for v in value)}{indent}]"
    return dumps(value, ensure_ascii=False)


def _refuse(value: object) -> None:
    raise TypeError(f"{type(value).__name__} has no JSON form")
