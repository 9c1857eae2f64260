"""Times each phase in the process that runs the tests, and stamps the result on the phase's report.

As an attribute of the report, a stamp reaches xdist's controller, and stays out of JUnit XML.

The wrappers around a test are pluggy's old kind, which is handed a test's exception as a value. The new kind has it
thrown into its generator, and before pluggy 1.6 that turns a test's `StopIteration` into a `RuntimeError`.
"""

import functools
from collections.abc import Generator

import pytest

from slotscope.counters import Counters
from slotscope.fixtures import FixtureMeter, Wrapper
from slotscope.needs import requested
from slotscope.real import Real
from slotscope.trouble import Trouble

STAMP = "slotscope_stamp"
# The test's id, the phase's start and stop, and the members of a JSON object with whatever else was measured.
# xdist can send a plain tuple, but not a named one.
Stamp = tuple[str, int, int, str]
# pytest-asyncio-cooperative calls the hooks of such a test after it has ended, so only its reports have its times.
COOPERATIVE = "asyncio_cooperative"


@functools.lru_cache(maxsize=1024)
def traits_as_json(markers: tuple[str, ...], group: str | None, fixtures: tuple[str, ...]) -> str:
    return Real.to_json({"markers": sorted(set(markers)), "group": group, "fixtures": fixtures})


def group_of(item: pytest.Item) -> str:
    """The name that xdist gives a test's groups together."""
    names = {
        str(mark.args[0] if mark.args else mark.kwargs.get("name", "default"))
        for mark in item.iter_markers("xdist_group")
    }
    return "_".join(sorted(names))


class Meter:
    def __init__(self, counters: Counters, fixtures: FixtureMeter, trouble: Trouble) -> None:
        self.counters = counters
        self.fixtures = fixtures
        self.trouble = trouble
        # The test between its set-up and its tear-down, and whether it has had the process to itself.
        self.item: pytest.Item | None = None
        self.alone = True
        self.cooperative = False
        # The phase that has ended and has no report yet: its test, its name, and its start and stop in ticks.
        self.ended: tuple[pytest.Item, str, int, int] | None = None
        # These go with the next report. pytest-retry runs set-ups and tear-downs that get none of their own.
        self.reading: str | None = None
        self.traits: str | None = None
        self.is_disturbed = False
        # How many fixtures the test had been given when its traits were last noted.
        self.given = 0
        # As they were when the test began.
        self.modules = self.collections = 0

    def read(self) -> tuple[int, str | None]:
        try:
            return self.counters.read()
        except Exception as error:
            self.trouble.note(error)
        return Real.ticks(), None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        self.alone, self.item = self.item is None or self.item is item, item
        self.modules, self.collections = len(Real.modules), Real.collections()[2]
        start, reading = self.read()
        yield
        self.ended, self.reading = (item, "setup", start, Real.ticks()), reading
        self.note_traits(item)

    def note_traits(self, item: pytest.Item) -> None:
        try:
            markers = tuple([mark.name for node in item.listchain() for mark in node.own_markers])
            group = group_of(item) if "xdist_group" in markers else None
            self.given = len(requested(getattr(item, "_request", None)))
            self.cooperative = COOPERATIVE in markers and hasattr(item, "start_setup")
            self.traits = traits_as_json(markers, group, self.fixtures.needs.of(item))
        except Exception as error:
            self.trouble.note(error)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        start = Real.ticks()
        yield
        self.ended = (item, "call", start, Real.ticks())
        if len(requested(getattr(item, "_request", None))) != self.given:
            self.note_traits(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> Wrapper:
        start = Real.ticks()
        # A factory fixture adds finalizers as tests use it, so the mark is renewed wherever a scope may end.
        if nextitem is None or nextitem.parent is not item.parent:
            self.fixtures.renew_marks()
        yield
        stop, reading = self.read()
        self.ended = (item, "teardown", start, stop)
        self.reading = reading if self.alone and self.item is item else None
        self.item = None
        # The count is that of the smaller collections since the last full one.
        self.is_disturbed = len(Real.modules) > self.modules or Real.collections()[2] < self.collections

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # A subtest's report is made while its phase is still running, and gets no stamp.
        ended = self.ended
        if ended is None or ended[0] is not item or ended[1] != call.when:
            return report
        # Each member comes with a comma before it.
        details = f',"counters":{self.reading}' if self.reading else ""
        if self.traits:
            details += f',"traits":{self.traits}'
        if self.is_disturbed:
            details += ',"disturbed":true'
        if self.fixtures.costs:
            details += self.fixtures.take_costs()
        if not self.cooperative:
            stamp: Stamp = (item.nodeid, ended[2] + Real.epoch, ended[3] + Real.epoch, details[1:])
            setattr(report, STAMP, stamp)
        self.ended, self.reading, self.traits, self.is_disturbed = None, None, None, False
        return report
