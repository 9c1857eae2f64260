"""Times each phase in the process that runs the tests, and stamps the result on the phase's report.

As an attribute of the report, a stamp reaches xdist's controller, and stays out of JUnit XML.

The wrappers are pluggy's old kind, which is handed a test's exception as a value. The new kind has it thrown into its
generator, and before pluggy 1.6 that turns a test's `StopIteration` into a `RuntimeError`.
"""

import functools
from collections.abc import Generator
from typing import Any

import pytest

from slotscope.counters import Counters
from slotscope.real import Real
from slotscope.trouble import Trouble

STAMP = "slotscope_stamp"
# The test's id; the phase's start and stop; and as JSON the counters, the traits and each shared fixture's cost.
# xdist can send a plain tuple, but not a named one.
Stamp = tuple[str, int, int, str | None, str | None, list[str]]
# pytest-asyncio-cooperative calls the hooks of such a test after it has ended, so only its reports have its times.
COOPERATIVE = "asyncio_cooperative"

Wrapper = Generator[None, Any, None]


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
    def __init__(self, counters: Counters, trouble: Trouble) -> None:
        self.counters = counters
        self.trouble = trouble
        # The test between its set-up and its tear-down, and whether it has had the process to itself.
        self.item: pytest.Item | None = None
        self.alone = True
        self.cooperative = False
        # The phase that has ended and has no report yet: its test, name, start and stop.
        self.ended: tuple[pytest.Item, str, int, int] | None = None
        # These go with the next report. pytest-retry runs set-ups and tear-downs that get none of their own.
        self.reading: str | None = None
        self.traits: str | None = None
        self.costs: list[str] = []
        # The current name of each shared fixture that has been set up.
        self.shared: dict[str, str] = {}
        self.setting_up = False
        self.tearing_down: tuple[Any, str | None] | None = None
        self.live: dict[object, tuple[str, pytest.FixtureRequest]] = {}

    def read(self) -> tuple[int, str | None]:
        try:
            return self.counters.read()
        except Exception as error:
            self.trouble.note(error)
        return Real.now(), None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        self.alone, self.item = self.item is None or self.item is item, item
        start, reading = self.read()
        yield
        self.ended, self.reading = (item, "setup", start, Real.now()), reading
        try:
            markers = tuple([mark.name for node in item.listchain() for mark in node.own_markers])
            group = group_of(item) if "xdist_group" in markers else None
            fixtures = tuple([self.shared[name] for name in getattr(item, "fixturenames", ()) if name in self.shared])
            self.cooperative = COOPERATIVE in markers and hasattr(item, "start_setup")
            self.traits = traits_as_json(markers, group, fixtures)
        except Exception as error:
            self.trouble.note(error)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        start = Real.now()
        yield
        self.ended = (item, "call", start, Real.now())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> Wrapper:
        start = Real.now()
        # A factory fixture adds finalizers as tests use it, so the mark is renewed wherever a scope may end.
        if nextitem is None or nextitem.parent is not item.parent:
            for fixturedef in self.live:
                self.mark_teardown(fixturedef)
        yield
        stop, reading = self.read()
        self.ended = (item, "teardown", start, stop)
        self.reading = reading if self.alone and self.item is item else None
        self.item = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        outcome = yield
        # A subtest's report is made while its phase is still running, and gets no stamp.
        if self.ended is None or outcome.excinfo:
            return
        ended_item, phase, start, stop = self.ended
        if ended_item is item and phase == call.when:
            if not self.cooperative:
                stamp: Stamp = (item.nodeid, start, stop, self.reading, self.traits, self.costs)
                setattr(outcome.get_result(), STAMP, stamp)
            self.ended, self.reading, self.traits, self.costs = None, None, None, []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: pytest.FixtureRequest) -> Wrapper:
        # A fixture that another asks for while it runs is part of that one's cost.
        if fixturedef.scope == "function" or self.setting_up:
            yield
            return
        name = fixturedef.argname + (f"[{getattr(request, 'param_index', 0)}]" if hasattr(request, "param") else "")
        if fixturedef.scope == "package":
            name = f"{request.node.nodeid}::{name}"
        self.setting_up, self.shared[fixturedef.argname] = True, name
        _, before = self.read()
        yield
        self.setting_up = False
        self.pay(name, fixturedef.scope, "setup", before)
        self.live[fixturedef] = (name, request)
        self.mark_teardown(fixturedef)

    def mark_teardown(self, fixturedef: Any) -> None:
        """Finalizers run last in, first out, so this one runs just before those that the fixture has so far."""

        def begin() -> None:
            if self.tearing_down is None or self.tearing_down[0] is not fixturedef:
                self.tearing_down = (fixturedef, self.read()[1])

        with self.trouble:
            self.live[fixturedef][1].addfinalizer(begin)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        live = self.live.pop(fixturedef, None)
        if live and self.tearing_down is not None and self.tearing_down[0] is fixturedef:
            self.pay(live[0], fixturedef.scope, "teardown", self.tearing_down[1])
            self.tearing_down = None

    def pay(self, name: str, scope: str, phase: str, before: str | None) -> None:
        _, after = self.read()
        if before and after:
            self.costs.append(f'[{Real.to_json(name)},"{scope}","{phase}",{before},{after}]')
