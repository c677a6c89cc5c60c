"""Word lists as people keep them: one column or more, from an editor or a spreadsheet."""

import csv
import io
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from mingshi.corpus import sheets
from mingshi.corpus.source import StrPath, read_text
from mingshi.errors import DataError, quote, warn
from mingshi.text.cutting import Cutter
from mingshi.text.lexicon import MAX_WORD_LENGTH, Lexicon
from mingshi.text.packed import pack

_SEPARATORS = sheets.SEPARATORS + "，；"
_SAMPLE_LINES = 200
_WORD_HEADING = re.compile("words?|text|term|name|entity|词[语条汇]?|单词|名字|实体|文本|.{0,4}名称", re.I)
_LABEL_HEADING = re.compile("labels?|type|tag|kind|category|class|.{0,4}(标签|类型|类别|分类)", re.I)
_FORCED_HEADING = re.compile("forced?|mode|(是否)?强制", re.I)
_YES = {"forced", "force", "yes", "y", "true", "1", "x", "是", "强制"}
_NO = {"", "nudge", "no", "n", "false", "0", "否"}
_USUAL_LABELS = {"PER", "PERSON", "LOC", "GPE", "ORG", "人名", "地名", "机构"}
# A word, then as in jieba's dictionaries a count, then what can only be a label: "Blue Fern" is one word.
_SPACED = re.compile(
    r"(?P<word>.+?)(?:\s+\d+)?(?:\s+(?P<label>[A-Z][A-Z_.-]+|(?<![A-Za-z]\s)[a-z_]+|[^\0-\x7f]+))?"
    r"(?:\s+(?P<mode>forced|强制))?"
)
_ADD_HEADER = "Add a header that names the columns word and label."


@dataclass
class WordList:
    labels: dict[str, str] = field(default_factory=dict)  # Empty for a word that has none.
    forced: set[str] = field(default_factory=set)
    clashes: list[str] = field(default_factory=list)

    def add(self, word: str, label: str, forced: bool = False) -> None:
        if self.labels.setdefault(word, label) != label:
            self.clashes.append(word)
        elif forced:
            self.forced.add(word)

    def override_with(self, other: "WordList") -> None:
        self.labels.update(other.labels)
        self.forced = self.forced.difference(other.labels) | other.forced
        self.clashes += other.clashes

    def lexicon(self, cutter: Cutter) -> Lexicon:
        """The folded words, with their labels as kinds, and a count of 2 if they are forced."""
        for word, label in self.labels.items():
            if not isinstance(word, str) or not isinstance(label, str) or len(word) > MAX_WORD_LENGTH:
                raise DataError(
                    f"the listed word {quote(str(word))} must be a string of up to {MAX_WORD_LENGTH} "
                    "characters, with a string as its label."
                )
        folded = WordList(clashes=self.clashes.copy())
        forms = map(str.strip, cutter.fold(pack(list(self.labels))).strings())
        for form, (word, label) in zip(forms, self.labels.items(), strict=True):
            if form:
                folded.add(form, label, word in self.forced)
        if folded.clashes:
            count, first = len(folded.clashes), quote(folded.clashes[0])
            warn(f"words listed again under another label, which keep their first: {count:,}, from {first}.")
        counts = [1 + (word in folded.forced) for word in folded.labels] if folded.forced else None
        return Lexicon.from_kinds(folded.labels, counts)


class _Layout(NamedTuple):
    first_row: int
    word: int = 0
    label: int | None = 1
    forced: int | None = 2


def read_word_list(path: StrPath) -> WordList:
    """Rows of a word, and optionally its label and whether it is forced. A header may reorder them."""
    rows, separated = _rows(read_text(path), path)
    layout, found = _layout(rows, path), WordList()
    for number, row in enumerate(rows[layout.first_row :], layout.first_row + 1):
        word, label, mode = [row[at].strip() if at is not None and at < len(row) else "" for at in layout[1:]]
        if not word and not label:
            continue
        if not word or (separated and layout.label is not None and not label) or len(word) > MAX_WORD_LENGTH:
            raise DataError(
                f"{path}, line {number}: {quote(word or label)} needs a word of up to {MAX_WORD_LENGTH} "
                "characters and, like the other lines, a label. A title belongs above a header: word,label."
            )
        if "\n" in word or "\n" in label:
            raise DataError(
                f"{path}, line {number}: a cell runs over several lines. Close its quotation marks."
            )
        if mode.lower() not in _NO and mode.lower() not in _YES:
            raise DataError(
                f'{path}, line {number}: {quote(mode)} stands where "forced" or nothing should. {_ADD_HEADER}'
            )
        found.add(word, label, mode.lower() in _YES)
    if titles := [number for number, row in enumerate(rows[: layout.first_row], 1) if "".join(row).strip()][
        :-1
    ]:
        warn(f"{sheets.TITLES}: {len(titles)}. The first is at {path}, line {titles[0]}.")
    if not found.labels:
        raise DataError(f"{path}: holds no words.")
    return found


