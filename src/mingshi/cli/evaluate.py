"""`mingshi evaluate`."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mingshi.cli.console import note, print_table
from mingshi.cli.models import MinScore, ModelPath, Rules, Threads
from mingshi.cli.options import CORPUS_HELP, Encoding, Format, Offsets, TagColumn, read_corpus
from mingshi.document import Document
from mingshi.errors import DataError, SettingError, printable, warn
from mingshi.files import refuse_overwrite, replacing

if TYPE_CHECKING:
    from mingshi.analysis.report.tables import Table

commands = typer.Typer()

AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON, with scores from 0 to 1.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with plots.")]


@commands.command()
def evaluate(
    source: Annotated[str, typer.Argument(metavar="GOLD", help=CORPUS_HELP)],
    model: ModelPath = None,
    predictions: Annotated[
        str | None, typer.Option(metavar="FILE", help="Score this file's entities instead of a model's.")
    ] = None,
    train: Annotated[
        str | None,
        typer.Option("--train", metavar="TRAIN", help="The training data, to tell seen names from unseen."),
    ] = None,
    precision: Annotated[
        list[float] | None,
        typer.Option(metavar="P", help="Find the --min-score for this precision, such as 0.95 or 95."),
    ] = None,
    per_tag: Annotated[bool, typer.Option("--per-tag", help="Also score each character's tag.")] = False,
    scheme: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tags for --per-tag. By default, bmes.")
    ] = None,
    conlleval: Annotated[
        bool, typer.Option("--conlleval", help="GOLD is conlleval's input: print that script's report.")
    ] = False,
    report: Report = None,
    as_json: AsJson = False,
    rules: Rules = None,
    min_score: MinScore = 0,
    threads: Threads = None,
    format: Format = None,
    encoding: Encoding = None,
    offsets: Offsets = None,
    column: TagColumn = None,
) -> None:
    """Score a model or its predictions, and show its errors."""
    from mingshi.analysis.evaluation import PRECISIONS, analyse
    from mingshi.analysis.report.tables import evaluation_tables
    from mingshi.corpus.parts import parts_of

    if conlleval:
        if any([model, predictions, train, precision, per_tag, scheme, report, rules, min_score, column]):
            raise SettingError(
                "--conlleval takes both tags from its file, and combines only with --json and --encoding."
            )
        return _print_conlleval(source, encoding, as_json)
    if predictions and (model or rules):
        raise SettingError("--predictions takes the place of a model. Leave out --model and --rules.")
    if parts := parts_of(source):
        source, train = parts.get("test") or parts["dev"], train or parts.get("train")
    with reporting(report, source, model, predictions, train, *(rules or ())) as write_report:
        gold, history = read_corpus(source, format, encoding, offsets, column, "test"), None
        seen = read_corpus(train, format, encoding, offsets, column, "train") if train else None
        if predictions:
            found = read_corpus(predictions, part="test")
        else:
            from mingshi.tagging import load

            tagger = load(model, threads=threads, rules=rules or ())
            found, history = list(tagger.pipe(gold, scores=True)), tagger.model.card.history
            if model and not train:
                seen = _public_training_set(source, tagger.model.card.documents)
        result = analyse(
            gold,
            found,
            train=seen,
            precisions=[p / 100 if 1 < p <= 100 else p for p in precision] if precision else PRECISIONS,
            min_score=min_score,
            tag_scheme=scheme or ("bmes" if per_tag else None),
        )
        if precision and not result.confidence:
            warn("--precision needs predictions with scores, as `mingshi tag --scores` writes, and has none.")
        if report:
            from mingshi.analysis.report import evaluation_page

            subject = f"{Path(predictions or model or 'The built-in model').name} on {Path(source).name}"
            write_report(evaluation_page(result, subject, history))
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        print_tables(evaluation_tables(result))


def _print_conlleval(source: str, encoding: str | None, as_json: bool) -> None:
    from mingshi.analysis.tag_scores import conlleval

    result = conlleval(source, encoding)
    record = result.scores.to_dict() | {"tokens": result.tokens, "accuracy": result.accuracy}
    print(json.dumps(record) if as_json else printable(str(result)))


def _public_training_set(source: str, size: int) -> list[Document] | None:
    """The training set that goes with a public corpus, if the model learnt from as many documents."""
    from mingshi.corpus.loading import load
    from mingshi.corpus.public import terms
    from mingshi.corpus.reading import Notes, Options

    if not terms(source):
        return None
    name = source.partition(":")[0] + ":train"
    try:
        documents = load(name, Options(), Notes()).documents
    except DataError as error:
        warn(f"recall on unseen names is left out: {error}")
        return None
    if len(documents) != size:
        return None
    note(f"Taking {name} for the model's training data.")
    return documents


@contextmanager
def reporting(path: Path | None, *inputs: str | Path | None) -> Iterator[Callable[[str], object]]:
    """Yield the way to write the page. A path that cannot be written fails before the work starts."""
    if path is None:
        yield lambda page: None
        return
    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingError(f"{path}: the report is a web page. Give a name that ends in .html.")
    refuse_overwrite(path, *inputs)
    with replacing(path) as scratch:
        yield lambda page: scratch.write_text(page, "utf-8")
    note(f"Wrote {path}.")


def print_tables(tables: Iterable["Table"]) -> None:
    for index, table in enumerate(tables):
        print("\n" * (index > 0) + table.title)
        print_table(table.header, table.rows)
        if table.note:
            print(table.note)
