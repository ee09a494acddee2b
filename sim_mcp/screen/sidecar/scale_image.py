"""A program that scales one picture and exits: `scale` or `thumbnail PATH`.

A decoded screen takes over 12 MB a copy, which allocators keep once it is freed. In a process of
its own that memory goes back to the system, and the work can be cancelled.
"""

import io
import sys
from collections.abc import Sequence

from msgspec import Struct, msgpack
from PIL import Image, ImageDraw, ImageFilter, ImageStat

from sim_mcp.screen.model.geometry import Rect

LONGEST_SIDE = 2000
MOST_BYTES = 4_000_000
THUMBNAIL = (900, 900)
NOT_A_PICTURE = 65
"""The exit status."""

_FEWEST_TO_JUDGE_BY = 3
_TRUST_IN_THE_DEVICE = 2
"""An app may be turned against its device, but a symmetrical screen fits either way."""


class ScaleRequest(Struct, frozen=True):
    png: bytes
    bounds: Rect | None
    usual_scale: int
    content: Sequence[Rect]
    """Where the tree says that there is something to see."""
    crop: Rect | None
    scale: float
    may_flip: bool
    turns: int | None = None
    """The quarter turns, clockwise, that the device is known to need in landscape."""


class ScaledImage(Struct, frozen=True):
    data: bytes
    mime_type: str
    size: tuple[int, int]
    area: Rect
    """What it shows, in points."""
    turned: bytes | None
    """The whole capture upright, if it was not."""


def scale_picture(request: ScaleRequest) -> ScaledImage:
    """Turn a capture into a picture whose pixels are points."""
    image = Image.open(io.BytesIO(request.png)).convert("RGB")
    bounds = request.bounds or Rect(0, 0, *(side / request.usual_scale for side in image.size))
    turned = None
    if upright := _call(image, bounds, request):
        image, turned = upright, _encode(upright, "PNG", compress_level=1)
    area, density = request.crop or bounds, image.width / bounds.width
    scale = min(request.scale, LONGEST_SIDE / max(area.width, area.height))
    size = max(round(area.width * scale), 1), max(round(area.height * scale), 1)
    left, top, right, bottom = (
        round(n * density) for n in (area.x, area.y, area.right, area.bottom)
    )
    image = image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
    image = image.resize(size, reducing_gap=1)
    if len(data := _encode(image, "PNG")) <= MOST_BYTES * 3 // 4:
        return ScaledImage(data, "image/png", size, area, turned)
    return ScaledImage(_encode(image, "JPEG", quality=70), "image/jpeg", size, area, turned)


def thumbnail(path: str) -> bytes:
    with Image.open(path) as image:
        image.thumbnail(THUMBNAIL)
        return _encode(image.convert("RGB"), "JPEG", quality=85)


def _call(image: Image.Image, bounds: Rect, request: ScaleRequest) -> Image.Image | None:
    content = request.content
    if (image.width - image.height) * (bounds.width - bounds.height) < 0:
        ways = {3: Image.Transpose.ROTATE_90, 1: Image.Transpose.ROTATE_270}
        turned = {turns: image.transpose(way) for turns, way in ways.items()}

        def merit(turns: int) -> float:
            trust = _TRUST_IN_THE_DEVICE if turns == request.turns else 1
            return trust * (_agreement(turned[turns], bounds, content) + 1)

        return turned[max(turned, key=merit)]
    if request.may_flip and _is_upside_down(image, bounds, content):
        return image.transpose(Image.Transpose.ROTATE_180)
    return None


def _agreement(image: Image.Image, bounds: Rect, content: Sequence[Rect]) -> float:
    """How much detail lies where the tree has elements.

    A landscape screen may be captured unrotated, and no tree says which way it was turned.
    """
    edges = _edges(image, bounds)
    mask = Image.new("1", edges.size)
    pen = ImageDraw.Draw(mask)
    for frame in content:
        pen.rectangle((frame.x - 2, frame.y - 2, frame.right + 2, frame.bottom + 2), fill=1)
    return ImageStat.Stat(edges, mask).sum[0]


def _is_upside_down(image: Image.Image, bounds: Rect, content: Sequence[Rect]) -> bool:
    # Only on plain evidence: many elements lie on bare background, and none would if turned.
    frames = [f for f in (frame.clipped(bounds) for frame in content) if f.area]
    if len(frames) < _FEWEST_TO_JUDGE_BY:
        return False

    def bare(edges: Image.Image) -> int:
        return sum(not edges.crop((f.x, f.y, f.right, f.bottom)).getbbox() for f in frames)

    edges = _edges(image, bounds)
    return 3 * bare(edges) >= len(frames) and not bare(edges.transpose(Image.Transpose.ROTATE_180))


def _edges(image: Image.Image, bounds: Rect) -> Image.Image:
    size = max(round(bounds.width), 1), max(round(bounds.height), 1)
    return image.convert("L").resize(size, reducing_gap=1).filter(ImageFilter.FIND_EDGES)


def _encode(image: Image.Image, kind: str, **options: int) -> bytes:
    with io.BytesIO() as buffer:
        image.save(buffer, kind, **options)
        return buffer.getvalue()


def main(verb: str, *args: str) -> bytes:
    if verb == "thumbnail":
        return thumbnail(*args)
    return msgpack.encode(scale_picture(msgpack.decode(sys.stdin.buffer.read(), type=ScaleRequest)))


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(main(*sys.argv[1:]))
    except (OSError, SyntaxError, Image.DecompressionBombError):
        sys.exit(NOT_A_PICTURE)
