"""Feature templates in CRF++'s syntax, such as `U05:%x[-1,0]/%x[0,0]`."""

import re
from typing import NamedTuple

from mingshi.errors import SettingError, quote

MAX_REACH = 8
_MACRO = re.compile(r"%x\[\s*([-+]?[0-9]{1,9})\s*,\s*([0-9]{1,9})\s*\]")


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


def parse_templates(text: str, columns: int, source: str = "the template") -> list[Template]:
    """Read one template a line, skipping blank lines and comments."""
    templates = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        template = Template(line, tuple((int(row), int(column)) for row, column in _MACRO.findall(line)))
        if fault := _fault(template, columns):
            raise SettingError(f"{source}, line {number}: {quote(line)} {fault}.")
        templates.append(template)
    if not templates:
        raise SettingError(f"{source}: holds no template. Write lines such as U00:%x[0,0].")
    return templates


def _fault(template: Template, columns: int) -> str | None:
    if template.line[0] not in "UB":
        return "must start with U (one tag), B (a pair of tags) or # (a comment)"
    if any("%" in literal for literal in template.literals):
        return "has a broken macro. Write %x[row,column]"
    for row, column in template.cells:
        if abs(row) > MAX_REACH:
            return f"reads row {row}. Rows run from -{MAX_REACH} to {MAX_REACH}"
        if column >= columns:
            return f"reads column {column}. Columns run from 0 to {columns - 1}"
    return None
