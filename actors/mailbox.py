"""An actor's two lanes."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import trio

from actors.messages import Message, Reply, Request


class Letter(NamedTuple):
    content: Message | Request[Any]
    reply: Reply[Any] | None = None


News = Letter | Callable[[], None]


class Mailbox:
    """An actor's bounded mail, and its news, which jobs and children already limit."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._mail: deque[Letter] = deque()
        self._news: deque[News] = deque()
        self._reader = trio.lowlevel.ParkingLot()

    def __len__(self) -> int:
        return len(self._mail) + len(self._news)

    def offer(self, letter: Letter) -> bool:
        if len(self._mail) >= self.limit:
            return False
        self._mail.append(letter)
        self._reader.unpark()
        return True

    def announce(self, news: News) -> None:
        self._news.append(news)
        self._reader.unpark()

    async def take(self) -> News:
        """Return the oldest news, or else the oldest mail. If cancelled, nothing is taken."""
        if len(self):
            await trio.lowlevel.checkpoint()
        while not len(self):
            await self._reader.park()
        # The reader may have been cancelled between its waking and its turn.
        await trio.lowlevel.checkpoint_if_cancelled()
        return self._news.popleft() if self._news else self._mail.popleft()

    def discard_mail(self) -> list[Letter]:
        mail = list(self._mail)
        self._mail.clear()
        return mail
