"""Word lists as people keep them: one column or more, from an editor or a spreadsheet."""

import csv
import io
import os
from typing import NamedTuple

from mingshi.corpus.source import read_text
from mingshi.errors import DataError, quote, warn
from mingshi.text.cutting import Cutter
from mingshi.text.lexicon import MAX_WORD_LENGTH, Lexicon
from mingshi.text.packed import pack

_SEPARATORS = "\t,;，；|"
_SAMPLE_LINES = 200
_HEADINGS = {
    name: role
    for role, names in {
        "word": "word words text term name entity 词 词语 词条 词汇 单词 名称 名字 实体 文本 实体名称",
        "label": "label labels type tag category class 标签 类型 类别 分类 实体类型",
        "forced": "forced force mode 强制 是否强制",
    }.items()
    for name in names.split()
}
_YES = {"forced", "force", "yes", "y", "true", "1", "x", "是", "强制"}
_NO = {"", "nudge", "no", "n", "false", "0", "否"}


class WordList(NamedTuple):
    labels: dict[str, str]  # Each word's label, which is empty in a list of one column.
    forced: set[str]

    def lexicon(self, cutter: Cutter) -> Lexicon:
        """The folded words, with their labels as kinds, and a count of 2 if they are forced."""
        if long := next((word for word in self.labels if len(word) > MAX_WORD_LENGTH), None):
            raise DataError(f"the listed word {quote(long)} has more than {MAX_WORD_LENGTH} characters.")
        words = cutter.fold(pack(list(self.labels))).strings()
        kinds = dict(zip(map(str.strip, words), self.labels.values(), strict=True))
        kinds.pop("", None)
        forced = {word.strip() for word in cutter.fold(pack(list(self.forced))).strings()}
        return Lexicon.from_kinds(kinds, [1 + (word in forced) for word in kinds] if forced else None)


def read_word_list(path: str | os.PathLike[str]) -> WordList:
    """Rows of a word, and optionally its label and whether it is forced. A header may reorder them."""
    rows = _rows(read_text(path), path)
    start, (word, label, forced) = _columns(rows, path)
    found, clashes = WordList({}, set()), []
    for number, row in enumerate(rows[start:], start + 1):
        if not any(row):
            continue
        row += [""] * (max(word, label, forced) + 2 - len(row))  # The last cell stands for an absent column.
        text, kind, mode = (
            row[word].strip(),
            row[label].strip() if label >= 0 else "",
            row[forced].strip().lower() if forced >= 0 else "",
        )
        if not text and not kind:
            continue
        if not text or (label >= 0 and not kind) or len(text) > MAX_WORD_LENGTH:
            raise DataError(
                f"{path}, line {number}: "
                f"{quote(text or kind)} needs a word of up to {MAX_WORD_LENGTH} characters"
                f"{' and a label' if label >= 0 else ''}. A title belongs above a header such as word,label."
            )
        if "\n" in text + kind:
            raise DataError(
                f"{path}, line {number}: a cell runs over several lines. Close its quotation marks."
            )
        if mode not in _NO:
            if mode not in _YES:
                raise DataError(
                    f"{path}, line {number}: {quote(mode)} does not say whether the word is forced. "
                    'Write "forced" or nothing.'
                )
            found.forced.add(text)
        if found.labels.setdefault(text, kind) != kind:
            clashes.append(number)
    if clashes:
        warn(
            f"{path}: words listed again under another label, which keep their first: {len(clashes):,}, "
            f"from line {clashes[0]}."
        )
    if not found.labels:
        raise DataError(f"{path}: holds no words.")
    return found


def _rows(text: str, path: str | os.PathLike[str]) -> list[list[str]]:
    """Split at the separator that most lines hold, and at spaces only if there is no other."""
    sample = [line for line in text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES] if line.strip()]
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in line for line in sample))
    if 2 * sum(separator in line for line in sample) <= len(sample):
        if 2 * sum(len(line.split()) > 1 for line in sample) > len(sample):
            return [_split_on_spaces(line) for line in text.split("\n")]
        separator = "\t"
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=separator != "\t"
    )
    try:
        return list(reader)
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: cannot be split into cells: {error}.") from error


def _split_on_spaces(line: str) -> list[str]:
    """The word may hold spaces. A count before the label, as in jieba's dictionaries, is passed over."""
    cells = line.split()
    mode = [cells.pop()] if len(cells) > 2 and cells[-1].lower() in ("forced", "强制") else []
    if len(cells) == 3 and cells[1].isdigit():
        del cells[1]
    return [" ".join(cells[:-1]), cells[-1], *mode] if len(cells) > 1 else cells


def _columns(rows: list[list[str]], path: str | os.PathLike[str]) -> tuple[int, tuple[int, int, int]]:
    """The first row of words, and the columns of word, label and forced, with -1 for one that is absent."""
    sample = [[cell.strip() for cell in row] for row in rows[:_SAMPLE_LINES]]
    filled = sorted({index for row in sample for index, cell in enumerate(row) if cell})
    for number, row in enumerate(sample[:10], 1):
        roles = {_HEADINGS.get(cell.lower()): index for index, cell in reversed(list(enumerate(row))) if cell}
        if ("label" in roles and len(roles) > 1) or (len(filled) == 1 and "word" in roles):
            word = roles.get("word", roles.get(None, filled[0]))
            return number, (word, roles.get("label", -1), roles.get("forced", -1))
    if len(filled) > 3:
        raise DataError(
            f"{path}: has {len(filled)} columns. Add a header that names word and label among them."
        )
    word, label, forced = [*(filled or [0]), -1, -1][:3]
    if label >= 0 and _label_likeness(sample, word) > _label_likeness(sample, label):
        word, label = label, word
    return 0, (word, label, forced)


def _label_likeness(rows: list[list[str]], column: int) -> tuple[bool, int]:
    """Labels repeat, and words do not."""
    cells = [row[column] for row in rows if len(row) > column and row[column]]
    return len(cells) >= 2 * len(set(cells)), all(cell.isascii() and cell.isupper() for cell in cells)
