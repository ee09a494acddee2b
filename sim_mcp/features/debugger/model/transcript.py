"""The last of what a program printed."""

from collections import deque

MAX_CHARS = 1_000_000


class Transcript:
    def __init__(self) -> None:
        self._chunks: deque[str] = deque()
        self._size = 0
        self._dropped = 0

    def add(self, text: str) -> None:
        if text:
            self._chunks.append(text)
            self._size += len(text)
        while self._chunks and self._size - len(self._chunks[0]) >= MAX_CHARS:
            oldest = len(self._chunks.popleft())
            self._size -= oldest
            self._dropped += oldest

    def tail(self, max_chars: int) -> tuple[str, int]:
        """The last whole lines that fit, and how many characters came before them."""
        # The program writes to a terminal, which doubles its line ends.
        text = "".join(self._chunks).replace("\r\n", "\n")
        kept = text
        if len(text) > max_chars:
            kept = text[-max_chars - 1 :].partition("\n")[2] or text[-max_chars:]
        return kept, self._dropped + len(text) - len(kept)
