"""Writing a file so that it appears whole or not at all, even if the machine loses power."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """A temporary path that takes `path`'s place if the block ends without an error.

    Its name is fixed, so a rerun writes over whatever a killed run left behind.
    """
    unfinished = f"{path}.tmp"
    try:
        with naming(path):
            yield unfinished
            move_into_place(unfinished, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(unfinished)


def move_into_place(finished: str, path: str) -> None:
    with open(finished, "rb") as file:
        os.fsync(file.fileno())
    os.replace(finished, path)


@contextmanager
def naming(path: str) -> Iterator[None]:
    """A failed write, as on a full disk, does not say which file it was for."""
    try:
        yield
    except OSError as error:
        if error.errno in OUT_OF_ROOM:
            raise OSError(error.errno, error.strerror, path) from error
        raise
