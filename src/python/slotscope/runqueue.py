"""How long threads have been queued for a CPU, from Linux's schedstat.

/proc forgets a thread when it ends, so only the sampler sees what it queued for after the last reading. The one way to
be called as a thread ends is to install a profiler, which a test can notice.
"""

import contextlib
from os import O_RDONLY

from slotscope.descriptor import Descriptor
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
        self.own: Descriptor | None = None
        self.others = 0
        self.others_cpu = 0
        # Each other thread's CPU time and run-queue time, as last read.
        self.seen: dict[int, tuple[int, int]] = {}
        if Real.is_linux:
            with contextlib.suppress(OSError):
                self.own = Descriptor(self.open(self.thread), lambda: self.open(self.thread))

    def open(self, thread: int) -> int:
        return Real.open(f"{self.tasks}/{thread}/schedstat", O_RDONLY)

    def close(self) -> None:
        if self.own is not None:
            self.own.close()
            self.own = None

    def read(self, others_cpu: int) -> tuple[int, int] | None:
        """This thread's total and the process's. Other threads are read only if `others_cpu` shows that they ran."""
        own = None if self.own is None else parse(Real.pread(self.own.checked(), 96, 0))
        if own is None:
            return None
        if others_cpu > self.others_cpu + SLACK:
            # A test may have used up the descriptors. The other threads are then read next time.
            with contextlib.suppress(OSError):
                self.update_others()
        self.others_cpu = others_cpu
        return own, own + self.others

    def update_others(self) -> None:
        alive = {int(name) for name in Real.listdir(self.tasks)} - {self.thread}
        for thread in alive:
            with contextlib.suppress(OSError):
                self.update(thread)
        for thread in self.seen.keys() - alive:
            del self.seen[thread]

    def update(self, thread: int) -> None:
        cpu_before, queued_before = self.seen.get(thread, (0, 0))
        # The id of a thread's CPU clock, as pthread_getcpuclockid forms it. Reading it is far cheaper than a file.
        cpu = Real.clock(~thread << 3 | 6)
        if cpu == cpu_before:
            return
        file = self.open(thread)
        try:
            queued = parse(Real.pread(file, 96, 0)) or 0
        finally:
            Real.close(file)
        self.seen[thread] = (cpu, queued)
        self.others += max(0, queued - queued_before)
