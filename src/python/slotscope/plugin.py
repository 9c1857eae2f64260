"""The plugin's options. Unless one of them asks for a recording, nothing else is registered."""

import math

import pytest

from slotscope.recorder import Recorder, Settings


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("slotscope", "where parallel capacity goes")
    group.addoption("--slotscope", action="store_true", help="Record the run and show where its slot time went.")
    group.addoption("--slotscope-log", metavar="FILE", help="Record into this file (default: slotscope.jsonl).")
    group.addoption(
        "--slotscope-idle-ceiling",
        metavar="SECONDS",
        help="Record, and list tests and shared fixtures that wait longer than this (default: 3; 0 is off).",
    )
    group.addoption("--slotscope-strict", action="store_true", help="Record, and fail a run that breaches the ceiling.")
    parser.addini("slotscope", "Record every run.", type="bool", default=False)
    parser.addini("slotscope_log", "The file to record into, relative to the rootdir.", default="")
    parser.addini("slotscope_idle_ceiling", "The longest that a test or shared fixture may wait.", default="3")
    parser.addini(
        "slotscope_strict", "Record every run, and fail one that breaches the ceiling.", type="bool", default=False
    )
    parser.addini(
        "slotscope_exempt_markers", "Markers that exempt a test from the ceiling.", type="args", default=["slow"]
    )
    parser.addini("slotscope_exempt_fixtures", "Shared fixtures that are exempt from the ceiling.", type="args")


def pytest_configure(config: pytest.Config) -> None:
    log, ceiling = config.getoption("slotscope_log"), config.getoption("slotscope_idle_ceiling")
    strict = config.getoption("slotscope_strict") or config.getini("slotscope_strict")
    asked = config.getoption("slotscope") or config.getini("slotscope") or log or ceiling or strict
    # These run no test, and would only overwrite the last real log.
    if not asked or any(
        config.getoption(name, False) for name in ("collectonly", "cacheshow", "showfixtures", "show_fixtures_per_test")
    ):
        return
    if log is None and config.getini("slotscope_log"):
        log = config.rootpath / config.getini("slotscope_log")
    settings = Settings(
        path=str(config.invocation_params.dir / (log or "slotscope.jsonl")),
        strict=bool(strict),
        idle_ceiling=seconds(ceiling or config.getini("slotscope_idle_ceiling")),
        exempt_markers=names(config, "slotscope_exempt_markers"),
        exempt_fixtures=names(config, "slotscope_exempt_fixtures"),
    )
    config.pluginmanager.register(Recorder(config, settings), "slotscope-recorder")


def names(config: pytest.Config, setting: str) -> list[str]:
    return " ".join(config.getini(setting)).replace(",", " ").split()


def seconds(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise pytest.UsageError(f"slotscope's idle ceiling must be a number of seconds, not {text!r}")
