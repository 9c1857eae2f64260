"""What only pytest's own process knows of a run's place in its build: its variant, and its share of the suite."""

import os
import platform
import sys
import sysconfig
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pytest


@dataclass
class Splitter:
    """The names of a plugin's two options, and the number that it gives its first shard."""

    index: str
    count: str
    first: int
    # With fewer shards than this, the options have their defaults.
    least: int = 1


SPLITTERS = (
    Splitter("group", "splits", first=1),  # pytest-split
    Splitter("fgroup", "fsplits", first=1),  # pytest-fsplit
    Splitter("shard_id", "num_shards", first=0, least=2),  # pytest-shard
)


@dataclass
class Shard:
    number: int
    first: int
    count: int


def splitters_shard(config: pytest.Config) -> Shard | None:
    for splitter in SPLITTERS:
        number, count = config.getoption(splitter.index, None), config.getoption(splitter.count, None)
        # A project may have options of these names for ends of its own.
        if type(number) is int and type(count) is int and splitter.least <= count < 1 << 16:
            return Shard(number, splitter.first, count)
    return None


def variant() -> str:
    """The tox environment, or else such as `py3.13-linux-x86_64`."""
    name = "py" if sys.implementation.name == "cpython" else sys.implementation.name
    free_threaded = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
    python = f"{name}{sys.version_info.major}.{sys.version_info.minor}{free_threaded}"
    tox = os.environ.get("TOX_ENV_NAME", "")
    # These names mean whichever Python tox runs under.
    return f"{python}-{platform.system()}-{platform.machine()}".lower() if tox in ("", "py", "py3") else tox


def selection(config: pytest.Config) -> int:
    """A checksum of the arguments that choose tests. It tells a job's next command from a retry of this one."""
    # Shards may have their checkouts in different places, and with no argument pytest takes its folder's path.
    root = os.path.join(config.rootpath, "")
    paths = sorted(os.path.join(argument, "").removeprefix(root) for argument in map(str, config.args))
    options = [config.getoption(name, None) for name in ("keyword", "markexpr", "deselect", "ignore")]
    # Without the cache plugin there is no such option.
    options.append(config.getoption("lf", False))
    return zlib.crc32(ascii([paths, options]).encode())


def labels(own: Shard | None) -> list[str]:
    """The labels that the user's own replace, as `KEY=VALUE`."""
    return [f"variant={variant()}", *([f"shard={own.number}"] if own else [])]


class UnsplitCounter:
    """Counts the tests that pytest-split had to choose from, by which a build can prove that none was left out."""

    def __init__(self, tell: Callable[..., None]) -> None:
        self.tell = tell
        self.deselected: Sequence[pytest.Item] = ()
        self.chosen = self.unsplit = 0

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self.deselected = items

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """pytest-split's hook also asks to be last, and was registered earlier. So it has deselected just now."""
        self.chosen = len(items)
        self.unsplit = len({item.nodeid for item in (*items, *self.deselected)})

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # `--last-failed` deselects later still, and then no count of the whole suite applies.
        if len(session.items) == self.chosen:
            self.tell(unsplit_tests=self.unsplit)
