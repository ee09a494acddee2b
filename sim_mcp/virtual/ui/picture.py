"""Draws a screen as the device's framebuffer holds it."""

from __future__ import annotations

import functools
import zlib
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from .page import KNOB_RADIUS, SWITCH_WIDTH

if TYPE_CHECKING:
    from .display import Display
    from .node import Frame, Node, Point

_PAPER, _INK, _FAINT, _LINE = "#f2f2f7", "#000000", "#8e8e93", "#d1d1d6"
_BLUE, _GREEN, _WHITE = "#007aff", "#34c759", "#ffffff"
_ICON_COLOURS = ("#8e8e93", "#ff9500", "#34c759", "#ff2d55", "#5ac8fa")


def contents(display: Display) -> object:
    """A value that is equal for two screens only if their pictures are."""

    def shown(node: Node) -> object:
        children = [shown(child) for child in node.children if child.frame[1] < display.size[1]]
        return node.type, node.frame, node.label, node.value, node.enabled, node.style, children

    return display.turns, shown(display.root())


def draw(display: Display, *, upright: bool = False) -> Image.Image:
    canvas = _Canvas(display.size, display.device.kind.scale)
    canvas.node(display.root())
    canvas.system_chrome()
    if upright or display.device.data.get("upright_screenshots"):
        return canvas.image
    return canvas.image.rotate(90 * display.turns, expand=True)


@functools.cache
def _font(pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(pixels)


class _Canvas:
    def __init__(self, size: Point, scale: int) -> None:
        self.width, self.height = size
        self.scale = scale
        self.image = Image.new("RGB", (int(self.width * scale), int(self.height * scale)), _PAPER)
        self._pen = ImageDraw.Draw(self.image)

    def box(self, frame: Frame, colour: str, radius: float = 0) -> None:
        x, y, width, height = (round(side * self.scale) for side in frame)
        if width > 0 and height > 0:
            corners = (x, y, x + width - 1, y + height - 1)
            self._pen.rounded_rectangle(corners, round(radius * self.scale), colour)

    def text(
        self, point: Point, text: object, colour: str = _INK, size: int = 17, anchor: str = "mm"
    ) -> None:
        line = " ".join(str(text or "")[:120].replace("•", "*").split())
        position = (point[0] * self.scale, point[1] * self.scale)
        self._pen.text(position, line, colour, _font(size * self.scale), anchor)

    def system_chrome(self) -> None:
        if self.height > self.width:
            self.text((74, 32), "9:41")
            self.box((self.width / 2 - 63, 14, 126, 37), _INK, 18)
            self.box((self.width - 63, 26, 27, 13), _INK, 4)
        self.box((self.width / 2 - 70, self.height - 13, 140, 5), _INK, 2)

    def node(self, node: Node) -> None:
        _, y, _, height = node.frame
        if y < self.height and y + height > 0:
            self._element(node)
        if node.style != "pane":
            for child in node.children:
                self.node(child)
            return
        # A pane clips its rows.
        x, y, width, height = (round(side * self.scale) for side in node.frame)
        before = self.image.copy()
        for child in node.children:
            self.node(child)
        before.paste(self.image.crop((x, y, x + width, y + height)), (x, y))
        self.image.paste(before)

    def _element(self, node: Node) -> None:
        x, y, width, height = frame = node.frame
        centre = node.centre
        left = (x + 16, centre[1])
        match "back" if node.id == "BackButton" else node.style or node.type:
            case "wallpaper":
                self.box(frame, "#4a6fb5")
            case "bar":
                self.box(frame, "#f9f9fb")
            case "keyboard":
                self.box(frame, _LINE, 16)
            case "icon":
                colour = _ICON_COLOURS[zlib.crc32(str(node.label).encode()) % len(_ICON_COLOURS)]
                self.box((x + 2, y + 2, 64, 64), colour, 15)
                self.text((centre[0], y + 34), str(node.label)[:1], _WHITE, 34)
                self.text((centre[0], y + 80), node.label, _WHITE, 12)
            case "key":
                self.box((x + 3, y + 5, width - 6, height - 10), _WHITE, 6)
                word = (node.label or "").partition(" ")[0][: int(width / 7)]
                self.text(centre, word, size=14 if len(word) > 1 else 21)
            case "back":
                self.box(frame, _WHITE, height / 2)
                self.text(centre, "<", size=26)
            case "row":
                self.box(frame, _WHITE)
                self.box((x + 16, y + height - 1, width - 16, 0.5), _LINE)
                self.text(left, node.label, anchor="lm")
                self.text((x + width - 20, centre[1]), ">", _FAINT)
            case "banner":
                self.box(frame, _INK, 12)
                self.text(centre, node.label, _WHITE)
            case "spinner" | "progress":
                self.box(frame, _FAINT, height / 2)
            case "wheel" | "map":
                self.box(frame, _WHITE)
                self.text(centre, node.value, size=21)
            case "Button":
                self.box(frame, _BLUE if node.enabled else _LINE, 12)
                self.text(centre, node.label, _WHITE, 17 if width > 60 else 13)
            case "link":
                self.text(centre, node.label, _BLUE, 15)
            case "caption":
                self.text(centre, node.label, _FAINT, 15)
            case "Heading" | "title":
                self.text(centre, node.label, size=19)
            case "TextField" | "placeholder":
                self.box(frame, _WHITE, 10)
                self.text(left, node.value, _FAINT if node.style else _INK, anchor="lm")
            case "CheckBox":
                on, start = node.value == "1", x + width - SWITCH_WIDTH
                start, end = (x, x + width) if node.mirrored else (start, x)
                self.text((end, centre[1]), node.label, anchor="rm" if node.mirrored else "lm")
                self.box((start, y, SWITCH_WIDTH, height), _GREEN if on else _LINE, height / 2)
                self.box((start + (24 if on else 2), y + 2, 36, height - 4), _WHITE, 12)
            case "Slider":
                share = node.value if isinstance(node.value, int | float) else 0
                knob = x + (width - 2 * KNOB_RADIUS) * (1 - share if node.mirrored else share)
                self.box((x, centre[1] - 2, width, 4), _LINE, 2)
                self.box((x, centre[1] - 2, knob - x, 4), _BLUE, 2)
                self.box((knob, centre[1] - KNOB_RADIUS, 28, 28), _WHITE, KNOB_RADIUS)
            case "Sheet":
                self.box((0, 0, self.width, self.height), "#c2c2c6")
                self.box(frame, _WHITE, 28)
            case "StaticText" | "GenericElement":
                self.text(left, node.label, anchor="lm")