def _rows(text: str, path: StrPath) -> tuple[list[list[str]], bool]:
    """The cells of each line, and whether most lines hold a separator other than spaces."""
    lines = text.split("\n")
    sample = [inner for line in lines[:_SAMPLE_LINES] if (inner := line.strip(_SEPARATORS + " "))]
    marks = sheets.separators(sample, _SEPARATORS, more_than=0.5)
    if not marks and 2 < len(sample) < 10:  # A short list may have more lines of title than rows.
        marks = sheets.separators(sample[-2:], _SEPARATORS, more_than=0.5)
    if not marks and sample and _WORD_HEADING.fullmatch(re.split(f"[{_SEPARATORS}]", sample[0])[0]):
        marks = sheets.separators(sample[:1], _SEPARATORS)  # A header over columns that are mostly empty.
    if not marks:
        return [_split_on_spaces(line.strip(_SEPARATORS + ' "\u3000')) for line in lines], False
    reader = csv.reader(io.StringIO(text), delimiter=marks[0], skipinitialspace=True, strict=marks[0] != "\t")
    try:
        return list(reader), True
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: cannot be split into cells: {error}.") from error


def _split_on_spaces(line: str) -> list[str]:
    if " " not in line and "\t" not in line and "\u3000" not in line:
        return [line]
    if line.lower().split() == ["word", "label"]:
        return line.split()
    match = _SPACED.fullmatch(line) if len(line) <= 2 * MAX_WORD_LENGTH else None
    return [part or "" for part in match.groups()] if match else [line]


def _layout(rows: list[list[str]], path: StrPath) -> _Layout:
    sample = [
        {at: cell.strip() for at, cell in enumerate(row) if cell.strip()} for row in rows[:_SAMPLE_LINES]
    ]
    filled = sorted({at for cells in sample for at in cells})
    # A header is the first line of several cells, or the first line of a list that has none.
    wide = min(len(filled), 2)
    number, top = next(
        ((n, cells) for n, cells in enumerate(sample, 1) if cells and len(cells) >= wide), (0, {})
    )
    word, label, forced = (
        next((at for at, cell in top.items() if heading.fullmatch(cell)), None)
        for heading in (_WORD_HEADING, _LABEL_HEADING, _FORCED_HEADING)
    )
    if len(filled) < 2:
        return _Layout(0 if word is None else number)
    if word is not None and label is None:  # A header, unless its other cells come again as labels.
        below = {at: {cells[at] for cells in sample[number:] if at in cells} for at in top if at != word}
        if not any(top[at] in cells or top[at] in _USUAL_LABELS for at, cells in below.items()):
            named = (at for at, cells in below.items() if at != forced and not all(map(str.isdigit, cells)))
            return _Layout(number, word, next(named, None), forced)
    if label is None or (word is None and label == min(top)) or number > sheets.MAX_TITLE_LINES + 1:
        return _headless(sample, filled, path)
    if word is None:
        others = [at for at in top if at not in (label, forced) and not _is_serial(sample[number:], at)]
        if len(others) != 1:
            raise DataError(f"{path}, line {number}: which column holds the words? Head it word.")
        word = others[0]
    return _Layout(number, word, label, forced)


def _headless(sample: list[dict[int, str]], filled: list[int], path: StrPath) -> _Layout:
    """The word comes first. Where the columns look otherwise, ask instead of guessing."""
    firsts, seconds = ([cells[at] for cells in sample if at in cells] for at in filled[:2])
    repeats = len(firsts) > 2 and 2 * len(set(firsts)) <= len(set(seconds))
    swapped = _USUAL_LABELS.isdisjoint(seconds) and not _USUAL_LABELS.isdisjoint(firsts)
    if len(filled) > 3 or repeats or swapped or _is_serial(sample, filled[0]):
        raise DataError(f"{path}: the columns do not look like a word and then its label. {_ADD_HEADER}")
    return _Layout(0, filled[0], filled[1], filled[2] if len(filled) > 2 else filled[1] + 1)


def _is_serial(sample: list[dict[int, str]], column: int) -> bool:
    firsts = [cells[column] for cells in sample if column in cells][:3]
    return firsts in (["1", "2"], ["1", "2", "3"], ["0", "1", "2"])
