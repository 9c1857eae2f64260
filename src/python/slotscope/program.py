"""Runs the `slotscope` program that was installed with this package, whatever tests have done to this process."""

import contextlib
import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from typing import Any

from slotscope.real import Real

if sys.platform == "win32":
    from subprocess import DEVNULL, PIPE, STDOUT
else:
    from os import O_RDONLY, POSIX_SPAWN_DUP2, POSIX_SPAWN_OPEN
    from signal import SIG_DFL, SIGCHLD


class Program:
    def __init__(self) -> None:
        """Looks where pip puts programs before it looks on PATH, which need not hold this environment."""
        folders = [
            sysconfig.get_path("scripts"),
            sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")),
            os.path.join(os.path.dirname(__file__), os.pardir, "bin"),
            os.environ.get("PATH", ""),
        ]
        path = shutil.which("slotscope", path=os.pathsep.join(folders))
        if path is None:
            raise FileNotFoundError("the slotscope program is not installed")
        self.path = os.path.abspath(path)
        self.environment = dict(os.environ)

    def ask(self, *arguments: str, stdin: int | None = None) -> Any:
        """Runs `slotscope recorder`, and returns the JSON that it prints.

        The exit status says nothing: once a test has ignored SIGCHLD, every child seems to succeed.
        """
        output = self.run([self.path, "recorder", *arguments], stdin).decode(errors="replace")
        try:
            return Real.from_json(output)
        except ValueError:
            raise OSError(output.strip() or "the slotscope program gave no answer") from None

    if sys.platform == "win32":

        def run(self, command: list[str], stdin: int | None) -> bytes:
            child = Real.Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, env=self.environment)
            return child.communicate()[0]

    else:

        def run(self, command: list[str], stdin: int | None) -> bytes:
            """Does without `subprocess`, which tests patch, along with much that it calls."""
            source = (POSIX_SPAWN_OPEN, 0, "/dev/null", O_RDONLY, 0) if stdin is None else (POSIX_SPAWN_DUP2, stdin, 0)
            reader, writer = Real.pipe()
            actions = [source, (POSIX_SPAWN_DUP2, writer, 1), (POSIX_SPAWN_DUP2, writer, 2)]
            try:
                with no_child_handler():
                    try:
                        child = Real.spawn(self.path, command, self.environment, file_actions=actions)
                    finally:
                        Real.close(writer)
                    output = b"".join(iter(lambda: Real.read(reader, 1 << 16), b""))
                    with contextlib.suppress(ChildProcessError):
                        Real.wait(child, 0)
                return output
            finally:
                Real.close(reader)


@contextlib.contextmanager
def no_child_handler() -> Iterator[None]:
    """Keeps a test's SIGCHLD handler from hearing of our child."""
    handler = Real.get_handler(SIGCHLD)
    try:
        is_suspended = callable(handler) and Real.set_handler(SIGCHLD, SIG_DFL) is handler
    except ValueError:
        is_suspended = False  # Only the main thread may set a handler.
    try:
        yield
    finally:
        if is_suspended:
            Real.set_handler(SIGCHLD, handler)
