"""Feature templates in CRF++'s syntax, such as `U05:%x[-1,0]/%x[0,0]`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mingshi.errors import SettingError, quote, suggest

MAX_REACH = 8
_MACRO = re.compile(r"%x\[\s*([-+]?[0-9]{1,9})\s*,\s*([0-9]{1,9}|[a-z][a-z-]*)\s*\]")


class Template(NamedTuple):
    """A feature is the values of `cells`, each a (row, column) counted from the current position."""

    line: str
    cells: tuple[tuple[int, int], ...]

    @property
    def on_edges(self) -> bool:
        """Whether its features weigh a pair of tags instead of one."""
        return self.line.startswith("B")

    @property
    def literals(self) -> list[str]:
        """The text before, between and after the macros."""
        return _MACRO.split(self.line)[::3]


def parse_templates(text: str, columns: Sequence[str], source: str = "the template") -> list[Template]:
    """Read one template a line, skipping blank lines and comments. A column goes by number or name."""
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    templates = [
        parse_template(line, columns, f"{source}, line {n}") for n, line in lines if line and line[0] != "#"
    ]
    if not templates:
        raise SettingError(f"{source}: holds no template. Write lines such as U00:%x[0,0].")
    return templates


def parse_template(line: str, columns: Sequence[str], place: str = "a template") -> Template:
    try:
        return _parse(line, columns)
    except ValueError as fault:
        raise SettingError(f"{place}: {quote(line)} {fault}") from None


def _parse(line: str, columns: Sequence[str]) -> Template:
    if not line.startswith(("U", "B")):
        raise ValueError("must start with U (one tag), B (a pair of tags) or # (a comment).")
    if "%" in _MACRO.sub("", line):
        raise ValueError("has a broken macro. Write %x[row,column].")
    cells = []
    for row, column in _MACRO.findall(line):
        if abs(int(row)) > MAX_REACH:
            raise ValueError(f"reads row {row}. Rows run from -{MAX_REACH} to {MAX_REACH}.")
        if column.isdigit() and int(column) >= len(columns):
            raise ValueError(f"reads column {column}. Columns run from 0 to {len(columns) - 1}.")
        if not column.isdigit() and column not in columns:
            raise ValueError(f"reads the unknown column {column}. {suggest(column, columns)}")
        cells.append((int(row), int(column) if column.isdigit() else columns.index(column)))
    return Template(line, tuple(cells))
