"""Points and rectangles, in points from the top left of the screenshot."""

from typing import NamedTuple

from msgspec import Struct


class Point(NamedTuple):
    x: float
    y: float

    def __str__(self) -> str:
        return f"{round(self.x)},{round(self.y)}"

    def steps_to(self, end: "Point", count: int) -> list["Point"]:
        """The evenly spaced points after this one, of which the last is `end`."""
        shares = (step / count for step in range(1, count + 1))
        return [Point(self.x + (end.x - self.x) * s, self.y + (end.y - self.y) * s) for s in shares]


class Rect(Struct, frozen=True, gc=False):
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0

    @classmethod
    def between(cls, left: float, top: float, right: float, bottom: float) -> "Rect":
        return cls(left, top, max(right - left, 0), max(bottom - top, 0))

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def centre(self) -> Point:
        return Point(self.x + self.width / 2, self.y + self.height / 2)

    @property
    def area(self) -> float:
        return self.width * self.height if self.width > 0 and self.height > 0 else 0

    def holds(self, point: Point) -> bool:
        return self.x <= point.x < self.right and self.y <= point.y < self.bottom

    def meets(self, other: "Rect") -> bool:
        return (
            self.y < other.y + other.height
            and other.y < self.y + self.height
            and self.x < other.x + other.width
            and other.x < self.x + self.width
        )

    def clipped(self, to: "Rect") -> "Rect":
        left, top = max(self.x, to.x), max(self.y, to.y)
        return Rect.between(left, top, min(self.right, to.right), min(self.bottom, to.bottom))

    def without(self, cover: "Rect") -> "Rect":
        """The largest strip that `cover` leaves free."""
        if not self.meets(cover):
            return self
        strips = (
            Rect.between(self.x, self.y, self.right, cover.y),
            Rect.between(self.x, cover.bottom, self.right, self.bottom),
            Rect.between(self.x, self.y, cover.x, self.bottom),
            Rect.between(cover.right, self.y, self.right, self.bottom),
        )
        return max(strips, key=lambda strip: strip.area)

    def resembles(self, other: "Rect", within: float) -> bool:
        return (
            abs(self.x - other.x) <= within
            and abs(self.y - other.y) <= within
            and abs(self.width - other.width) <= 2 * within
            and abs(self.height - other.height) <= 2 * within
        )
