"""Writes to pytest's terminal, in characters that it can show."""

import pytest

# Stand-ins for the characters of the summary that many encodings lack.
PLAIN = dict(zip("▁▂▃▄▅▆▇█│└─·µ–…", [*"__..==##|+--u-", "..."], strict=True))  # noqa: RUF001


class Terminal:
    def __init__(self, config: pytest.Config) -> None:
        self.reporter = config.pluginmanager.get_plugin("terminalreporter")
        self.has_colour = bool(getattr(self.reporter, "hasmarkup", False))
        stream = getattr(config.get_terminal_writer(), "_file", None) if self.reporter else None
        self.encoding = getattr(stream, "encoding", None) or "utf-8"

    def rule(self, title: str, **markup: bool) -> None:
        if self.reporter:
            self.reporter.write_sep("=", title, **markup)

    def show(self, text: str, **markup: bool) -> None:
        """pytest itself meets one character that it cannot encode by escaping the whole text, newlines and all."""
        if self.reporter:
            self.reporter.write_line("".join(map(self.showable, text.rstrip("\n"))), **markup)

    def showable(self, character: str) -> str:
        try:
            character.encode(self.encoding)
        except UnicodeEncodeError:
            return PLAIN.get(character) or ascii(character)[1:-1]
        return character
