"""Tables as spreadsheets save them. Column files, CSV and word lists all come that way."""

import csv
from collections.abc import Sequence

SEPARATORS = "\t,;|"
MAX_TITLE_LINES = 20
TITLES = "lines above the table, skipped"


def is_blank(line: str) -> bool:
    """Whether the line is an empty row, which a spreadsheet writes with its separators."""
    return not line.strip(SEPARATORS + ' "\r\n')


def separators(rows: Sequence[str], marks: str = SEPARATORS, *, more_than: float = 0) -> list[str]:
    """The marks that more than this share of the rows hold, the commonest first."""
    counts = {mark: sum(mark in row for row in rows) for mark in marks}
    return sorted((m for m in marks if counts[m] > more_than * len(rows)), key=lambda mark: -counts[mark])


def cells(line: str, separator: str) -> list[str]:
    """The cells of one line, unquoted and without the spaces around them."""
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip(" ") for cell in row]
