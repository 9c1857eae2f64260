"""One process's part in a recording: it starts what is needed, and ends with the summary and the gate."""

from collections.abc import Generator
from dataclasses import dataclass

import pytest

from slotscope.counters import Counters
from slotscope.log import Log
from slotscope.logfile import LogFile
from slotscope.meter import Meter
from slotscope.program import Program
from slotscope.real import Real
from slotscope.sampler import Sampler, start_sampler
from slotscope.terminal import Terminal
from slotscope.trouble import Trouble


@dataclass
class Settings:
    path: str
    strict: bool
    idle_ceiling: float
    exempt_markers: list[str]
    exempt_fixtures: list[str]


@dataclass
class Conclusion:
    """What the program says of a finished log."""

    summary: str = ""
    # What the idle ceiling makes of the run: `pass`, `breach` or `unknown`, and the same in a sentence.
    gate: str = "unknown"
    judgement: str = ""


class Recorder:
    # A process's start belongs to the first session in it.
    sessions = 0

    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self.config = config
        self.settings = settings
        self.trouble = Trouble()
        self.process = Real.process_id()
        self.program: Program | None = None
        self.log: Log | None = None
        self.sampler: Sampler | None = None
        self.counters: Counters | None = None
        self.is_finishing = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        plugins = self.config.pluginmanager
        runs_tests = not plugins.has_plugin("dsession")
        with self.trouble:
            self.program = Program()
        if not hasattr(self.config, "workerinput"):
            with self.trouble:
                self.start_log()
        if self.program and Real.is_linux and (runs_tests or self.log):
            with self.trouble:
                self.sampler = start_sampler(self.program, tree=runs_tests, log=self.log.file if self.log else None)
        if runs_tests:
            with self.trouble:
                self.counters = Counters(self.sampler)
                plugins.register(Meter(self.counters, self.trouble), "slotscope-meter")

    def start_log(self) -> None:
        options = {name: getattr(self.settings, name) for name in ("idle_ceiling", "exempt_markers", "exempt_fixtures")}
        self.log = Log(LogFile(self.settings.path), options, self.trouble)
        self.config.pluginmanager.register(self.log, "slotscope-log")
        Recorder.sessions += 1
        is_first = Recorder.sessions == 1
        if self.program:
            process = [str(self.process), str(Real.loaded), str(Real.loaded_cpu)]
            self.log.record(self.program.ask("facts", *process * is_first))
        if is_first:
            # Where the system does not tell a process's start, the loading of this plugin is the nearest thing to it.
            self.log.learn(process_start=Real.loaded)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, None]:
        # A child that a test forked can get here too, and must leave the log alone.
        self.is_finishing = Real.process_id() == self.process
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["slotscope_trouble"] = self.trouble.first
        yield
        if not self.is_finishing:
            return
        self.stop_measuring()
        if not hasattr(self.config, "workerinput"):
            self.conclude(session)

    def stop_measuring(self) -> None:
        if self.log:
            with self.trouble:
                self.log.end_tests()
                self.log.file.put_back()
        with self.trouble:
            if self.counters:
                self.counters.runqueue.close()
            if self.sampler:
                self.sampler.dismiss()

    def conclude(self, session: pytest.Session) -> None:
        terminal = Terminal(self.config)
        # The log's end holds the exit status, so it waits for the gate where that can change the status.
        is_gated = self.settings.strict and self.settings.idle_ceiling and session.exitstatus == pytest.ExitCode.OK
        if not is_gated:
            self.end_log(session)
        conclusion = self.ask_for_conclusion(int(session.exitstatus), colour=terminal.has_colour)
        gate = "unknown" if self.trouble.first else conclusion.gate
        # Only Linux can tell waiting from queueing, so only there is a run that cannot be judged a fault.
        fails = is_gated and (gate == "breach" or (gate == "unknown" and Real.is_linux))
        if fails:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if is_gated:
            self.end_log(session)

        terminal.rule("slotscope")
        if self.log and conclusion.summary:
            terminal.show(f"{conclusion.summary}Recorded in {self.log.file.path}")
        if self.trouble.first:
            terminal.show(f"Warning: slotscope had trouble recording: {self.trouble.first}", yellow=True)
        elif is_gated:
            terminal.show(conclusion.judgement)
        if fails:
            reason = "was breached" if gate == "breach" else "cannot be judged"
            terminal.rule(f"--slotscope-strict: the idle ceiling {reason}", red=True)

    def end_log(self, session: pytest.Session) -> None:
        if self.log:
            with self.trouble:
                self.log.end_session(int(session.exitstatus))
            self.note_log_error(self.log)

    def correct_exit_status(self, exit_status: int) -> None:
        """pytest can still fail after its session. The log does not wait for that, since it may also hang."""
        if self.log and self.is_finishing:
            # Under pytest 7, an error in another plugin's session finish skips the second half of ours.
            if self.log.exit_status is None:
                self.stop_measuring()
            with self.trouble:
                self.log.end_session(exit_status)

    def note_log_error(self, log: Log) -> None:
        if log.file.error:
            self.trouble.note(f"cannot write the log: {log.file.error}")

    def ask_for_conclusion(self, exit_status: int, *, colour: bool) -> Conclusion:
        if self.program and self.log:
            self.note_log_error(self.log)
            if not self.log.file.error:
                with self.trouble:
                    options = [f"--exit-status={exit_status}", *["--colour"] * colour]
                    return Conclusion(**self.program.ask("conclude", *options, self.log.file.path))
        return Conclusion()
