"""Where the pieces go: to a stream, or to a file that appears only when whole and can be resumed."""

import io
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from mingshi.bulk.outputs.jsonl import Output
from mingshi.bulk.tally import Piece, Reject, Tally
from mingshi.corpus.raw import UNFINISHED_SUFFIX
from mingshi.errors import MingshiError, describe, warn
from mingshi.files import replacing

CHECKPOINT_SECONDS = 0.25
_FILES = ("data", "index", "rejects")

Identity = dict[str, str]  # What a run depends on, such as "the model", with a digest of each.


class Sink:
    """Writes pieces in order. It begins where an earlier run left off, if `chunks` is not 0."""

    def __init__(
        self, output: Output, data: IO[bytes], index: IO[bytes], reject: Callable[[Reject], object]
    ) -> None:
        self.output, self._data, self._index, self._reject = output, data, index, reject
        self.chunks, self.position, self.tally = 0, 0, Tally()

    def begin(self) -> None:
        if not self.position:
            self._append(self.output.opening())

    def write(self, piece: Piece) -> None:
        self._index.write(self.output.placed(piece.index, self.position))
        self._append(piece.data)
        for reject in piece.rejects:
            self._reject(reject)
        self.tally.add(piece.tally)
        self.chunks += 1

    def finish(self) -> None:
        self._index.seek(0)
        self._append(self.output.closing(self._index.read()))

    def _append(self, data: bytes | memoryview) -> None:
        self._data.write(data)
        self._data.flush()
        self.position += len(data)


class _Checkpoint(msgspec.Struct):
    identity: Identity
    chunks: int
    sizes: list[int]
    tally: Tally


class _Journal(Sink):
    """A sink in a work folder. A checkpoint is written only after the bytes that it counts are on disk."""

    def __init__(self, output: Output, folder: Path, identity: Identity | None, stack: ExitStack) -> None:
        self.folder, self._identity = folder, identity
        self._files = [stack.enter_context((folder / name).open("ab+")) for name in _FILES]
        data, index, self._rejects = self._files
        super().__init__(output, data, index, lambda reject: self._rejects.write(as_line(reject)))
        self._saver = ThreadPoolExecutor(1)  # So that nobody waits for the disk.
        self._saving: Future[None] = self._saver.submit(lambda: None)
        self._saved_at = 0.0

    def lock(self) -> None:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._data, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise MingshiError(
                    f"{self.folder}: another run is writing here. Wait for it, or stop it."
                ) from error

    def restore(self, resume: bool) -> None:
        checkpoint, sizes = self._read_checkpoint(), [0] * len(self._files)
        if checkpoint and resume:
            for what, digest in checkpoint.identity.items():
                if self._identity is None or self._identity.get(what) != digest:
                    raise MingshiError(
                        f"{self.folder}: cannot be resumed, because {what} "
                        "changed since it was begun. Run without --resume to start again."
                    )
            self.chunks, self.tally, sizes = checkpoint.chunks, checkpoint.tally, checkpoint.sizes
        else:
            if checkpoint:
                warn(f"{self.folder}: an unfinished run is started again. --resume would continue it.")
            (self.folder / "checkpoint").unlink(missing_ok=True)
        self.position = sizes[0]
        for file, size in zip(self._files, sizes, strict=True):
            file.truncate(size)
            file.seek(size)

    def write(self, piece: Piece) -> None:
        super().write(piece)
        if self._identity and self._saving.done() and time.monotonic() > self._saved_at + CHECKPOINT_SECONDS:
            self._saving.result()
            for file in self._files:
                file.flush()
            checkpoint = _Checkpoint(self._identity, self.chunks, [f.tell() for f in self._files], self.tally)
            self._saving = self._saver.submit(self._save, msgspec.json.encode(checkpoint))
            self._saved_at = time.monotonic()

    def finish(self) -> None:
        self._saving.result()
        super().finish()
        self._rejects.flush()
        os.fsync(self._data.fileno())

    def close(self) -> None:
        self._saver.shutdown()
        for file in self._files:
            with suppress(OSError):  # On a full disk, what is lost lies past the checkpoint.
                file.close()

    def _save(self, checkpoint: bytes) -> None:
        for file in self._files:
            os.fsync(file.fileno())
        if hasattr(os, "posix_fadvise"):  # Writing is faster when it reuses the same pages of cache.
            os.posix_fadvise(self._data.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with replacing(self.folder / "checkpoint") as scratch:
            scratch.write_bytes(checkpoint)

    def _read_checkpoint(self) -> _Checkpoint | None:
        with suppress(FileNotFoundError, ValueError, msgspec.MsgspecError):
            checkpoint = msgspec.json.decode((self.folder / "checkpoint").read_bytes(), type=_Checkpoint)
            if all(file.tell() >= size for file, size in zip(self._files, checkpoint.sizes, strict=True)):
                return checkpoint
        return None


def as_line(reject: Reject) -> bytes:
    return msgspec.json.encode(reject) + b"\n"


@contextmanager
def to_file(
    output: Output, path: Path, rejects: Path, identity: Identity | None, resume: bool
) -> Iterator[Sink]:
    """Work in the folder PATH.unfinished, and move the result to `path` if the block succeeds."""
    target = path.resolve()
    folder = target.with_name(target.name + UNFINISHED_SUFFIX)
    try:
        with ExitStack() as stack:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if any(file.name not in (*_FILES, "checkpoint") for file in folder.glob("[!.]*")):
                raise MingshiError(f"{folder}: holds other files, and is needed for the work. Move it.")
            journal = _Journal(output, folder, identity, stack)
            journal.lock()
            stack.callback(_tidy, folder, journal)
            journal.restore(resume)
            if target.exists():
                shutil.copymode(target, folder / "data")
            yield journal
            _publish_rejects(folder / "rejects", rejects)
            if sys.platform == "win32":  # It cannot move an open file. Elsewhere the lock is kept to the end.
                journal.close()
            (folder / "data").replace(target)
            (folder / "checkpoint").unlink(missing_ok=True)
    except OSError as error:
        advice = " Mend that, then go on with --resume." if (folder / "checkpoint").exists() else ""
        raise MingshiError(describe(error, "written", path) + advice) from error


def _tidy(folder: Path, journal: _Journal) -> None:
    """Keep the work folder only if it can be resumed."""
    journal.close()
    if not (folder / "checkpoint").exists():
        shutil.rmtree(folder, ignore_errors=True)


def _publish_rejects(written: Path, path: Path) -> None:
    if written.stat().st_size:
        with replacing(path) as scratch, scratch.open("wb") as file, written.open("rb") as rejects:
            shutil.copyfileobj(rejects, file)
    elif path.is_file():  # It is about the output that this one replaces.
        path.unlink()


@contextmanager
def to_stream(output: Output, stream: IO[bytes], rejects: Path | None) -> Iterator[Sink]:
    """Without a file for them, the rejects are given as warnings."""
    if rejects is None:
        yield Sink(output, stream, io.BytesIO(), lambda reject: warn(str(reject)))
        return
    rejects.parent.mkdir(parents=True, exist_ok=True)
    with rejects.open("wb") as file:
        yield Sink(output, stream, io.BytesIO(), lambda reject: file.write(as_line(reject)))
