"""Keeps a fault in recording away from the tests."""

from types import TracebackType


class Trouble:
    """A context that swallows errors and keeps the first, to be shown with the summary.

    It is not raised as a Python warning, which `-W error` would turn into a failure.
    """

    def __init__(self) -> None:
        self.first: str | None = None

    def note(self, message: str) -> None:
        self.first = self.first or message

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not isinstance(error, Exception):
            return False
        self.note(f"{type(error).__name__}: {error}")
        return True
