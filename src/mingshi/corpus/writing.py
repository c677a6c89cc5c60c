"""Write a corpus."""

from collections.abc import Iterable

from mingshi.corpus.native import encode_record
from mingshi.corpus.source import StrPath
from mingshi.document import Document, check_document
from mingshi.files import replacing


def write(documents: Iterable[Document], path: StrPath, *, format: str | None = None) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(encode_record(check_document(d, i)) for i, d in enumerate(documents))
