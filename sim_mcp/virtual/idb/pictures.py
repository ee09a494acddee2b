"""The `screenshot` and `video_stream` calls."""

from __future__ import annotations

import io

from ..ui.display import Display
from .grpc import FAILED_PRECONDITION, INTERNAL, INVALID_ARGUMENT, Status, not_modelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from PIL.Image import Image

    from ..device import Device
    from ..files import Json
    from .companion import Call

_SCREENSHOT_SECONDS = 0.15
_PAYLOAD_BYTES = 16384
# For each call's name: what its last picture showed and how it was asked for, and the reply.
_last: dict[str, tuple[object, Json]] = {}


def screenshot(call: Call, request: Json) -> Json:
    if call.companion.release == "old":
        return {"image_data": _capture(call, call.booted(), {})["image_data"]}
    kind, quality = request.get("format", "PNG"), request.get("compression_quality", 0)
    if not isinstance(kind, str):
        raise Status(INVALID_ARGUMENT, f"{kind} is not a recognized screenshot format")
    if quality and kind != "JPEG":
        raise Status(INVALID_ARGUMENT, f"compression_quality is not meaningful for {kind}")
    if not 0 <= quality <= 1:
        raise Status(INVALID_ARGUMENT, f"compression_quality {quality} is not in (0, 1]")
    if not 0 < request.get("scale_factor", 1) <= 1:
        raise Status(INVALID_ARGUMENT, f"Scale factor {request['scale_factor']} is not in (0, 1]")
    if "fit" in request and not any(request["fit"].values()):
        raise Status(INVALID_ARGUMENT, "A fit must bound the width or the height")
    call.spend(_SCREENSHOT_SECONDS)
    return _capture(call, call.booted(), request)


def stream_video(call: Call) -> None:
    if (start := (call.receive() or {}).get("start")) is None:
        raise Status(FAILED_PRECONDITION, "Expected start control")
    call.record_events()
    if start.get("format") != "MJPEG" or start.get("file_path"):
        raise not_modelled("a video stream that is not MJPEG, or that goes to a file")
    request = {"format": "JPEG", "compression_quality": min(start.get("compression_quality", 0), 1)}
    if 0 < start.get("scale_factor", 0) < 1:
        request["scale_factor"] = start["scale_factor"]
    fps, sent = start.get("fps"), None
    device = call.booted()
    while True:
        if device.state == "Booted":
            frame = _capture(call, device, request)["image_data"]
            # Without a rate, a frame is sent only when the screen has changed.
            if fps or frame is not sent:
                _send_frame(call, frame, device.data.get("frame_bytes", 0))
            sent = frame
        if call.stream.poll(1 / (fps or 30)):
            break
        device = call.device()
    match call.receive():
        case {"start": _}:
            raise Status(FAILED_PRECONDITION, "Video streaming already started")
        case {} as message if "stop" not in message:
            raise Status(INVALID_ARGUMENT, "Client should send a `stop` frame first")


def _send_frame(call: Call, frame: bytes, at_least: int) -> None:
    # A benchmark sets a size, as a real screen compresses worse than a drawn one. A JPEG may have
    # any number of these bytes before a marker.
    frame = frame[:-2].ljust(at_least - 2, b"\xff") + frame[-2:]
    size = min(_PAYLOAD_BYTES, len(frame) // 2 + 1)
    for at in range(0, len(frame), size):
        call.send({"payload": {"data": frame[at : at + size]}})


def _capture(call: Call, device: Device, request: Json) -> Json:
    from ..ui import picture

    if (answer := call.choices(device)["screenshots"]) == "fail":
        raise Status(INTERNAL, "Failed to capture the screen: no active display")
    display = Display(device)
    wanted = (picture.contents(display), answer, request)
    if (last := _last.get(call.name)) and last[0] == wanted:
        return last[1]
    source = picture.draw(display, upright=answer == "upright")
    image, buffer = _resized(_cropped(source, request, device.kind.scale), request), io.BytesIO()
    kind = request.get("format", "PNG")
    quality = round(100 * (request.get("compression_quality") or 0.8))
    image.save(
        buffer, kind, **{"PNG": {"compress_level": 1}, "JPEG": {"quality": quality}}.get(kind, {})
    )
    reply = {
        "image_data": buffer.getvalue(),
        "image_format": kind.lower(),
        "destination": {"width": image.width, "height": image.height},
        "source": {"width": source.width, "height": source.height},
        "screen_scale": device.kind.scale,
    }
    _last[call.name] = wanted, reply
    return reply


def _cropped(image: Image, request: Json, scale: int) -> Image:
    if "crop" not in request:
        return image
    unit = scale if request.get("unit") == "POINTS" else 1
    x, y, width, height = (
        round(request["crop"].get(side, 0) * unit) for side in ("x", "y", "width", "height")
    )
    box = (max(x, 0), max(y, 0), min(x + width, image.width), min(y + height, image.height))
    if box[0] >= box[2] or box[1] >= box[3]:
        raise Status(INVALID_ARGUMENT, "The crop is empty, or lies outside the screen")
    return image.crop(box)


def _resized(image: Image, request: Json) -> Image:
    fit = request.get("fit", {})
    factor = min(
        request.get("scale_factor", 1),
        (fit.get("max_width") or image.width) / image.width,
        (fit.get("max_height") or image.height) / image.height,
    )
    size = max(round(image.width * factor), 1), max(round(image.height * factor), 1)
    return image if factor == 1 else image.resize(size, reducing_gap=1)
