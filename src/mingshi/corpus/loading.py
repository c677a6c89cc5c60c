"""Read a corpus from a file, folder or archive, or by its public name."""

import gc
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from mingshi.corpus import folders, parts, public, source
from mingshi.corpus.formats import FORMATS, UnknownFormat, brat, doccano, format_named, read_labelled
from mingshi.corpus.formats.offsets import UNITS
from mingshi.corpus.reading import Notes, Options, Reading, note_lookalike_labels
from mingshi.corpus.source import NotText, StrPath
from mingshi.document import Document
from mingshi.errors import DataError, SettingError, quote, suggest
from mingshi.files import refuse_overwrite

_TEXT_SUFFIXES = {"ann", "txt", "json", "jsonl", "csv", "tsv", "conll", "bio", "bmes", "bioes", "iob2"}


def read(
    path: StrPath,
    *,
    format: str | None = None,
    encoding: str | None = None,
    offsets: str | None = None,
    column: int | None = None,
) -> list[Document]:
    """The documents of a labelled file, folder or archive, or of a public corpus such as "resume:test".

    A folder or archive that is split into train, dev and test stands for its training set, as a public
    corpus does. Add ":dev", ":test" or ":all" to its name for the rest.

    The format, tag scheme and encoding are recognised from the content. `offsets` ("code-points" or "utf-16")
    and `column` (of the tags, from 1) settle what a file leaves open. Each kind of repair gives one warning.
    """
    notes = Notes()
    reading = load(path, Options(format, encoding, offsets, column), notes)
    notes.warn()
    return reading.documents


def load(path: StrPath, options: Options, notes: Notes) -> Reading:
    """As `read`, but with each document's place, and with the repairs left in `notes`."""
    if options.format is not None:
        options = replace(options, format=format_named(options.format, FORMATS))
    if options.offsets not in (None, *UNITS):
        raise SettingError(
            f"{quote(str(options.offsets))} is not a unit. {suggest(str(options.offsets), UNITS)}"
        )
    path, part = parts.named_part(public.resolve(path))
    if part not in (None, parts.ALL):
        parts.choose(part, parts.parts_of(path), path)
    with _no_collection():
        reading = _read_path(path, replace(options, part=part or options.part), notes)
    note_lookalike_labels([reading], notes)
    return reading


@contextmanager
def _no_collection() -> Iterator[None]:
    """Reading makes many lists and no cycles. Searching them for garbage can take most of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _read_path(path: StrPath, options: Options, notes: Notes) -> Reading:
    name = source.display_name(path)
    if path != "-" and source.is_folder(path):
        return _read_files(folders.in_folder(Path(path)), name, options, notes)
    if pair := _brat_pair(path, options):
        return next(_readings(pair, "", options, notes))
    blocks = source.whole_blocks(path)
    head = next(blocks, b"")
    if source.is_archive(head):
        return _read_files(folders.in_archive(chain([head], blocks), name), name, options, notes)
    return read_labelled(source.decode(chain([head], blocks), name, options.encoding), name, options, notes)


def protect_input(output: StrPath, path: StrPath) -> None:
    """Refuse an output that would replace any file that `path` is read from."""
    found = Path(parts.named_part(public.resolve(path))[0])
    inside = source.is_folder(found) and Path(output).resolve().is_relative_to(found.resolve())
    refuse_overwrite(output, found, output if inside else None, *_brat_pair(found, Options(format="brat")))


def _brat_pair(path: StrPath, options: Options) -> folders.Files:
    """Either file of a brat pair stands for both."""
    if options.format not in (None, "brat") or Path(path).suffix.lower() not in (".ann", ".txt"):
        return {}
    pair = [Path(path).with_suffix(suffix) for suffix in (".ann", ".txt")]
    pair = [file if file.is_file() else file.with_suffix(file.suffix.upper()) for file in pair]
    if not all(map(Path.is_file, pair)):
        return {}
    if options.format is None and not _is_brat(source.read_text(pair[0], options.encoding), options):
        return {}
    return {str(file): partial(source.whole_blocks, file) for file in pair}


def _is_brat(annotations: str, options: Options) -> bool:
    """YEDDA's files end in .ann too."""
    return options.format == "brat" or not annotations.strip() or brat.looks_like(annotations)


def _read_files(files: folders.Files, name: str, options: Options, notes: Notes) -> Reading:
    name = name.rstrip("/")
    chosen = parts.select(files, options.part, name, notes)
    readings = list(_readings(chosen, f"{name}/", options, notes))
    if not readings:
        raise DataError(
            f"{name}: holds no file in a known format. Name one file, to see what is wrong with it."
        )
    whole = Reading(", ".join(dict.fromkeys(reading.describe() for reading in readings)))
    if len(chosen) < len(files):
        whole.dialect = f"only {posixpath.commonpath(list(chosen)) or min(chosen)}"
    for document, place in doccano.merge_annotators(readings, notes):
        whole.documents.append(document)
        whole.places.append(place)
    return whole


def _readings(files: folders.Files, prefix: str, options: Options, notes: Notes) -> Iterator[Reading]:
    size = 0

    def text_of(file: str, keep_ends: bool = False) -> str:
        nonlocal size
        text = source.decode(
            source.limited(files[file](), prefix + file), prefix + file, options.encoding, keep_ends=keep_ends
        )
        size += len(text)
        if size > source.MAX_BYTES:
            raise source.too_large(prefix)
        return text

    may_pair = options.format in (None, "brat")
    by_suffix = {(file.rpartition(".")[0], file.rpartition(".")[2].lower()): file for file in files}
    for file in files:
        stem, suffix = file.rpartition(".")[0], file.rpartition(".")[2].lower()
        if may_pair and suffix == "txt" and (stem, "ann") in by_suffix:
            continue
        try:
            text = text_of(file)
            if may_pair and suffix == "ann" and (stem, "txt") in by_suffix and _is_brat(text, options):
                id_ = stem if prefix else Path(stem).name
                yield brat.read(
                    text, text_of(by_suffix[stem, "txt"], keep_ends=True), prefix + file, id_, notes
                )
            else:
                yield read_labelled(text, prefix + file, options, notes)
        except (UnknownFormat, NotText) as error:
            if isinstance(error, NotText) and suffix in _TEXT_SUFFIXES:
                raise
            notes.add("files in no known format, skipped", prefix + file)
