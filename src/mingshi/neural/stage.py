"""A frozen first network, whose output for each position is an input of the network that tags."""

from importlib import import_module
from typing import Any, ClassVar, Protocol, Self

from numpy.typing import NDArray

from mingshi import archive
from mingshi.text.packed import Packed

# A stage's name -> (module, class).
_STAGES = {
    "levels": ("mingshi.neural.annotator", "Annotator"),
    "states": ("mingshi.neural.encoder", "Encoder"),
}


class Stage(Protocol):
    name: ClassVar[str]  # In a feed, and in model files.

    @property
    def size(self) -> int:
        """How many levels there are, or how wide a state is."""

    def read(self, batch: Packed) -> NDArray[Any]:
        """A level or a state for each position, from its own sentence's text alone."""

    def dump(self) -> archive.Arrays: ...

    @classmethod
    def restore(cls, arrays: archive.Arrays) -> Self: ...


def restore_stage(arrays: archive.Arrays) -> Stage | None:
    """The stage whose arrays are nested among these, if there is one."""
    for name, (module, kind) in _STAGES.items():
        if own := archive.unnest(name, arrays):
            stage: Stage = getattr(import_module(module), kind).restore(own)
            return stage
    return None
