"""Reading and driving Apple's apps with each driver. Each action is judged by the screen after it.

The raw trees of a keyboard, a switch, an alert and a landscape screen go into the transcript, as
no recording of them exists.
"""

import io
import re
from collections.abc import Awaitable, Callable
from functools import partial

import trio
from PIL import Image

from sim_mcp.base.errors import Failure
from sim_mcp.base.settings import ScreenDriverChoice
from sim_mcp.cli.selftest.transcript import OUTPUT_CHARS
from sim_mcp.cli.selftest.trial import Row, Skip, Trial, expect
from sim_mcp.kinds.simulator.programs import AXE, IDB, SERVE_SIM

GENERAL = "com.apple.settings.general"
CAMERA = "com.apple.settings.camera"
MAPS_APP = "com.apple.Maps"
"""On a new simulator it asks for the location, and unlike Settings it rotates."""
ALERT_SECONDS = 15


async def describe(driver: ScreenDriverChoice, trial: Trial) -> str:
    trial.use_screen_driver(driver)
    await trial.launch()
    screen = await _first_page(trial)
    return f"{len(screen.splitlines())} lines, {len(screen):,} characters"


async def screenshot(trial: Trial) -> str:
    picture = (await trial.leased("ui_screenshot")).picture
    expect(picture, "The reply holds no picture.")
    with Image.open(io.BytesIO(picture or b"")) as image:
        expect(not image.convert("L").getcolors(1), "The picture is all one colour.")
        return f"{image.width} x {image.height}"


async def tap(trial: Trial) -> str:
    began = trio.current_time()
    await trial.leased("ui_tap", id=GENERAL)
    seconds = trio.current_time() - began
    await trial.until_screen(lambda screen: "About" in screen, "Tapping General did not open it.")
    return f"General opened; the tap took {seconds:.2f} s with its result"


async def type_text(trial: Trial) -> str:
    await trial.launch()
    await _first_page(trial)
    shown = await _search_for(trial, "xylophone")
    await _keep_raw_tree(trial)
    return shown


async def type_unicode(trial: Trial) -> str:
    # No key types this, so it goes by way of the clipboard.
    return await _search_for(trial, "café 日本")


async def _search_for(trial: Trial, text: str) -> str:
    await trial.leased("ui_type", selector="searchfield", text=text, clear=True)

    def shows_it(screen: str) -> bool:
        # The keyboard may capitalise the first letter.
        return re.search(f'searchfield .*="?{text}', screen, re.IGNORECASE) is not None

    await trial.until_screen(shows_it, f"The search field does not show {text}.")
    return f"the search field shows {text}"


async def switch(trial: Trial) -> str:
    await trial.launch()
    await _first_page(trial)
    await trial.leased("ui_scroll", until=f"#{CAMERA}")
    await trial.leased("ui_tap", id=CAMERA)
    await trial.leased("ui_wait", selector="switch[0]")
    await _keep_raw_tree(trial)
    former = (await trial.leased("ui_inspect", selector="switch[0]")).get("value")
    expect(former in ("0", "1"), f"A switch has the value {former!r}, not 0 or 1.")
    for value in ("1" if former == "0" else "0", former):
        await trial.leased("ui_set_value", selector="switch[0]", value=value)
    return "a switch went over and back"


async def alert(trial: Trial) -> str:
    await trial.leased("sim_configure", bundle_id=MAPS_APP, permissions={"location": "reset"})
    await trial.launch(MAPS_APP)
    found = await trial.leased("ui_alert", wait_timeout=ALERT_SECONDS)
    await _keep_raw_tree(trial)
    if not found["open"]:
        raise Skip("Maps asked for nothing, or its alert was not recognised")
    answered = await trial.leased("ui_alert", button=found["alert"]["buttons"][-1])
    expect(answered.get("alert") != found["alert"], "The alert stayed.")
    return f"answered: {found['alert']['title']}"


async def landscape(trial: Trial) -> str:
    await trial.launch(MAPS_APP)
    await trial.patiently("sim_rotate", orientation="landscape_left")
    try:
        await _keep_raw_tree(trial)
        reply = await trial.leased("ui_describe", role="button")
        width, height = reply["size"]
        expect(width > height, f"The screen stayed {width} x {height}.")
        if not (buttons := re.findall(r"^(e\d+) .*@(\d+),(\d+)$", reply.text, re.MULTILINE)):
            return f"{width} x {height}; it has no button to try a hit test on"
        hits = [
            (await trial.leased("ui_describe", x=x, y=y)).text.startswith(f"{ref} ")
            for ref, x, y in buttons[-3:]
        ]
        expect(any(hits), "No hit test found the button that the tree has at its point.")
        return f"{width} x {height}, and hit tests agree with the tree"
    finally:
        await trial.patiently("sim_rotate", orientation="portrait")


async def button(trial: Trial) -> str:
    await trial.launch()
    await _first_page(trial)
    await trial.leased("ui_button", button="home")
    await trial.until_screen(lambda screen: GENERAL not in screen, "Settings stayed in front.")
    return "Home left the app"


async def _first_page(trial: Trial) -> str:
    return await trial.until_screen(lambda screen: GENERAL in screen, "Settings did not appear.")


async def _keep_raw_tree(trial: Trial) -> None:
    await trial.leased("ui_describe", format="raw", max_chars=OUTPUT_CHARS)


async def either(trial: Trial) -> str:
    """The rows after this get the driver that a daemon would choose."""
    trial.use_screen_driver("auto")
    try:
        await trial.launch()
        await _first_page(trial)
    except Failure as failure:
        raise Failure(
            failure.code, f"sim-mcp is of little use without a screen. {failure}"
        ) from failure
    return "Settings can be read"


def _rows(driver: ScreenDriverChoice) -> list[Row]:
    def row(title: str, run: Callable[[Trial], Awaitable[str]], after: str = "describe") -> Row:
        needs = (SERVE_SIM,) if (driver, run) == ("axe", landscape) else ()
        return Row(f"{driver} {title}", run, needs, f"{driver} {after}")

    program = AXE if driver == "axe" else IDB
    return [
        Row(f"{driver} describe", partial(describe, driver), (program,), "launch"),
        row("screenshot", screenshot),
        row("tap", tap),
        row("type", type_text),
        row("unicode", type_unicode, after="type"),
        row("switch", switch),
        row("alert", alert),
        row("landscape", landscape),
        row("button", button),
    ]


ROWS = [*_rows("axe"), *_rows("idb"), Row("screens", either, after="launch")]
