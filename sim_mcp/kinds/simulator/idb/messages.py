"""The few messages of `idb.proto` that are used, with only the fields that are."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pure_protobuf.annotations import Field
from pure_protobuf.message import BaseMessage

if TYPE_CHECKING:
    # They only choose the encoding. To callers they are plain numbers.
    from builtins import float as double
    from builtins import int as uint
else:
    from pure_protobuf.annotations import double, uint

COMPLETE_FORMAT = 2
PERSISTENT_BRIDGE = 3
PNG, JPEG = 0, 1
MJPEG = 2
DOWN, UP = 0, 1


@dataclass
class Empty(BaseMessage):
    pass


@dataclass
class Point(BaseMessage):
    x: Annotated[double, Field(1)]
    y: Annotated[double, Field(2)]


@dataclass
class AccessibilityRequest(BaseMessage):
    point: Annotated[Point | None, Field(2)] = None
    format: Annotated[uint, Field(3)] = COMPLETE_FORMAT
    backend: Annotated[uint, Field(8)] = PERSISTENT_BRIDGE


@dataclass
class Content(BaseMessage):
    """A reply of which only the first field is wanted: a tree's JSON, or a picture."""

    data: Annotated[bytes, Field(1)] = b""


@dataclass
class Number(BaseMessage):
    """A message that is one number: a button, a key code or an orientation."""

    value: Annotated[uint, Field(1)] = 0


@dataclass
class Touch(BaseMessage):
    point: Annotated[Point, Field(1)]


@dataclass
class PressAction(BaseMessage):
    touch: Annotated[Touch | None, Field(1)] = None
    button: Annotated[Number | None, Field(2)] = None
    key: Annotated[Number | None, Field(3)] = None


@dataclass
class Press(BaseMessage):
    action: Annotated[PressAction, Field(1)]
    direction: Annotated[uint, Field(2)]


@dataclass
class Delay(BaseMessage):
    duration: Annotated[double, Field(1)]


@dataclass
class Pinch(BaseMessage):
    centre: Annotated[Point, Field(1)]
    scale: Annotated[double, Field(2)]
    duration: Annotated[double, Field(3)]
    radius: Annotated[double, Field(4)]


@dataclass
class HidEvent(BaseMessage):
    press: Annotated[Press | None, Field(1)] = None
    delay: Annotated[Delay | None, Field(3)] = None
    pinch: Annotated[Pinch | None, Field(4)] = None
    shake: Annotated[Empty | None, Field(6)] = None


@dataclass
class ScreenshotRequest(BaseMessage):
    format: Annotated[uint, Field(1)] = PNG
    quality: Annotated[double | None, Field(2)] = None
    scale: Annotated[double | None, Field(4)] = None


@dataclass
class VideoStart(BaseMessage):
    fps: Annotated[uint, Field(2)]
    format: Annotated[uint, Field(3)]
    quality: Annotated[double, Field(4)]
    scale: Annotated[double, Field(5)]


@dataclass
class VideoRequest(BaseMessage):
    start: Annotated[VideoStart, Field(1)]


@dataclass
class Payload(BaseMessage):
    data: Annotated[bytes, Field(2)] = b""


@dataclass
class VideoReply(BaseMessage):
    payload: Annotated[Payload | None, Field(2)] = None
