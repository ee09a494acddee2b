"""The request and the reply of each modelled call, with the field numbers of idb 1.7.7."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .protobuf import Message

_TURNS = ("PORTRAIT", "PORTRAIT_UPSIDE_DOWN", "LANDSCAPE_LEFT", "LANDSCAPE_RIGHT")
_BACKENDS = ("BACKEND_UNSPECIFIED", "AX", "AXBRIDGE", "AXBRIDGE_PERSISTENT", "AX_CORESIMULATOR")
_BUTTONS = (
    *("APPLE_PAY", "HOME", "LOCK", "SIDE_BUTTON", "SIRI"),
    *("PLAY_PAUSE", "VOLUME_UP", "VOLUME_DOWN", "EJECT"),
)

_POINT: Message = {1: ("x", float), 2: ("y", float)}
_SIZE: Message = {1: ("width", int), 2: ("height", int)}
_ORIENTATION: Message = {1: ("orientation", _TURNS)}
_COMPANION: Message = {1: ("udid", str), 4: ("is_local", bool), 6: ("metadata", bytes)}
_CONNECT: Message = {
    1: ("metadata", [{1: ("key", str), 2: ("value", str)}]),
    4: ("local_file_path", str),
}
_DIMENSIONS: Message = _SIZE | {
    3: ("density", float),
    4: ("width_points", int),
    5: ("height_points", int),
}
_TARGET: Message = {
    1: ("udid", str),
    2: ("name", str),
    3: ("screen_dimensions", _DIMENSIONS),
    4: ("state", str),
    5: ("target_type", str),
    6: ("os_version", str),
    7: ("architecture", str),
}
_INFO: Message = {
    2: ("point", _POINT),
    3: ("format", ("LEGACY", "NESTED", "COMPLETE")),
    4: ("marker", str),
    7: ("keys", [str]),
    8: ("backend", _BACKENDS),
    9: ("profile", bool),
    10: ("collect_frame_coverage", bool),
    11: ("match", str),
    13: ("filter", int),
    14: ("client_type", int),
}
_ACTION: Message = {
    1: ("marker", str),
    2: ("point", _POINT),
    5: ("tap", {}),
    6: ("scroll", {}),
    7: ("set_value", {1: ("value", str)}),
    8: ("drag", {}),
    10: ("wait", {}),
    11: ("backend", _BACKENDS),
}
_PRESSED: Message = {
    1: ("touch", {1: ("point", _POINT)}),
    2: ("button", {1: ("button", _BUTTONS)}),
    3: ("key", {1: ("keycode", int)}),
}
_SWIPE: Message = {
    1: ("start", _POINT),
    2: ("end", _POINT),
    5: ("delta", float),
    6: ("duration", float),
}
_PINCH: Message = {
    1: ("center", _POINT),
    2: ("scale", float),
    3: ("duration", float),
    4: ("radius", float),
}
_EVENT: Message = {
    1: ("press", {1: ("action", _PRESSED), 2: ("direction", ("DOWN", "UP"))}),
    2: ("swipe", _SWIPE),
    3: ("delay", {1: ("duration", float)}),
    4: ("pinch", _PINCH),
    5: ("orientation", _ORIENTATION),
    6: ("shake", {}),
}
_SCREENSHOT: Message = {
    1: ("format", ("PNG", "JPEG", "TIFF")),
    2: ("compression_quality", float),
    3: ("crop", _POINT | {3: ("width", float), 4: ("height", float)}),
    4: ("scale_factor", float),
    5: ("fit", {1: ("max_width", int), 2: ("max_height", int)}),
    6: ("unit", ("PIXELS", "POINTS")),
}
_PICTURE: Message = {
    1: ("image_data", bytes),
    2: ("image_format", str),
    3: ("destination", _SIZE),
    4: ("source", _SIZE),
    5: ("screen_scale", float),
}
_START: Message = {
    1: ("file_path", str),
    2: ("fps", int),
    3: ("format", ("H264", "RBGA", "MJPEG", "MINICAP", "I420")),
    4: ("compression_quality", float),
    5: ("scale_factor", float),
    6: ("avg_bitrate", float),
    7: ("key_frame_rate", float),
}

CALLS: dict[str, tuple[Message, Message]] = {
    "connect": (_CONNECT, {1: ("companion", _COMPANION)}),
    "describe": (
        {1: ("fetch_diagnostics", bool)},
        {1: ("target_description", _TARGET), 2: ("companion", _COMPANION)},
    ),
    "accessibility_info": (_INFO, {1: ("json", str)}),
    "accessibility_action": (_ACTION, {}),
    "hid": (_EVENT, {}),
    "get_orientation": ({}, {1: ("orientation", ("UNKNOWN", *_TURNS))}),
    "set_orientation": (_ORIENTATION, {}),
    "screenshot": (_SCREENSHOT, _PICTURE),
    "video_stream": (
        {1: ("start", _START), 2: ("stop", {})},
        {2: ("payload", {2: ("data", bytes)})},
    ),
    "simulate_memory_warning": ({}, {}),
    "clear_keychain": ({}, {}),
}
