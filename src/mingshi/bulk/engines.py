"""An engine runs `work` on each chunk and hands the pieces to `deliver` in order, holding few at a time."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from mingshi.bulk.inputs.chunks import Chunk
from mingshi.bulk.tally import Piece
from mingshi.errors import DataError

Work = Callable[[Chunk], Piece]
Deliver = Callable[[Piece], None]


def on_threads(work: Work, chunks: Iterable[Chunk], deliver: Deliver, threads: int) -> None:
    """A piece is delivered as soon as it is ready, even while this thread waits on a pipe for more input."""
    if threads == 1:
        for chunk in chunks:
            deliver(work(chunk))
        return
    workers, courier = ThreadPoolExecutor(threads), ThreadPoolExecutor(1)
    deliveries: deque[Future[None]] = deque()

    def carry(piece: Future[Piece], previous: Future[None] | None) -> None:
        if previous is not None:
            previous.result()  # Nothing may follow a piece that failed.
        deliver(piece.result())

    try:
        for chunk in chunks:
            previous = deliveries[-1] if deliveries else None
            deliveries.append(courier.submit(carry, workers.submit(work, chunk), previous))
            while deliveries and (len(deliveries) > threads + 2 or deliveries[0].done()):
                deliveries.popleft().result()
        while deliveries:
            deliveries.popleft().result()
    except DataError:
        courier.shutdown()  # What came before the damage in a file still gets its results.
        raise
    finally:
        workers.shutdown(wait=False, cancel_futures=True)
        courier.shutdown(cancel_futures=True)
