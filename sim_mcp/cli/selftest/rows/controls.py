"""Setting the simulator up, and watching its screen."""

import io

import httpx2
import trio
from PIL import Image

from sim_mcp.cli.selftest.trial import Row, Trial, expect
from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.kinds.simulator.simctl import Simctl

VIDEO_SECONDS = 2
FRAME_ATTEMPTS = 6


async def configure(trial: Trial) -> str:
    reply = await trial.patiently(
        "sim_configure",
        appearance="dark",
        text_size="medium",
        location="37.33,-122.01",
        status_bar={"time": "9:41"},
    )
    appearance = (
        await Simctl(trial.daemon.runner).run("ui", trial.udid, "appearance")
    ).text.strip()
    expect(appearance == "dark", f"The appearance is {appearance}, not dark.")
    return f"{', '.join(reply['applied'])}; it is dark"


async def video(trial: Trial) -> str:
    await trial.patiently("video_start")
    try:
        # A screen that stands still gives no frames.
        await trial.launch()
        await trio.sleep(VIDEO_SECONDS)
    finally:
        movie = await trial.leased("video_stop")
    expect(movie["bytes"], "The movie is empty.")
    return f"{movie['duration_sec']} s, {movie['bytes']:,} bytes"


async def stream(trial: Trial) -> str:
    still = (await trial.patiently("stream_start"))["url"].removesuffix(".mjpeg") + ".jpg"
    # The daemon bounds each wait for a frame.
    async with httpx2.AsyncClient(timeout=None, **LOOPBACK) as http:
        for _ in range(FRAME_ATTEMPTS):
            if (response := await http.get(still)).is_success:
                break
    await trial.leased("stream_stop")
    expect(response.is_success, "The stream started, but gave no frame.")
    with Image.open(io.BytesIO(response.content)) as frame:
        return f"a frame of {frame.width} x {frame.height}"


ROWS = [
    Row("configure", configure),
    Row("video", video, after="launch"),
    Row("stream", stream, after="screens"),
]
