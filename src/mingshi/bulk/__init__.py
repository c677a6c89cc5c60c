"""Tagging at scale: sources, cut into chunks by `inputs`, go through an engine to `outputs` and a sink."""

from typing import Any

from mingshi.bulk.run import tag_files
from mingshi.tagging import Tagger

__all__ = ["tag_batch", "tag_files"]


def tag_batch(batch: Any, tagger: Tagger, *, text_field: str = "text", scores: bool = False) -> Any:
    """Add a column "entities", of lists of (start, end, label, text[, score]), to a RecordBatch or a Table.

    Rows stay in order, and a null text gets null entities. Earlier "entities" are replaced.
    """
    from mingshi.bulk.arrow import with_entities_column  # Text and JSON Lines need no PyArrow.

    return with_entities_column(batch, tagger, text_field, scores)
