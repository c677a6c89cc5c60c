"""Characters and words grouped by the company that they keep in raw text, and their plainer classes."""

from functools import cache, cached_property
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from mingshi import archive
from mingshi.compute.jit import Ids
from mingshi.text.lexicon import Matches
from mingshi.text.packed import to_codes

BUNDLED = Path(__file__).parents[1] / "data" / "clusters.zip"
CATEGORIES = ("other", "Han", "digit", "capital", "letter", "numeral", "date")
_, HAN, DIGIT, CAPITAL, LETTER, NUMERAL, DATE = range(len(CATEGORIES))

# A word's id is the code of an unlisted character, or FIRST_RUN + a run's category and length, or
# FIRST_WORD + 1 + its index in the lexicon.
FIRST_RUN = 0x110000
LONGEST_RUN = 7
FIRST_WORD = FIRST_RUN + len(CATEGORIES) * (LONGEST_RUN + 1)


@cache
def category_table() -> Ids:
    """Each code's category. The last entry stands for all the codes from there on."""
    table = np.zeros(0x40001, np.uint32)
    table[0x3400:0xA000] = table[0x20000:0x40000] = HAN
    table[48:58], table[65:91], table[97:123] = DIGIT, CAPITAL, LETTER
    table[to_codes("〇零一二三四五六七八九十百千万亿两")], table[to_codes("年月日时")] = NUMERAL, DATE
    return table


def word_ids(codes: Ids, words: Matches) -> Ids:
    """Unlisted runs of letters and digits are known only by their category and length."""
    first = codes[words.starts]
    category = category_table().take(first, mode="clip")
    run = FIRST_RUN + category * (LONGEST_RUN + 1) + np.minimum(words.lengths, LONGEST_RUN)
    unlisted = np.where((category >= DIGIT) & (category <= LETTER), run, first)
    return np.where(words.words, FIRST_WORD + words.words, unlisted)


class Clusters:
    """`characters` and `words` are [(code or word id, fine cluster, coarse cluster), count].

    `endings` are the characters that often end an organisation's name.
    """

    def __init__(self, characters: Ids, words: Ids, endings: Ids) -> None:
        self.characters, self.words, self.endings = characters, words, endings
        self.is_ending = np.bincount(endings, minlength=int(endings.max(initial=0)) + 2) > 0

    @cached_property
    def tables(self) -> tuple[Ids, Ids]:
        """For characters and for words, [id, (fine, coarse)]. The last row stands for all later ids."""
        tables = [
            np.zeros((int(ids.max(initial=0)) + 2, 2), np.uint32)
            for ids in (self.characters[0], self.words[0])
        ]
        for table, listed in zip(tables, (self.characters, self.words), strict=True):
            table[listed[0]] = listed[1:].T
        return tables[0], tables[1]

    def dump(self) -> archive.Arrays:
        return {"characters": self.characters.ravel(), "words": self.words.ravel(), "endings": self.endings}

    @classmethod
    def restore(cls, arrays: archive.Arrays) -> Self:
        characters, words, endings = (
            archive.ids(arrays, name, 1 << 25) for name in ("characters", "words", "endings")
        )
        return cls(characters.reshape(3, -1), words.reshape(3, -1), endings)


@cache
def _bundled() -> tuple[Clusters, dict[str, str]]:
    return archive.load(
        BUNDLED, lambda raw, arrays: (Clusters.restore(arrays), msgspec.json.decode(raw)["simplified"])
    )


def bundled_clusters() -> Clusters:
    """They go with the bundled lexicon, and with text folded by `simplifications`."""
    return _bundled()[0]


def simplifications() -> dict[str, str]:
    """The simplified forms of the common traditional characters."""
    return _bundled()[1]
