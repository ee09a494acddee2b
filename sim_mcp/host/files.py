"""Writing files that only their owner can read."""

import os
from contextlib import suppress
from pathlib import Path


def private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def is_at(descriptor: int, path: Path) -> bool:
    """Whether this open file has been neither deleted nor replaced."""
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:
        return False


def replace_file(path: Path, content: bytes) -> None:
    """Put `content` on disk at `path`. After a crash or an error the file is whole, old or new."""
    transaction = path.with_name(f"{path.name}.new")
    try:
        with open(transaction, "wb", opener=private) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        transaction.replace(path)
    except OSError:
        with suppress(OSError):
            transaction.unlink()
        raise
