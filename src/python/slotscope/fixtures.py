"""Times the set-up and the tear-down of each fixture, in the process that runs the tests."""

import functools
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import pytest

from slotscope.counters import Counters, Mark
from slotscope.needs import Needs, name_of, requested
from slotscope.real import Real
from slotscope.trouble import Trouble

# A function fixture that takes fewer nanoseconds than this has hardly waited or queued, and is only tallied.
BRIEF = 1_000_000

# pytest makes a fixture of each argument of `parametrize`, with this function.
OF_A_PARAMETER = "get_direct_param_fixture_func"

Wrapper = Generator[None, Any, None]


@dataclass
class Tally:
    uses: int = 0
    brief: int = 0


class FixtureMeter:
    def __init__(self, counters: Counters, trouble: Trouble) -> None:
        self.counters = counters
        self.trouble = trouble
        # The costs that go with the next report, as JSON, by the key that the log has them under.
        self.costs: dict[str, list[str]] = {}
        self.needs = Needs()
        self.live: dict[object, tuple[str, pytest.FixtureRequest]] = {}
        self.setting_up_shared = 0
        self.tearing_down_shared: tuple[Any, str | None] | None = None
        self.shared_payments = 0
        self.by_function: defaultdict[str, Tally] = defaultdict(Tally)
        self.setting_up_function = False
        self.tearing_down_function: tuple[Any, Mark | None] | None = None

    def take_costs(self) -> str:
        """As members of a JSON object, each with a comma before it."""
        costs, self.costs = self.costs, {}
        return "".join(f',"{key}":[{",".join(entries)}]' for key, entries in costs.items())

    def tallies(self) -> list[tuple[str, int, int]]:
        return [(name, tally.uses, tally.brief) for name, tally in self.by_function.items()]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: pytest.FixtureRequest) -> Wrapper:
        # A fixture that another asks for while it runs is part of that one's cost, unless it is shared.
        if fixturedef.scope != "function":
            yield from self.set_up_shared(fixturedef, request)
        elif (
            self.setting_up_shared
            or self.setting_up_function
            or getattr(fixturedef.func, "__name__", "") == OF_A_PARAMETER
        ):
            yield
        else:
            # This runs for every fixture of every test, so it is spelled out here and calls little.
            finalizers = getattr(fixturedef, "_finalizers", None)
            known = (self.shared_payments, len(finalizers or ()))
            self.setting_up_function, before = True, self.mark()
            yield
            self.setting_up_function = False
            tally = self.by_function[fixturedef.argname]
            tally.uses += 1
            # A set-up that asked for a shared fixture would count its time again.
            if self.shared_payments == known[0]:
                self.pay_function(fixturedef.argname, tally, before)
            if finalizers is None or len(finalizers) > known[1]:
                request.addfinalizer(functools.partial(self.begin_function_teardown, fixturedef))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if self.tearing_down_function is not None and self.tearing_down_function[0] is fixturedef:
            name = fixturedef.argname
            self.pay_function(name, self.by_function[name], self.tearing_down_function[1])
            self.tearing_down_function = None
            return
        live = self.live.pop(fixturedef, None)
        if live and self.tearing_down_shared is not None and self.tearing_down_shared[0] is fixturedef:
            self.pay_shared(live[0], fixturedef.scope, "teardown", self.tearing_down_shared[1])
            self.tearing_down_shared = None

    def set_up_shared(self, fixturedef: Any, request: pytest.FixtureRequest) -> Wrapper:
        name, given = fixturedef.argname, requested(request)
        with self.trouble:
            name = name_of(fixturedef, request)
        self.setting_up_shared += 1
        given_before, before = len(given), self.read()
        yield
        self.setting_up_shared -= 1
        self.pay_shared(name, fixturedef.scope, "setup", before)
        self.needs.learn(fixturedef, name, list(given.values())[given_before:])
        self.live[fixturedef] = (name, request)
        self.mark_teardown(fixturedef)

    def renew_marks(self) -> None:
        for fixturedef in self.live:
            self.mark_teardown(fixturedef)

    def mark_teardown(self, fixturedef: Any) -> None:
        """Finalizers run last in, first out, so this one runs just before those that the fixture has so far."""

        def begin() -> None:
            if self.tearing_down_shared is None or self.tearing_down_shared[0] is not fixturedef:
                self.tearing_down_shared = (fixturedef, self.read())

        with self.trouble:
            self.live[fixturedef][1].addfinalizer(begin)

    def read(self) -> str | None:
        with self.trouble:
            return self.counters.read()[1]
        return None

    def pay_shared(self, name: str, scope: str, phase: str, before: str | None) -> None:
        after = self.read()
        self.shared_payments += 1
        if before and after:
            self.costs.setdefault("shared", []).append(f'[{Real.to_json(name)},"{scope}","{phase}",{before},{after}]')

    def begin_function_teardown(self, fixturedef: Any) -> None:
        self.tearing_down_function = (fixturedef, self.mark())

    def mark(self) -> Mark | None:
        try:
            return self.counters.mark()
        except Exception as error:
            self.trouble.note(error)
        return None

    def pay_function(self, name: str, tally: Tally, before: Mark | None) -> None:
        if before is None:
            return
        took = Real.ticks() - before[0]
        if took < BRIEF:
            tally.brief += took
            return
        with self.trouble:
            self.costs.setdefault("functions", []).append(Real.to_json([name, self.counters.since(before)]))
