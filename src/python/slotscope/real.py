"""The real clock, operating system and JSON encoder, out of reach of the tests.

freezegun, pyfakefs and monkeypatch replace module attributes. These class attributes are taken when pytest loads its
plugins, before any conftest runs, and none of those tools looks inside classes.
"""

import json
import os
import sys
import threading
import time


class Real:
    # time-machine patches the wall clock itself, so it is read once, and the performance counter carries on from there.
    ticks = time.perf_counter_ns
    epoch = time.time_ns() - time.perf_counter_ns()
    # When the plugin was loaded, and the process's CPU time by then.
    loaded = time.time_ns()
    loaded_cpu = time.process_time_ns()
    thread_cpu = time.thread_time_ns
    process_cpu = time.process_time_ns
    thread_id = threading.get_native_id
    process_id = os.getpid
    open = os.open
    close = os.close
    write = os.write
    listdir = os.listdir
    json = json.JSONEncoder(separators=(",", ":")).encode
    if sys.platform == "linux":
        pread = os.pread
        clock = time.clock_gettime_ns

    @staticmethod
    def now() -> int:
        """Nanoseconds since the Unix epoch."""
        return Real.ticks() + Real.epoch
