"""Tests whose true waiting time is known. test_contention.py runs them on a crowded CPU."""

import asyncio
import ctypes
import hashlib
import subprocess
import sys
import threading
import time

import pytest

BURN = "import time\nend = time.thread_time() + 0.05\nwhile time.thread_time() < end: pass"
PYTHON = [sys.executable, "-IS", "-c"]


def burn():
    exec(BURN, {})


def together(count, work):
    threads = [threading.Thread(target=work) for _ in range(count)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]


@pytest.fixture(scope="module")
def server():
    loop = f"while input(): exec({BURN!r}); print(flush=True)"
    with subprocess.Popen([*PYTHON, loop], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        yield process
        process.stdin.write(b"\n")


def test_cpu_bound():
    burn()


def test_to_thread():
    asyncio.run(asyncio.to_thread(burn))


def test_sleep():
    time.sleep(0.5)


def test_child():
    subprocess.run([*PYTHON, BURN], check=True)


def test_grandchild():
    subprocess.run(["sh", "-c", '"$@"; true', "sh", *PYTHON, BURN], check=True)


def test_server(server):
    server.stdin.write(b"work\n")
    server.stdout.readline()


def test_native_thread():
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: burn())
    libc.pthread_create(ctypes.byref(thread), None, work, None)
    libc.pthread_join(thread, None)


def test_threads_then_sleep():
    together(8, lambda: hashlib.pbkdf2_hmac("sha256", b"", b"", 40_000))
    time.sleep(0.5)


def test_fight_for_the_gil():
    together(4, burn)


def test_many_short_sleeps():
    for _ in range(500):
        time.sleep(0.001)
