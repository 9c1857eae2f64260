"""Runs the `slotscope` program that was installed with this package."""

import contextlib
import os
import shutil
import struct
import subprocess
import sys
import sysconfig
import tempfile

from slotscope.real import Real

TOTALS = struct.Struct("4Q")


def find() -> str:
    """Looks where pip puts programs before it looks on PATH, which need not hold this environment."""
    folders = [
        sysconfig.get_path("scripts"),
        sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")),
        os.path.join(os.path.dirname(__file__), os.pardir, "bin"),
        os.environ.get("PATH", ""),
    ]
    program = shutil.which("slotscope", path=os.pathsep.join(folders))
    if program is None:
        raise FileNotFoundError("the slotscope program is not installed")
    return os.path.abspath(program)


def run(program: str, *arguments: str, colour: bool = False) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [program, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "NO_COLOR": "" if colour else "1", "CLICOLOR_FORCE": "1" if colour else ""},
        check=False,
    )


class Sampler:
    """The Linux process that watches this one: its process tree if `tree`, and whether it lives if there is a `log`."""

    def __init__(self, program: str, *, tree: bool, log: str | None) -> None:
        if sys.platform != "linux":
            raise NotImplementedError("the sampler needs Linux")
        self.totals, path = tempfile.mkstemp()
        os.unlink(path)
        Real.write(self.totals, bytes(TOTALS.size))
        listener, self.leash = os.pipe()
        command = [program, "recorder", "sample", str(Real.process_id()), str(Real.thread_id())]
        command += ["--tree"] * tree + [f"--log={log}"] * (log is not None)
        try:
            # In a session of its own, it outlives a kill of pytest's process group just long enough to log the time.
            subprocess.run(
                command,
                stdin=listener,
                stdout=self.totals,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                check=True,
            )
        finally:
            Real.close(listener)

    def read(self) -> tuple[int, ...]:
        return TOTALS.unpack(Real.pread(self.totals, TOTALS.size, 0))

    def dismiss(self) -> None:
        with contextlib.suppress(OSError):
            Real.write(self.leash, b".")
        Real.close(self.leash)
        Real.close(self.totals)
