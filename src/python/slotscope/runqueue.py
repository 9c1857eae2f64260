"""How long threads have been queued for a CPU, from Linux's schedstat."""

import contextlib
import os
import sys
import threading
from types import FrameType
from typing import Any

from slotscope.real import Real

# Two CPU clocks that are read one after the other can differ by this many nanoseconds.
SLACK = 20_000


def parse(schedstat: bytes) -> int | None:
    """The second of three numbers. A kernel that keeps no statistics writes three zeros."""
    try:
        running, queued, slices = map(int, schedstat.split())
    except ValueError:
        return None
    return queued if running or queued or slices else None


class RunQueue:
    """Run-queue time of the thread that creates this, and of all the others in its process."""

    def __init__(self, tasks: str = "/proc/self/task") -> None:
        self.tasks = tasks
        self.thread = Real.thread_id()
        self.own: int | None = None
        self.others = 0
        self.others_cpu = 0
        # Each other thread's CPU time and run-queue time, as last read.
        self.seen: dict[int, tuple[int, int]] = {}
        self.local = threading.local()
        self.profiler = threading.getprofile()
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                self.own = Real.open(f"{tasks}/{self.thread}/schedstat", os.O_RDONLY)
                threading.setprofile(self.greet)

    def close(self) -> None:
        if threading.getprofile() == self.greet:
            threading.setprofile(self.profiler)
        if self.own is not None:
            Real.close(self.own)
            self.own = None

    def read(self, others_cpu: int) -> tuple[int, int] | None:
        """This thread's total and the process's. Other threads are read only if `others_cpu` shows that they ran."""
        own = None if self.own is None else parse(Real.pread(self.own, 96, 0))
        if own is None:
            return None
        if others_cpu > self.others_cpu + SLACK:
            alive = {int(name) for name in Real.listdir(self.tasks)} - {self.thread}
            for thread in alive:
                self.update(thread)
            for thread in self.seen.keys() - alive:
                del self.seen[thread]
        self.others_cpu = others_cpu
        return own, own + self.others

    def update(self, thread: int) -> None:
        cpu_before, queued_before = self.seen.get(thread, (0, 0))
        with contextlib.suppress(OSError):
            # The id of a thread's CPU clock, as pthread_getcpuclockid forms it. Reading it is far cheaper than a file.
            cpu = Real.clock(~thread << 3 | 6)
            if cpu == cpu_before:
                return
            file = Real.open(f"{self.tasks}/{thread}/schedstat", os.O_RDONLY)
            try:
                queued = parse(Real.pread(file, 96, 0)) or 0
            finally:
                Real.close(file)
            self.seen[thread] = (cpu, queued)
            self.others += max(0, queued - queued_before)

    def greet(self, frame: FrameType, event: Any, argument: Any) -> None:
        """Runs once in each new thread, as its profiler, and then hands over to any real one."""
        sys.setprofile(self.profiler)
        self.local.farewell = Farewell(self)
        if self.profiler is not None:
            self.profiler(frame, event, argument)


class Farewell:
    """Takes a last reading as its thread ends, after which /proc forgets the thread."""

    def __init__(self, queue: RunQueue) -> None:
        self.queue = queue
        self.thread = Real.thread_id()

    def __del__(self) -> None:
        if self.queue.own is not None:
            self.queue.update(self.thread)
