"""Labelled data as people have it: reading, writing, checking and splitting."""

from mingshi.corpus.loading import read
from mingshi.corpus.native import decode_record, encode_record
from mingshi.corpus.public import default_dev
from mingshi.corpus.splits import split
from mingshi.corpus.streaming import stream
from mingshi.corpus.tags import spans_to_tags, tags_to_spans
from mingshi.corpus.writing import write

__all__ = [
    "decode_record",
    "default_dev",
    "encode_record",
    "read",
    "spans_to_tags",
    "split",
    "stream",
    "tags_to_spans",
    "write",
]
