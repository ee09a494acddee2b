import inspect

import psutil
import trio


async def eventually(check, seconds=60):
    """Poll until `check` gives something true. The limit only keeps a failure from hanging."""
    pause = 0.02
    with trio.fail_after(seconds):
        while True:
            result = check()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await trio.sleep(pause)
            pause = min(pause * 1.2, 0.15)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
