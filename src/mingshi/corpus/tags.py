"""Tags such as `B-ORG`, in every spelling and scheme, to and from spans."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mingshi.corpus.table import Column
from mingshi.errors import DataError, SettingError, quote, suggest
from mingshi.scores import Span

Style = Literal["prefix", "suffix", "bare"]

BARE_LABEL = "ENTITY"
OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)
ROLES = {
    "B": BEGIN,
    "M": INSIDE,
    "I": INSIDE,
    "E": END,
    "L": END,
    "S": SINGLE,
    "U": SINGLE,
    "W": SINGLE,
    "O": OUTSIDE,
}
# The letters of an entity's first, middle, last and only token.
SCHEMES = {"bio": "BIIB", "iob1": "IIII", "bioes": "BIES", "bmes": "BMES", "bilou": "BILU", "bmewo": "BMEW"}
_ALIASES = {"iob2": "bio", "iobes": "bioes", "bmeso": "bmes", "biluo": "bilou"}

_LETTER = "(?P<letter>[BMIELSUWbmielsuw])"
_SPELLINGS: dict[Style, re.Pattern[str]] = {
    "prefix": re.compile(rf"{_LETTER}[-_](?P<label>\S.*)"),
    "suffix": re.compile(rf"(?P<label>.*\S)[-_]{_LETTER}"),
    "bare": re.compile(f"{_LETTER}(?P<label>)"),
}


def parse_tag(tag: str, style: Style) -> tuple[str, str] | None:
    """The tag's capital letter and its label, or None if it is not a tag of this style."""
    if tag in ("O", "o"):
        return "O", ""
    match = _SPELLINGS[style].fullmatch(tag)
    return (match["letter"].upper(), match["label"] or BARE_LABEL) if match else None


def style_of(tags: Iterable[str]) -> Style:
    """The style that fits the most of these distinct tags. It is bare only if no tag has a label."""
    listed = [tag for tag in tags if tag not in ("O", "o")]
    prefixes, suffixes = (sum(bool(_SPELLINGS[s].fullmatch(t)) for t in listed) for s in ("prefix", "suffix"))
    return "suffix" if suffixes > prefixes else "prefix" if prefixes else "bare"


@dataclass(frozen=True, eq=False)
class Spans:
    """Entity `i` covers rows `starts[i]` to `ends[i]`, exclusive, and has the label `labels[i]`."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    labels: Column[str]
    scheme: str
    ill_formed: NDArray[np.bool_]


def find_spans(tags: Column[str], offsets: NDArray[np.int64], style: Style | None = None) -> Spans:
    """The entities of a column of tags whose sentences start at `offsets`.

    Ill-formed runs are read as conlleval reads them: an entity starts at any tag that cannot continue
    the one before it, and ends wherever the next tag does not continue it.
    """
    letters, labels = _parse_all(tags.values, style or style_of(tags.values))
    roles = np.array([ROLES[letter] for letter in letters], np.int8)
    rows = np.flatnonzero((roles != OUTSIDE)[tags.ids])
    role, label = roles[tags.ids[rows]], labels.ids[tags.ids[rows]]
    opens_sentence = np.zeros(len(tags) + 1, bool)
    opens_sentence[offsets] = True
    touches = np.zeros(len(rows), bool)  # The row above is in the same sentence and has the same label.
    touches[1:] = (np.diff(rows) == 1) & (label[1:] == label[:-1]) & ~opens_sentence[rows[1:]]
    continues = touches & ((role == INSIDE) | (role == END)) & (np.roll(role, 1) <= INSIDE)
    first, last = np.flatnonzero(~continues), np.flatnonzero(~np.roll(continues, -1))
    scheme = _scheme(set(letters), role[first], touches[first])
    ill_formed = _ill_formed(scheme, role[first], role[last], touches[first])
    return Spans(rows[first], rows[last] + 1, Column(labels.values, label[first]), scheme, ill_formed)


def tags_to_spans(tags: Sequence[str]) -> list[Span]:
    """The (start, end, label) of each entity in one sentence's tags, read as `find_spans` reads them."""
    spans = find_spans(Column.of(tags), np.array([0, len(tags)]))
    return list(zip(spans.starts.tolist(), spans.ends.tolist(), spans.labels.tolist(), strict=True))


def _parse_all(tags: Sequence[str], style: Style) -> tuple[list[str], Column[str]]:
    letters, labels = [], []
    for tag in tags:
        if not (parsed := parse_tag(tag, style)):
            raise DataError(f"{quote(tag)} is not a tag. Write tags like B-ORG, I-ORG and O.")
        letters.append(parsed[0])
        labels.append(parsed[1])
    return letters, Column.of(labels)


def _scheme(letters: set[str], first: NDArray[np.int8], touches: NDArray[np.bool_]) -> str:
    if letters & {"L", "U"}:
        return "BILOU"
    if "W" in letters:
        return "BMEWO"
    if "M" in letters:
        return "BMES"
    if "E" in letters:
        return "BIOES" if letters & {"B", "S"} else "IOE"
    if "S" in letters:
        return "BIOS"
    # IOB1 keeps B for an entity that touches another of its label. A few slips do not make it BIO.
    return "IOB1" if np.sum(first == INSIDE) > 10 * np.sum((first == BEGIN) & ~touches) else "BIO"


def _ill_formed(
    scheme: str, first: NDArray[np.int8], last: NDArray[np.int8], touches: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    faults: NDArray[np.bool_] = (first == INSIDE) | (first == END)
    if scheme in ("IOB1", "IOE"):
        faults = (first == BEGIN) & ~touches
    elif scheme not in ("BIO", "BIOS"):
        faults |= last <= INSIDE
    return faults


def scheme_named(name: str) -> str:
    scheme = _ALIASES.get(name.lower(), name.lower())
    if scheme not in SCHEMES:
        raise SettingError(f"{quote(name)} is not a tag scheme. {suggest(name, SCHEMES)}")
    return scheme


def flatten(spans: Iterable[Span]) -> tuple[list[Span], list[Span]]:
    """The spans that tags can hold, in order, and those that overlap an earlier or longer one."""
    flat: list[Span] = []
    overlapping: list[Span] = []
    for span in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        (overlapping if flat and span[0] < flat[-1][1] else flat).append(span)
    return flat, overlapping


def spans_to_tags(spans: Iterable[Span], length: int, scheme: str = "bio") -> list[str]:
    """The tags of `length` tokens, from sorted spans that do not overlap."""
    scheme = scheme_named(scheme)
    first, middle, last, only = tuple(SCHEMES[scheme])
    tags = ["O"] * length
    for start, end, label in spans:
        tags[start:end] = [f"{middle}-{label}"] * (end - start)
        tags[end - 1] = f"{last}-{label}"
        touches = scheme == "iob1" and start > 0 and tags[start - 1][2:] == label
        tags[start] = f"{'B' if touches else first if end - start > 1 else only}-{label}"
    return tags
