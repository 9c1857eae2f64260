"""One process's part in a recording: it starts what is needed, and ends with the summary and the gate."""

import sys
from collections.abc import Generator
from dataclasses import dataclass

import pytest

from slotscope import program
from slotscope.counters import Counters
from slotscope.log import Log
from slotscope.meter import Meter
from slotscope.real import Real
from slotscope.trouble import Trouble


@dataclass
class Settings:
    path: str
    strict: bool
    idle_ceiling: float
    exempt_markers: list[str]
    exempt_fixtures: list[str]


class Recorder:
    # A process's start belongs to the first session in it.
    sessions = 0

    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self.config = config
        self.settings = settings
        self.trouble = Trouble()
        self.process = Real.process_id()
        self.program: str | None = None
        self.log: Log | None = None
        self.sampler: program.Sampler | None = None
        self.counters: Counters | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        plugins = self.config.pluginmanager
        runs_tests = not plugins.has_plugin("dsession")
        with self.trouble:
            self.program = program.find()
        if not hasattr(self.config, "workerinput"):
            with self.trouble:
                self.start_log()
        if self.program and sys.platform == "linux" and (runs_tests or self.log):
            with self.trouble:
                self.sampler = program.Sampler(self.program, tree=runs_tests, log=self.log.path if self.log else None)
        if runs_tests:
            with self.trouble:
                self.counters = Counters(self.sampler)
                plugins.register(Meter(self.counters, self.trouble), "slotscope-meter")

    def start_log(self) -> None:
        options = {name: getattr(self.settings, name) for name in ("idle_ceiling", "exempt_markers", "exempt_fixtures")}
        self.log = Log(self.settings.path, options, self.trouble)
        self.config.pluginmanager.register(self.log, "slotscope-log")
        Recorder.sessions += 1
        is_first = Recorder.sessions == 1
        if self.program:
            process = [str(self.process), str(Real.loaded), str(Real.loaded_cpu)]
            self.log.write(program.run(self.program, "recorder", "facts", *process * is_first).stdout)
        if is_first:
            # Where the system does not tell a process's start, the loading of this plugin is the nearest thing to it.
            self.log.learn(process_start=Real.loaded)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        if Real.process_id() != self.process:
            return (yield)
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["slotscope_trouble"] = self.trouble.first
        try:
            return (yield)
        finally:
            with self.trouble:
                self.stop(int(session.exitstatus))
            if not hasattr(self.config, "workerinput"):
                self.conclude(session)

    def stop(self, exit_status: int) -> None:
        if self.log:
            self.log.close(exit_status)
        if self.counters:
            self.counters.runqueue.close()
        if self.sampler:
            self.sampler.dismiss()

    def conclude(self, session: pytest.Session) -> None:
        self.show("slotscope", rule=True)
        self.ask("report")
        if self.log:
            self.show(f"Recorded in {self.log.path}")
        if self.trouble.first:
            self.show(f"Warning: slotscope had trouble recording: {self.trouble.first}", yellow=True)
        if not (self.settings.strict and self.settings.idle_ceiling and session.exitstatus == pytest.ExitCode.OK):
            return
        status = None if self.trouble.first else self.ask("check", lines=1)
        # Only Linux can tell waiting from queueing, so only there is a run that cannot be judged a fault.
        if status == 1 or (status != 0 and sys.platform == "linux"):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            reason = "was breached" if status == 1 else "cannot be judged"
            self.show(f"--slotscope-strict: the idle ceiling {reason}", rule=True, red=True)

    def ask(self, command: str, lines: int | None = None) -> int | None:
        """Shows what a command says of the log, and returns its exit status."""
        if self.program and self.log:
            with self.trouble:
                terminal = self.config.pluginmanager.get_plugin("terminalreporter")
                done = program.run(self.program, command, self.log.path, colour=bool(terminal and terminal.hasmarkup))
                self.show("\n".join((done.stdout + done.stderr).splitlines()[:lines]))
                return done.returncode
        return None

    def show(self, text: str, *, rule: bool = False, **markup: bool) -> None:
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        if terminal and rule:
            terminal.write_sep("=", text, **markup)
        elif terminal:
            terminal.write_line(text, **markup)
