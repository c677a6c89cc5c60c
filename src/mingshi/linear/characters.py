"""The columns of a model that tags characters."""

from collections.abc import Set
from typing import Any, ClassVar, Self

from mingshi.archive import Arrays
from mingshi.compute.jit import Longs
from mingshi.linear.columns import Rows
from mingshi.text.packed import Packed


class CharacterColumns:
    kind: ClassVar[str] = "characters"
    names: ClassVar[tuple[str, ...]] = ("char",)

    def rows(self, batch: Packed, wanted: Set[int], cuts: Longs | None = None) -> Rows:
        return Rows(batch.codes[None], batch.offsets)

    def show(self, column: int, value: int) -> str:
        return chr(value)

    def dump(self) -> tuple[dict[str, Any], Arrays]:
        return {}, {}

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays) -> Self:
        return cls()
