"""A tool's reply, as commands and tests read it."""

import base64
import json
from collections.abc import Sequence
from typing import Any


class Result(dict[str, Any]):
    """A reply's JSON object, with the text and the picture that followed it."""

    def __init__(self, content: Sequence[dict[str, Any]]) -> None:
        first, *rest = content
        super().__init__(json.loads(first["text"]))
        self.text = "".join(block.get("text", "") for block in rest)
        pictures = (base64.b64decode(block["data"]) for block in rest if "data" in block)
        self.picture = next(pictures, None)
