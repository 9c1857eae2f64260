"""Reads all of a process's counters at one instant."""

import sys

from slotscope.program import Sampler
from slotscope.real import Real
from slotscope.runqueue import RunQueue

if sys.platform != "win32":
    from resource import RUSAGE_CHILDREN, getrusage

# A reading that took longer than this, in nanoseconds, was interrupted, and its counters disagree.
STEADY = 1_000_000


class Counters:
    def __init__(self, sampler: Sampler | None) -> None:
        self.sampler = sampler
        self.runqueue = RunQueue()
        self.process = Real.process_id()

    def read(self) -> tuple[int, str]:
        """The time, and the counters as the JSON array that the log holds."""
        if Real.process_id() != self.process:
            # pytest-forked runs a test in a child. The descriptors and the sampler describe its parent.
            self.runqueue.close()
            self.sampler, self.runqueue, self.process = None, RunQueue(), Real.process_id()
        for _ in range(3):
            began = Real.ticks()
            thread_cpu, process_cpu = Real.thread_cpu(), Real.process_cpu()
            own_queue, all_queues = self.runqueue.read(process_cpu - thread_cpu) or ("null", "null")
            busy, helped, idle, descendants = self.sampler.read() if self.sampler else (0, 0, 0, 0)
            now = Real.ticks()
            if now - began < STEADY:
                break
        reaped = 0
        if sys.platform != "win32":
            children = getrusage(RUSAGE_CHILDREN)
            reaped = int((children.ru_utime + children.ru_stime) * 1e9)
        now += Real.epoch
        return (
            now,
            f"[{now},{thread_cpu},{process_cpu},{reaped},{own_queue},{all_queues},{busy},{helped},{idle},{descendants}]",
        )
