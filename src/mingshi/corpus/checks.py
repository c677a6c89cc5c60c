"""Find what is wrong with labelled data before a model learns it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mingshi.corpus.reading import Notes, Reading, note_lookalike_labels
from mingshi.document import Document
from mingshi.errors import quote

_BRACKETS = ("（(", "）)"), ("《", "》"), ("“", "”"), ("「", "」"), ("『", "』"), ("【[", "】]"), ("〈", "〉")
_ANY_BRACKET = re.compile(f"[{re.escape(''.join(map(''.join, _BRACKETS)))}]")
_MAX_STRING = 50  # Longer entities are not searched for elsewhere.


def find_faults(readings: Sequence[Reading], notes: Notes) -> None:
    """Add the faults within each corpus, and between them, to the repairs made while reading."""
    located = [pair for r in readings for pair in zip(r.documents, r.places, strict=True)]
    for document, place in located:
        _check_document(document, place, notes)
    _check_repeats(readings, notes)
    note_lookalike_labels(readings, notes)
    _check_labels(located, notes)
    _check_missed(located, notes)


def _check_document(document: Document, place: str, notes: Notes) -> None:
    if not document.text.strip():
        notes.add("empty texts", place)
    furthest = None
    for entity in document.entities:
        if furthest and entity.start < furthest.end:
            notes.add("overlapping entities", place, f"{quote(furthest.text)} and {quote(entity.text)}")
        if not furthest or entity.end > furthest.end:
            furthest = entity
        if _ANY_BRACKET.search(entity.text) and any(
            sum(map(entity.text.count, left)) != sum(map(entity.text.count, right))
            for left, right in _BRACKETS
        ):
            notes.add("entities with half of a pair of brackets", place, quote(entity.text))


def _check_repeats(readings: Sequence[Reading], notes: Notes) -> None:
    in_earlier_files: dict[str, str] = {}
    for reading in readings:
        firsts: dict[str, tuple[Document, str]] = {}
        for document, place in zip(reading.documents, reading.places, strict=True):
            if not (text := document.text.strip()):
                continue
            if text in in_earlier_files:
                detail = f"{quote(text)} is at {in_earlier_files[text]}"
                notes.add("leaks: texts that are also in another file", place, detail)
            first, first_place = firsts.setdefault(text, (document, place))
            if first is not document:
                ours, theirs = ([(e.text, e.label) for e in copy.entities] for copy in (document, first))
                kind = "duplicate texts" if ours == theirs else "duplicate texts with different entities"
                notes.add(kind, place, f"{quote(text)} is at {first_place}")
        in_earlier_files = {text: place for text, (_, place) in firsts.items()} | in_earlier_files


def _check_labels(located: Sequence[tuple[Document, str]], notes: Notes) -> None:
    """Strings that more often have another label."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for document, _ in located:
        for entity in document.entities:
            labels[entity.text][entity.label] += 1
    for document, place in located:
        for entity in document.entities:
            if len(counts := labels[entity.text]) > 1:
                usual, times = counts.most_common(1)[0]
                if times > counts[entity.label]:
                    detail = f"{quote(entity.text)} is {entity.label} here, and {usual} {times:,} times"
                    notes.add("strings that usually have another label", place, detail)


def _check_missed(located: Sequence[tuple[Document, str]], notes: Notes) -> None:
    """Strings left unlabelled here, though they are labelled at least as often as not."""
    labelled: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for document, place in located:
        for entity in document.entities:
            if 1 < len(entity.text) <= _MAX_STRING:
                labelled[entity.text] += 1
                examples.setdefault(entity.text, f"{entity.label} at {place}")
    lengths: dict[str, set[int]] = defaultdict(set)
    for string in labelled:
        lengths[string[:2]].add(len(string))
    longest_first = {start: sorted(sizes, reverse=True) for start, sizes in lengths.items()}
    missed = [
        (string, place)
        for document, place in located
        for stretch in _unlabelled(document)
        for string in _occurrences(stretch, labelled, longest_first)
    ]
    misses = Counter(string for string, _ in missed)
    missed.sort(key=lambda case: misses[case[0]] / labelled[case[0]])  # The likeliest slips come first.
    for string, place in missed:
        if misses[string] <= labelled[string]:
            tally = f"{labelled[string]:,} labelled, {misses[string]:,} not"
            detail = f"{quote(string)} is {examples[string]} ({tally})"
            notes.add("strings that are labelled elsewhere but not here", place, detail)


def _unlabelled(document: Document) -> Iterator[str]:
    reached = 0
    for start, end in sorted([*((e.start, e.end) for e in document.entities), *document.unknown]):
        yield document.text[reached:start]
        reached = max(reached, end)
    yield document.text[reached:]


def _occurrences(text: str, strings: Counter[str], lengths: dict[str, list[int]]) -> Iterator[str]:
    reached = 0
    for start, pair in enumerate(map(str.__add__, text, text[1:])):
        if pair in lengths and start >= reached:
            found = (text[start : start + length] for length in lengths[pair])
            if string := next(filter(strings.__contains__, found), ""):
                reached = start + len(string)
                yield string
