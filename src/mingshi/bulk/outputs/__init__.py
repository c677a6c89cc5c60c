"""The output formats. Each turns a chunk into a piece of the file that does not depend on the others."""

from pathlib import Path
from typing import IO

from mingshi.bulk.fields import Fields
from mingshi.bulk.outputs.csv import CsvOutput
from mingshi.bulk.outputs.jsonl import Output
from mingshi.corpus.source import COMPRESSED, plain_name
from mingshi.errors import SettingError
from mingshi.tagging import Tagger

__all__ = ["Output", "choose_output"]


def choose_output(
    destination: Path | IO[bytes], to: str | None, tagger: Tagger, fields: Fields, scores: bool
) -> Output:
    name = destination if isinstance(destination, Path) else Path()
    compression = name.suffix.lower()[1:] if name.suffix.lower() in COMPRESSED else None
    to = to or plain_name(name).suffix.lower()[1:]
    if to in ("xls", "xlsx", "zip"):
        raise SettingError(
            f"{name}: mingshi does not write .{to}. Write .csv for Excel, or .jsonl.gz to save room."
        )
    if to in ("csv", "tsv"):
        return CsvOutput(tagger, fields, scores, compression, "," if to == "csv" else "\t")
    if to not in ("parquet", "pq"):
        return Output(tagger, fields, scores, compression)
    if compression:
        raise SettingError(
            f"{name}: Parquet is compressed on the inside. Leave .{compression} out of the name."
        )
    from mingshi.bulk.outputs.parquet import ParquetOutput

    return ParquetOutput(tagger, fields, scores, None)
