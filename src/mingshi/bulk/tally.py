"""What a run has done, counted so that nothing goes missing unseen."""

import msgspec

_SHOWN_BYTES = 1 << 20


class Reject(msgspec.Struct):
    """A record that was not tagged. For Parquet, `line` is the row. Both count from 1."""

    file: str
    line: int
    reason: str
    record: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.reason}"


def legible(record: bytes) -> str:
    """A bad record for the rejects file, with any broken bytes spelt out."""
    return record[:_SHOWN_BYTES].decode(errors="backslashreplace")


class Tally(msgspec.Struct):
    """`notes` gives, for each kind of repair, its count and its first place."""

    documents: int = 0
    characters: int = 0
    entities: int = 0
    rejected: int = 0
    first_reject: str = ""
    notes: dict[str, tuple[int, str]] = {}

    def note(self, kind: str, place: str, count: int = 1) -> None:
        before, first = self.notes.get(kind, (0, place))
        self.notes[kind] = before + count, first

    def add(self, later: "Tally") -> None:
        self.documents += later.documents
        self.characters += later.characters
        self.entities += later.entities
        self.rejected += later.rejected
        self.first_reject = self.first_reject or later.first_reject
        for kind, (count, place) in later.notes.items():
            self.note(kind, place, count)


class Piece(msgspec.Struct):
    """The output for one chunk of input. `index` is whatever the format must keep for the file's end."""

    data: bytes | memoryview
    index: bytes
    rejects: list[Reject]
    tally: Tally
