"""Reads all of a process's counters at one instant."""

import sys

from slotscope.real import Real
from slotscope.runqueue import RunQueue
from slotscope.sampler import Sampler

if sys.platform != "win32":
    from resource import RUSAGE_CHILDREN

# These are nanoseconds. A reading that took longer than STEADY was interrupted, and its counters disagree.
STEADY = 1_000_000
# A thread that has lost less than UNBROKEN since a reading less than FRESH ago has neither waited nor queued.
UNBROKEN = 50_000
FRESH = 10_000_000


class Counters:
    def __init__(self, sampler: Sampler | None) -> None:
        self.sampler = sampler
        self.runqueue = RunQueue()
        self.process = Real.process_id()
        # pytest-forked runs each test in a child of the process that the sampler watches.
        self.is_forked = False
        # The last full reading: its time, the thread's CPU time, and the counters that are costly to read.
        self.ticks = self.thread_cpu = self.others_cpu = 0
        self.costly = ""

    def read(self) -> tuple[int, str]:
        """The time, and the counters as the JSON array that the log holds."""
        thread_cpu, ticks = Real.thread_cpu(), Real.ticks()
        elapsed = ticks - self.ticks
        if elapsed > FRESH or abs(elapsed - (thread_cpu - self.thread_cpu)) > UNBROKEN:
            self.read_all()
            ticks, thread_cpu = self.ticks, self.thread_cpu
        now = ticks + Real.epoch
        return now, f"[{now},{thread_cpu},{thread_cpu + self.others_cpu},{self.costly}]"

    def read_all(self) -> None:
        if Real.process_id() != self.process:
            self.runqueue.close()
            self.runqueue, self.process, self.is_forked = RunQueue(), Real.process_id(), True
        reaped = 0
        if Real.is_posix:
            children = Real.usage(RUSAGE_CHILDREN)
            reaped = int((children.ru_utime + children.ru_stime) * 1e9)
        for _ in range(3):
            began = Real.ticks()
            self.others_cpu = -Real.thread_cpu() + Real.process_cpu()
            queues = self.runqueue.read(self.others_cpu)
            busy, helped, idle, descendants = self.sampler.read() if self.sampler else (0, 0, 0, 0)
            self.thread_cpu, self.ticks = Real.thread_cpu(), Real.ticks()
            if self.ticks - began < STEADY:
                break
        if self.is_forked and self.sampler and queues:
            # To the sampler this process is a descendant that helps, so its own thread is moved to where it belongs.
            busy = self.thread_cpu + queues[0]
            helped -= busy
            descendants -= self.thread_cpu + self.others_cpu
        own_queue, all_queues = queues or ("null", "null")
        self.costly = f"{reaped},{own_queue},{all_queues},{busy},{helped},{idle},{descendants}"
