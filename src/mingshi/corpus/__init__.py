"""Text and labelled data as people have them: reading, writing, checking and splitting."""

from mingshi.corpus.loading import read
from mingshi.corpus.public import default_dev
from mingshi.corpus.raw import raw_texts
from mingshi.corpus.splits import split
from mingshi.corpus.tags import spans_to_tags, tags_to_spans
from mingshi.corpus.writing import write

__all__ = ["default_dev", "raw_texts", "read", "spans_to_tags", "split", "tags_to_spans", "write"]
