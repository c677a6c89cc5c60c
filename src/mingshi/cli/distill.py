"""`mingshi distill`."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mingshi.cli.console import note, print_table, progress_bar
from mingshi.cli.models import Recipe, SettingList, Threads
from mingshi.cli.options import CORPUS_HELP, RAW_HELP, Encoding, RawFormat, read_corpus
from mingshi.cli.training import Output, Vectors, WordList, checkpoint_of, open_model, plan, read_split
from mingshi.document import Document

if TYPE_CHECKING:
    from mingshi.tagging import Tagger

commands = typer.Typer()

_SECONDS_TO_TIME = 1.0


@commands.command()
def distill(
    teacher: Annotated[Path, typer.Argument(metavar="TEACHER", help='A model file, or "built-in".')],
    sources: Annotated[list[str], typer.Argument(metavar="RAW_TEXT...", help=RAW_HELP)],
    gold: Annotated[str | None, typer.Option(metavar="TRAIN", help=CORPUS_HELP)] = None,
    dev: Annotated[str | None, typer.Option(metavar="DEV", help="A corpus to score both models on.")] = None,
    output: Output = None,
    recipe: Recipe = "student",
    assignments: SettingList = None,
    vectors: Vectors = None,
    lexicon: WordList = None,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="For the teacher's labels. By default, in your cache folder."),
    ] = None,
    seed: int = 0,
    threads: Threads = None,
    format: RawFormat = None,
    encoding: Encoding = None,
) -> None:
    """Train a fast model on raw text that a better one labels."""
    from mingshi.corpus import raw_texts
    from mingshi.training.distilling import run as distilling

    output, settings = plan(output, recipe, assignments, vectors, teacher, *sources, gold, dev, lexicon)
    tutor, cache = open_model(teacher, threads), cache or distilling.default_cache()
    if gold:
        _, documents, given_dev = read_split(gold, dev, output, encoding=encoding)
    else:
        documents, given_dev = [], read_corpus(dev, None, encoding, part="dev") if dev else None
    documents, dev_documents = distilling.split_gold(tutor, documents, given_dev)
    note(f"The teacher's labels are kept in {cache}, for a later run or another student.")
    started = time.perf_counter()
    with _Phases() as phases:
        student = distilling.distill(
            tutor,
            chain.from_iterable(raw_texts(source, format=format, encoding=encoding) for source in sources),
            recipe,
            gold=documents,
            dev=dev_documents,
            seed=seed,
            lexicon=lexicon,
            cache=cache,
            checkpoint=checkpoint_of(output),
            threads=threads,
            labelling=phases.reporter("Labelling"),
            progress=phases.reporter("Training"),
            **settings,
        )
    student.save(output)
    note(f"Distilled in {time.perf_counter() - started:.1f} s, and saved as {output}.")
    if not dev_documents:
        note("There is too little gold to hold out a dev set. Give --dev to compare the two models.")
        return
    if given_dev is None:
        note(
            f"With no --dev, {len(dev_documents):,} gold documents were held out. "
            "If the teacher learnt from them, they flatter it."
        )
    rows = [
        (name, *_measure(tagger, dev_documents))
        for name, tagger in (("Teacher", tutor), ("Student", student))
    ]
    print_table(("", "Recipe", "Dev F1", "Characters a second"), rows)


class _Phases(ExitStack):
    """One progress bar at a time: each gives way to the next that reports."""

    def reporter(self, description: str) -> Callable[[int, int], None]:
        @cache
        def bar() -> Callable[[int, int], None]:
            self.close()
            return self.enter_context(progress_bar(description))

        return lambda done, total: bar()(done, total)


def _measure(tagger: "Tagger", dev: list[Document]) -> tuple[str, str, str]:
    """A fast model tags dev many times over, to be timed on a fair amount."""
    from mingshi.scores import evaluate

    texts = [document.text for document in dev]
    tagger(texts[0])
    started = time.perf_counter()
    predictions = list(tagger.pipe(texts))
    seconds, repeats = time.perf_counter() - started, 1
    if seconds < _SECONDS_TO_TIME / 2:
        started, repeats = time.perf_counter(), int(_SECONDS_TO_TIME / seconds)
        deque(tagger.pipe(texts * repeats), maxlen=0)
        seconds = time.perf_counter() - started
    speed = repeats * sum(map(len, texts)) / seconds
    return tagger.model.card.recipe, f"{100 * evaluate(dev, predictions).f1:.2f}", f"{speed:,.0f}"
