"""A bulk run from end to end: sources, an engine, an output format and a sink."""

import pickle
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import IO, Any

from mingshi.bulk.engines import Deliver, on_threads
from mingshi.bulk.fields import Fields
from mingshi.bulk.inputs.chunks import Chunk
from mingshi.bulk.outputs import Output, choose_output
from mingshi.bulk.sinks import Identity, Sink, to_file, to_stream
from mingshi.bulk.sources import Source, find_sources
from mingshi.bulk.tally import Piece, Tally
from mingshi.compute.threads import thread_count
from mingshi.corpus.raw import REJECTS_SUFFIX
from mingshi.corpus.source import StrPath
from mingshi.errors import SettingError, quote, suggest, warn
from mingshi.files import refuse_overwrite
from mingshi.tagging import Tagger

_CHOICES = {
    "to": ("jsonl", "csv", "tsv", "parquet"),
    "rows": ("documents", "entities"),
    "engine": ("threads", "ray"),
}

Progress = Callable[[int, int | None], None]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `mingshi tag`, under the same names."""

    format: str | None = None
    encoding: str | None = None
    text_field: str = "text"
    id_field: str | None = None
    to: str | None = None
    rows: str = "documents"
    scores: bool = False
    rejects: StrPath | None = None
    resume: bool = False
    engine: str = "threads"
    ray_address: str | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise SettingError(f"--{name} cannot be {quote(str(value))}. {suggest(str(value), choices)}")
        if self.ray_address and self.engine != "ray":
            raise SettingError("--ray-address has no use without --engine ray.")

    def rejects_file(self, output: Path | IO[bytes]) -> Path | None:
        if self.rejects is not None:
            return Path(self.rejects)
        return Path(f"{output}{REJECTS_SUFFIX}") if isinstance(output, Path) and _is_file(output) else None


def tag_files(inputs: StrPath | Iterable[StrPath], output: StrPath, tagger: Tagger, **settings: Any) -> Tally:
    """Do what `mingshi tag -i INPUT... -o OUTPUT` does, and return the counts. Check their `rejected`."""
    chosen = Settings(**settings)
    paths = [inputs] if isinstance(inputs, str | PathLike) else inputs
    return run(find_sources(paths, chosen.format, chosen.encoding), Path(output), tagger, chosen)


def run(
    sources: Sequence[Source],
    destination: Path | IO[bytes],
    tagger: Tagger,
    settings: Settings,
    progress: Progress = lambda done, total: None,
) -> Tally:
    """`progress` hears how many bytes of input are done, and of how many."""
    fields = Fields(settings.text_field, settings.id_field, settings.rows == "entities", len(sources) > 1)
    output = choose_output(destination, settings.to, tagger, fields, settings.scores)
    with ExitStack() as stack:
        sink = _open_sink(sources, destination, output, settings, stack)
        sources = [s.rereadable(stack) if output.surveys or s.format == "parquet" else s for s in sources]
        output.survey(sources)
        sink.begin()
        feed = _Feed(sources, sink, progress)
        _tag(output, feed.chunks(), feed.deliver, settings, thread_count(tagger.threads))
        sink.finish()
    for kind, (count, place) in sink.tally.notes.items():
        warn(f"{kind}: {count:,}. The first is at {place}.")
    return sink.tally


def _tag(output: Output, chunks: Iterator[Chunk], deliver: Deliver, settings: Settings, threads: int) -> None:
    if settings.engine == "ray":
        from mingshi.bulk.ray_engine import connected, on_ray

        with connected(settings.ray_address, threads):
            on_ray(output.piece, chunks, deliver)
    else:
        on_threads(output.piece, chunks, deliver, threads)


class _Feed:
    """Hands out the chunks that are left, and reports how far into the input the written ones reach."""

    def __init__(self, sources: Sequence[Source], sink: Sink, progress: Progress) -> None:
        self._sources, self._sink, self._progress = sources, sink, progress
        self._sizes = [source.size for source in sources]
        self._total = None if None in self._sizes else sum(filter(None, self._sizes))
        self._before = self._read = 0
        self._ends: deque[int] = deque()

    def chunks(self) -> Iterator[Chunk]:
        """Those that an earlier run wrote are read again, which is quick beside tagging them."""
        for chunk in islice(self._every_chunk(), self._sink.chunks, None):
            self._ends.append(self._before + self._read)
            yield chunk

    def deliver(self, piece: Piece) -> None:
        self._sink.write(piece)
        self._progress(self._ends.popleft(), self._total)

    def _every_chunk(self) -> Iterator[Chunk]:
        output = self._sink.output
        for source, size in zip(self._sources, self._sizes, strict=True):
            chunk_size = 0 if size is None else output.chunk_size  # A pipe's writer may await our answer.
            yield from source.chunks(output.fields, chunk_size, self._hear)
            self._before, self._read = self._before + self._read, 0

    def _hear(self, read: int) -> None:
        self._read = read


def _open_sink(
    sources: Sequence[Source],
    destination: Path | IO[bytes],
    output: Output,
    settings: Settings,
    stack: ExitStack,
) -> Sink:
    rejects = settings.rejects_file(destination)
    for path in (destination, rejects):
        if isinstance(path, Path):
            if path.is_dir():
                raise SettingError(f"{path}: is a folder. Name a file to write.")
            refuse_overwrite(path, *("/dev/stdin" if s.path == "-" else s.path for s in sources))
    if isinstance(destination, Path) and rejects and _is_file(destination):
        if rejects.resolve() == destination.resolve():
            raise SettingError(f"{rejects}: is also the output. Choose another name for the rejects.")
        identity = _identity(sources, output, settings)
        return stack.enter_context(to_file(output, destination, rejects, identity, settings.resume))
    if settings.resume:
        raise SettingError("--resume needs a file to go on with. Name it with -o.")
    stream = stack.enter_context(destination.open("wb")) if isinstance(destination, Path) else destination
    return stack.enter_context(to_stream(output, stream, rejects))


def _is_file(path: Path) -> bool:
    """Whether it is, or will be, an ordinary file, and not a pipe or a device."""
    return path.is_file() or not path.exists()


def _identity(sources: Sequence[Source], output: Output, settings: Settings) -> Identity | None:
    """Digests of all that decides the output's bytes. A pipe has none, so its run cannot be resumed."""
    if any(source.size is None for source in sources):
        return None
    relevant = replace(settings, rejects=None, resume=False, engine="threads", ray_address=None)
    return {
        "the input": _digest(part for source in sources for part in source.contents()),
        "the model, its rules or --min-score": _digest([pickle.dumps(output.tagger)]),
        "an option": repr(relevant),
        "mingshi's version": f"{version('mingshi')} {output.chunk_size}",
    }


def _digest(parts: Iterable[bytes]) -> str:
    size = checksum = 0
    for part in parts:
        size, checksum = size + len(part), zlib.crc32(part, checksum)
    return f"{size} {checksum:08x}"
