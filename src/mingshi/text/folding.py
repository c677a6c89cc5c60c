"""Normalising that maps one character to one, so that offsets survive it."""

import unicodedata
from collections.abc import Mapping
from functools import cache

import numpy as np

from mingshi.compute.jit import Ids

SPACE = ord(" ")


def is_blank(character: str) -> bool:
    """White space, or an invisible character such as a zero-width space. No entity starts or ends on one."""
    return character.isspace() or unicodedata.category(character) in ("Cc", "Cf")


@cache
def standard_folding() -> dict[str, str]:
    """Blanks become a space, and other characters their NFKC form where that is one character."""
    # Nothing folds in the long runs of ideographs and Hangul that these ranges leave out.
    codes = (*range(0x3400), *range(0xF900, 0x10000), *range(0x1D400, 0x1D800), *range(0x1F100, 0x1F300))
    forms = {
        character: " " if is_blank(character) else unicodedata.normalize("NFKC", character)
        for character in map(chr, (*codes, *range(0x2F800, 0x2FA20)))
    }
    return {character: form for character, form in forms.items() if len(form) == 1 and form != character}


def folding_table(folding: Mapping[str, str]) -> Ids:
    """table[code] is the folded code. Codes past its end stay as they are."""
    sources = list(map(ord, folding))
    table = np.arange(max(sources, default=0) + 1, dtype=np.uint32)
    table[sources] = list(map(ord, folding.values()))
    return table
