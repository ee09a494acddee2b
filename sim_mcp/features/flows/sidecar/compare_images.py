"""A program that compares two pictures and exits, so that their memory goes back to the system."""

import io
import sys

from msgspec import Struct, msgpack
from PIL import Image, ImageChops, ImageDraw, ImageFilter

NOT_A_PICTURE = 65
"""The exit status."""

_NOISE = 24
"""How far a channel may differ, out of 255, in pixels that count as the same."""
_MARK = (255, 0, 64)


class Comparison(Struct, frozen=True):
    expected: bytes
    actual: bytes
    ignored_top: float = 0
    """The share of the height that the status bar takes."""
    least_same: float = 0
    """The share of pixels below which the difference is drawn."""


class Difference(Struct, frozen=True):
    same: float
    """The share of pixels that are alike. It is 0 if the shapes differ."""
    sizes: tuple[tuple[int, int], tuple[int, int]]
    has_same_shape: bool = True
    marked: bytes | None = None
    """A PNG: the expected, the actual, and the actual with the difference in red."""


def compare(request: Comparison) -> Difference:
    expected, actual = (
        Image.open(io.BytesIO(data)).convert("RGB") for data in (request.expected, request.actual)
    )
    sizes = expected.size, actual.size
    scale = expected.width / actual.width
    # A baseline may be of the same screen at another scale, as Maestro's are.
    if abs(scale - round(scale)) > 0.01 or abs(expected.height - actual.height * scale) > scale:
        return Difference(0, sizes, False, _side_by_side(expected, actual))
    expected = expected.resize(actual.size, reducing_gap=1)
    red, green, blue = ImageChops.difference(expected, actual).split()
    furthest = ImageChops.lighter(ImageChops.lighter(red, green), blue)
    mask = furthest.point(lambda level: 255 * (level > _NOISE))
    top = min(round(request.ignored_top * actual.height), actual.height - 1)
    mask.paste(0, (0, 0, actual.width, top))
    same = 1 - mask.histogram()[255] / (actual.width * (actual.height - top))
    if same >= request.least_same:
        return Difference(same, sizes)
    marked = Image.blend(actual, Image.new("RGB", actual.size, "white"), 0.6)
    marked.paste(_MARK, mask=mask.filter(ImageFilter.MaxFilter(3)))
    if box := mask.getbbox():
        ImageDraw.Draw(marked).rectangle(
            (box[0] - 4, box[1] - 4, box[2] + 3, box[3] + 3), None, _MARK
        )
    return Difference(same, sizes, True, _side_by_side(expected, actual, marked))


def _side_by_side(*images: Image.Image, gap: int = 12) -> bytes:
    width = sum(image.width + gap for image in images) - gap
    sheet, left = Image.new("RGB", (width, max(image.height for image in images)), "gray"), 0
    for image in images:
        sheet.paste(image, (left, 0))
        left += image.width + gap
    with io.BytesIO() as buffer:
        sheet.save(buffer, "PNG")
        return buffer.getvalue()


if __name__ == "__main__":
    try:
        difference = compare(msgpack.decode(sys.stdin.buffer.read(), type=Comparison))
    except (OSError, SyntaxError, Image.DecompressionBombError):
        sys.exit(NOT_A_PICTURE)
    sys.stdout.buffer.write(msgpack.encode(difference))
