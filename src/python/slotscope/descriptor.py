"""A file descriptor that tests may close, and whose number they may then get for a file of their own."""

import os
from collections.abc import Callable

from slotscope.real import Real


def is_same_file(one: os.stat_result, other: os.stat_result) -> bool:
    return one.st_ino == other.st_ino and one.st_dev == other.st_dev


class Descriptor:
    """Checks before each use that the number still stands for its file, and opens the file again if not."""

    def __init__(self, number: int, open_again: Callable[[], int]) -> None:
        self.number = number
        self.open_again = open_again
        # As of the last check.
        self.status = Real.fstat(number)

    def is_ours(self) -> bool:
        try:
            status = Real.fstat(self.number)
        except OSError:
            return False
        if not is_same_file(status, self.status):
            return False
        self.status = status
        return True

    def checked(self) -> int:
        if not self.is_ours():
            self.number = self.open_again()
            self.status = Real.fstat(self.number)
        return self.number

    def close(self) -> None:
        if self.is_ours():
            Real.close(self.number)
        self.number = -1


def reopen(status: os.stat_result, paths: list[str], flags: int) -> int:
    """Opens the file that had this status, by the first of the paths that still leads to it."""
    for path in paths:
        try:
            found = Real.stat(path)
        except OSError:
            continue
        if is_same_file(found, status):
            return Real.open(path, flags)
    raise FileNotFoundError(f"a test closed {paths[0]}, and it is no longer there")
