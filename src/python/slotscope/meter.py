"""Times each phase in the process that runs the tests, and stamps the result on the phase's report.

A stamp is a piece of the report's line in the log. As an attribute of the report it reaches xdist's controller, and it
stays out of JUnit XML.
"""

import functools
from collections.abc import Generator
from typing import Any

import pytest

from slotscope.counters import Counters
from slotscope.real import Real
from slotscope.trouble import Trouble

STAMP = "slotscope_stamp"
# pytest-asyncio-cooperative calls the hooks of such a test after it has ended, so only its reports have its times.
COOPERATIVE = "asyncio_cooperative"


def stamp(start: int, stop: int, extras: str = "") -> str:
    """Writes nanoseconds as seconds by moving the point, which loses no digit."""
    begin, end = str(start), str(stop)
    return f'"start":{begin[:-9]}.{begin[-9:]},"stop":{end[:-9]}.{end[-9:]},"slotscope":{{{extras}'


@functools.lru_cache(maxsize=1024)
def traits(markers: tuple[str, ...], group: str | None, fixtures: tuple[str, ...]) -> str:
    return Real.json({"markers": sorted(set(markers)), "group": group, "fixtures": fixtures})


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
        self.finished: tuple[pytest.Item, str, str] | None = None
        # The current name of each shared fixture that has been set up, and the costs paid in this phase.
        self.shared: dict[str, str] = {}
        self.costs: list[str] = []
        self.setting_up = False
        self.tearing_down: tuple[Any, str] | None = None
        self.live: dict[object, tuple[str, pytest.FixtureRequest]] = {}

    def read(self) -> tuple[int, str]:
        try:
            return self.counters.read()
        except Exception as error:
            self.trouble.note(error)
        return Real.now(), "null"

    def finish(self, item: pytest.Item, phase: str, start: int, stop: int, extras: str) -> None:
        if self.costs:
            extras += f'"shared":[{",".join(self.costs)}],'
            self.costs.clear()
        self.finished = None if self.cooperative else (item, phase, stamp(start, stop, extras))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, object, object]:
        __tracebackhide__ = True
        self.alone, self.item = self.item is None or self.item is item, item
        start, counters = self.read()
        try:
            return (yield)
        finally:
            stop = Real.now()
            try:
                markers = tuple([mark.name for node in item.listchain() for mark in node.own_markers])
                group = group_of(item) if "xdist_group" in markers else None
                fixtures = tuple(
                    [self.shared[name] for name in getattr(item, "fixturenames", ()) if name in self.shared]
                )
                self.cooperative = COOPERATIVE in markers and hasattr(item, "start_setup")
                self.finish(
                    item, "setup", start, stop, f'"counters":{counters},"traits":{traits(markers, group, fixtures)},'
                )
            except Exception as error:
                self.trouble.note(error)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        __tracebackhide__ = True
        start = Real.now()
        try:
            return (yield)
        finally:
            self.finish(item, "call", start, Real.now(), "")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        __tracebackhide__ = True
        start = Real.now()
        # A factory fixture adds finalizers as tests use it, so the mark is renewed wherever a scope may end.
        if nextitem is None or nextitem.parent is not item.parent:
            for fixturedef in self.live:
                self.mark_teardown(fixturedef)
        try:
            return (yield)
        finally:
            stop, counters = self.read()
            self.finish(
                item, "teardown", start, stop, f'"counters":{counters},' if self.alone and self.item is item else ""
            )
            self.item = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        # A subtest's report is made while its phase is still running, and gets no stamp.
        if self.finished is not None and self.finished[0] is item and self.finished[1] == call.when:
            setattr(report, STAMP, self.finished[2])
            self.finished = None
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None, object, object]:
        __tracebackhide__ = True
        # A fixture that another asks for while it runs is part of that one's cost.
        if fixturedef.scope == "function" or self.setting_up:
            return (yield)
        name = fixturedef.argname + (f"[{getattr(request, 'param_index', 0)}]" if hasattr(request, "param") else "")
        if fixturedef.scope == "package":
            name = f"{request.node.nodeid}::{name}"
        self.setting_up, self.shared[fixturedef.argname] = True, name
        _, before = self.read()
        try:
            return (yield)
        finally:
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

    def pay(self, name: str, scope: str, phase: str, before: str) -> None:
        _, after = self.read()
        if "null" not in (before, after):
            self.costs.append(f'[{Real.json(name)},"{scope}","{phase}",{before},{after}]')
