"""Keeps a fault in recording away from the tests."""

from types import TracebackType


class Trouble:
    """A context that swallows errors and keeps the first, to be shown with the summary.

    It is not raised as a Python warning, which `-W error` would turn into a failure.
    """

    def __init__(self) -> None:
        self.first: str | None = None

    def note(self, what: str | Exception) -> None:
        """Code that runs for every test calls this from a `try`, which is far cheaper than a context."""
        self.first = self.first or (what if isinstance(what, str) else f"{type(what).__name__}: {what}")

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not isinstance(error, Exception):
            return False
        self.note(error)
        return True
