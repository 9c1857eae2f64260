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
        self.files: dict[str, list[int | None]] = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        before = None
        # A class is collected after its file, and on its own.
        file = collector.nodeid if is_file(collector) else collector.nodeid.partition("::")[0]
        if is_file(collector) or file in self.files:
            with self.trouble:
                before = self.counters.mark()
        outcome = yield
        if before and not outcome.excinfo and outcome.get_result().result:
            with self.trouble:
                self.add(file, self.counters.since(before))

    def add(self, file: str, used: list[int | None]) -> None:
        so_far = self.files.get(file) or [0] * len(used)
        self.files[file] = [None if a is None or b is None else a + b for a, b in zip(so_far, used, strict=True)]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        began = Real.ticks()
        yield
        self.tell(collected_files=list(self.files.items()), collecting=Real.ticks() - began)
