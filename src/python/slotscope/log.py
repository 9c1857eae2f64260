"""Writes the log, in the process that pytest was started in. It is unbuffered, so a kill loses no test."""

import os
import sys
from collections.abc import Sequence
from json.encoder import encode_basestring_ascii as quote
from typing import Any, ClassVar

import pytest

from slotscope.meter import COOPERATIVE, STAMP, stamp
from slotscope.real import Real
from slotscope.trouble import Trouble

if sys.platform != "win32":
    import fcntl

FORMAT = 1


def claim(path: str) -> tuple[str, int]:
    """Opens and empties a log. If another pytest is writing it, this run gets a file beside it."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    stem, ending = os.path.splitext(path)
    beside = f"{stem}.{Real.now()}{ending}"
    # The sampler appends to the same file.
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
    if path in Log.open_paths:
        return claim(beside)
    file = Real.open(path, flags, 0o666)
    if sys.platform != "win32":
        try:
            # This kind of lock is not inherited, so a child that outlives the run does not hold it.
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            Real.close(file)
            return claim(beside)
        except OSError:
            pass  # The file system has no locks.
    os.ftruncate(file, 0)
    Log.open_paths.add(path)
    return path, file


class Log:
    open_paths: ClassVar[set[str]] = set()

    def __init__(self, path: str, options: dict[str, object], trouble: Trouble) -> None:
        self.trouble = trouble
        self.process = Real.process_id()
        self.has_reports = False
        self.held = ""
        self.workers_collecting = 0
        self.cpu_at_collection_end: int | None = None
        self.file: int | None
        self.path, self.file = claim(path)
        facts = {"format": FORMAT, "session": {"session_start": Real.now()}, "options": options}
        self.record({"pytest_version": pytest.__version__, "$report_type": "SessionStart", "slotscope": facts})

    def write(self, line: str) -> None:
        line, self.held = self.held + line, ""
        # A test that forks may leave a child that carries on through pytest's hooks.
        if self.file is None or Real.process_id() != self.process:
            return
        data = line.encode()
        try:
            while data:
                data = data[Real.write(self.file, data) :]
        except OSError as error:
            # With no end in the log the run reads as incomplete, which a log with a hole in it would not.
            self.file = None
            self.trouble.note(f"cannot write the log: {error}")

    def record(self, record: dict[str, object]) -> None:
        self.write(Real.json(record) + "\n")

    def learn(self, **session: object) -> None:
        self.record({"$report_type": "Facts", "slotscope": {"session": session}})

    def close(self, exit_status: int) -> None:
        Log.open_paths.discard(self.path)
        if self.cpu_at_collection_end is not None:
            self.learn(controller_cpu=Real.process_cpu() - self.cpu_at_collection_end)
        self.record({"$report_type": "Alive", "stop": Real.now() / 1e9})
        self.record({"$report_type": "SessionFinish", "exitstatus": exit_status})
        if self.file is not None:
            file, self.file = self.file, None
            Real.close(file)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.record({"$report_type": "CollectReport", "outcome": "failed"})

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        with self.trouble:
            config, limit = session.config, None
            if hasattr(config.option, "max_asyncio_tasks") and any(
                item.get_closest_marker(COOPERATIVE) for item in session.items
            ):
                limit = int(config.option.max_asyncio_tasks or config.getini("max_asyncio_tasks"))
            selected = len({item.nodeid for item in session.items})
            self.learn(collection_end=Real.now(), selected=selected, dist="no", asyncio_limit=limit)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[object]) -> None:
        self.workers_collecting = len(specs)
        self.learn(workers=len(specs), dist=config.getoption("dist"))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodeready(self, node: Any) -> None:
        self.record({"$report_type": "Facts", "slotscope": {"worker": str(node.gateway.id)}})

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self.workers_collecting -= 1
        if self.workers_collecting == 0:
            self.cpu_at_collection_end = Real.process_cpu()
            self.learn(collection_end=Real.now(), selected=len(set(ids)))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        message = getattr(node, "workeroutput", {}).get("slotscope_trouble")
        if message:
            self.trouble.note(f"{node.gateway.id}: {message}")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        try:
            self.write(f'{{"$report_type":"TestStart","nodeid":{quote(nodeid)},"start":{Real.now() / 1e9:.6f}}}\n')
        except Exception as error:
            self.trouble.note(error)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        try:
            fields = vars(report)
            is_subtest = type(report).__name__.lower() == "subtestreport"
            if is_subtest and not report.failed:
                return
            line = f'{{"$report_type":"{"Sub" * is_subtest}TestReport","nodeid":{quote(report.nodeid)},'
            line += f'"when":{quote(report.when)},"outcome":{quote(report.outcome)},'
            if "worker_id" in fields:
                line += f'"worker_id":{quote(fields["worker_id"])},"item_index":{fields["item_index"]},'
            elif "node" in fields:
                line += f'"node":{quote(repr(fields["node"]))},'
            if "wasxfail" in fields:
                line += '"wasxfail":"",'
            line += fields.get(STAMP) or self.unstamped(report)
            # A dull report can wait for its test's last one: after a kill, the start record tells as much. Under xdist
            # it cannot, since it names the worker.
            can_wait = report.when != "teardown" and report.outcome == "passed" and "worker_id" not in fields
            if not self.has_reports and not is_subtest:
                self.has_reports, can_wait = True, False
                line += f'"first":{Real.json([repr(report.start), repr(report.stop), repr(report.duration)])}'
            self.held += line.rstrip(",") + "}}\n"
            if not can_wait or '"shared"' in line:
                self.write("")
        except Exception as error:
            self.trouble.note(error)

    @staticmethod
    def unstamped(report: pytest.TestReport) -> str:
        """A crash happened just now. Any other report without a stamp was timed by the plugin that ran its test."""
        if report.when in ("setup", "call", "teardown"):
            return f'"start":{Real.json(report.start)},"stop":{Real.json(report.stop)},"slotscope":{{'
        return stamp(Real.now(), Real.now())
