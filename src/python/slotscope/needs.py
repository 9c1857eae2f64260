"""Names the shared fixtures, and tells which of them a test needs."""

from typing import Any
from zlib import crc32

import pytest

PLAIN = (str, bytes, int, float, bool, type(None))


def is_plain(value: object, depth: int = 4) -> bool:
    """Whether its `repr` is the same in every process, and runs none of the user's code."""
    if depth and type(value) is dict:
        return is_plain(tuple(value.items()), depth)
    if depth and (type(value) is tuple or type(value) is list):
        return len(value) < 100 and all(is_plain(each, depth - 1) for each in value)
    return type(value) in PLAIN


def parameter(fixturedef: Any, request: Any) -> str:
    """One of the fixture's own values goes by its place among them. A test's value has another place in each test,
    so it goes by a checksum, which also keeps it out of the log."""
    if not hasattr(request, "param"):
        return ""
    index, own = getattr(request, "param_index", 0), fixturedef.params or ()
    if (index < len(own) and own[index] is request.param) or not is_plain(request.param):
        return f"[{index}]"
    return f"[#{crc32(ascii(request.param).encode()):08x}]"


def name_of(fixturedef: Any, request: pytest.FixtureRequest) -> str:
    name = fixturedef.argname + parameter(fixturedef, request)
    if fixturedef.scope == "package":
        return f"{request.node.nodeid}::{name}"
    # Plugins and the conftest of the root folder have no place.
    return name if fixturedef.baseid in ("", ".") else f"{name} @ {fixturedef.baseid}"


def requested(request: object) -> dict[str, Any]:
    """The definitions that a test has been given so far, by name, whether or not its signature asks for them."""
    return getattr(request, "_fixture_defs", {})


class Needs:
    def __init__(self) -> None:
        # For each name, the definitions that have been set up, and the current name of each in the log.
        self.known: dict[str, dict[Any, str]] = {}
        # What a shared fixture asked for while it ran. It does not ask again for the next test.
        self.inner: dict[Any, list[Any]] = {}

    def learn(self, fixturedef: Any, name: str, inner: list[Any]) -> None:
        self.known.setdefault(fixturedef.argname, {})[fixturedef] = name
        self.inner[fixturedef] = inner

    def of(self, item: pytest.Item) -> tuple[str, ...]:
        known, names = self.known, {}
        wanted = [each for name, each in requested(getattr(item, "_request", None)).items() if name in known]
        for fixturedef in wanted:
            namesakes = known.get(fixturedef.argname, {})
            if fixturedef in namesakes:
                names[namesakes[fixturedef]] = True
            more = self.inner.get(fixturedef, ())
            if fixturedef.argname in fixturedef.argnames:
                # It overrides a fixture that it also uses.
                more = [*more, *(each for each in namesakes if is_outside(each, fixturedef))]
            if more:
                wanted += [each for each in more if each not in wanted]
        return tuple(names)


def is_outside(outer: Any, inner: Any) -> bool:
    return outer.baseid in ("", ".") or inner.baseid.startswith((f"{outer.baseid}/", f"{outer.baseid}::"))
