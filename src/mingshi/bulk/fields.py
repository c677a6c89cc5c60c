"""Which field of a record is its text and which its id, and what each is called in the output."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from mingshi.errors import DataError, quote

ENTITY_FIELDS = ("start", "end", "label", "text", "score")
REPLACED = 'records whose list of "entities" was replaced'


@dataclass(frozen=True)
class Fields:
    text: str = "text"
    id: str | None = None  # None takes "id" if there is one.
    per_entity: bool = False
    several_files: bool = False

    def renaming(self, names: Collection[str]) -> dict[str, str]:
        """Each field's name in the output. One that is in the way of ours gets the prefix "input_"."""
        return _renaming(self, tuple(names))

    def default_id(self, source: str, line: int) -> int | str:
        """What ties a row of output to a record that has no id."""
        return f"{source}:{line}" if self.several_files else line


def find_field(wanted: str, names: Collection[str]) -> str | None:
    """The name as written, or else in another letter case or with spaces around it."""
    if wanted in names:
        return wanted
    return next((name for name in names if name.strip().casefold() == wanted.strip().casefold()), None)


def require_field(wanted: str, names: Collection[str], option: str) -> str:
    if (name := find_field(wanted, names)) is None:
        only = f", only {quote(', '.join(names), 80)}" if names else ""
        raise DataError(f"there is no field {quote(wanted)}{only}. Name the right one with {option}.")
    return name


@lru_cache(64)
def _renaming(fields: Fields, names: tuple[str, ...]) -> dict[str, str]:
    text = require_field(fields.text, names, "--text-field")
    id_ = require_field(fields.id, names, "--id-field") if fields.id else find_field("id", names)
    ours = {"id", "text", *(ENTITY_FIELDS if fields.per_entity else ["entities"])}
    renaming, taken = {}, ours.union(names)
    for name in names:
        renamed = "text" if name == text else "id" if name == id_ else name
        if name in ours and name not in (text, id_):
            while renamed in taken:
                renamed = f"input_{renamed}"
        renaming[name] = renamed
    return renaming
