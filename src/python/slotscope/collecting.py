"""Times the collection of each file, which a shard pays for on every worker."""

from collections.abc import Callable, Generator
from typing import Any

import pytest

from slotscope.counters import Counters
from slotscope.real import Real
from slotscope.selection import is_file
from slotscope.trouble import Trouble


class CollectionMeter:
    def __init__(self, counters: Counters, tell: Callable[..., None], trouble: Trouble) -> None:
        self.counters = counters
        self.tell = tell
        self.trouble = trouble
        self.files: list[tuple[str, list[int | None]]] = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        before = None
        if is_file(collector):
            with self.trouble:
                before = self.counters.mark()
        outcome = yield
        if before and not outcome.excinfo and outcome.get_result().result:
            with self.trouble:
                self.files.append((collector.nodeid, self.counters.since(before)))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        began = Real.ticks()
        yield
        self.tell(collected_files=self.files, collecting=Real.ticks() - began)
