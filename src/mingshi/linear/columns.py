"""The columns that templates read."""

from collections.abc import Set
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from mingshi.archive import Arrays
from mingshi.compute.jit import Ids, Longs
from mingshi.text.lexicon import Lexicon
from mingshi.text.packed import Packed


class Rows(NamedTuple):
    """A batch as a table with one row for each position."""

    columns: Ids  # [columns, positions]
    offsets: Longs
    ranges: Longs | None = None  # As in `Scored`.


class Columns(Protocol):
    kind: ClassVar[str]
    names: ClassVar[tuple[str, ...]]
    listed: Lexicon | None  # The user's word list, which the column "listed" reads.

    def rows(self, batch: Packed, wanted: Set[int], cuts: Longs | None = None) -> Rows:
        """The table of a batch. Only the `wanted` columns need be filled in."""

    def show(self, column: int, value: int) -> str:
        """A cell as people read it."""

    def dump(self) -> tuple[dict[str, Any], Arrays]: ...

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays) -> Self: ...
