"""`mingshi check`."""

import json
from collections import Counter
from typing import Annotated, Any

import typer

from mingshi.cli import options
from mingshi.cli.console import print_table
from mingshi.document import Document
from mingshi.errors import printable

commands = typer.Typer()

_SHOWN = 5


@commands.command()
def check(
    sources: Annotated[list[str], typer.Argument(metavar="FILE...", help=options.CORPUS_HELP)],
    show_all: Annotated[
        bool, typer.Option("--all", help=f"List every case, not {_SHOWN} of each kind.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the sizes and every case as JSON.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with status 1 if anything is found.")
    ] = False,
    format: options.Format = None,
    encoding: options.Encoding = None,
    offsets: options.Offsets = None,
    column: options.TagColumn = None,
) -> None:
    """Count labelled data and find its faults. Name train, dev and test together to find leaks."""
    from mingshi.corpus.checks import find_faults
    from mingshi.corpus.reading import Notes, Options

    notes = Notes()
    settings = Options(format, encoding, offsets, column, "all")
    readings = {source: options.load_corpus(source, settings, notes) for source in _apart(sources)}
    find_faults(list(readings.values()), notes)
    corpora = {source: reading.documents for source, reading in readings.items()}
    if as_json:
        findings = {
            kind: [{"place": p, "detail": d} for p, d in cases] for kind, cases in notes.cases.items()
        }
        sizes = {name: _sizes(documents) for name, documents in corpora.items()}
        print(json.dumps({"files": sizes, "findings": findings}))
    else:
        print_sizes(corpora)
        _print_findings(notes.cases, None if show_all else _SHOWN)
    if strict and notes.cases:
        raise typer.Exit(1)


def _apart(sources: list[str]) -> list[str]:
    """Each source once, and a split one as its parts, so that leaks between them are found."""
    from mingshi.corpus.parts import parts_of

    return list(dict.fromkeys(part for name in sources for part in parts_of(name).values() or [name]))


def _sizes(documents: list[Document]) -> dict[str, Any]:
    lengths = [len(document.text) for document in documents]
    labels = Counter(entity.label for document in documents for entity in document.entities)
    sizes = {"documents": len(lengths), "characters": sum(lengths), "longest": max(lengths, default=0)}
    return {**sizes, "entities": labels.total(), "labels": labels}


def print_sizes(corpora: dict[str, list[Document]]) -> None:
    """A column for each corpus: its size, then its count of each label."""
    sizes = [_sizes(documents) for documents in corpora.values()]
    rows = [[key, *(f"{size[key]:,}" for size in sizes)] for key in sizes[0] if key != "labels"]
    labels = sorted({label for size in sizes for label in size["labels"]})
    rows += [[f"  {label}", *(f"{size['labels'][label]:,}" for size in sizes)] for label in labels]
    print_table(["", *corpora], rows)


def _print_findings(findings: dict[str, list[tuple[str, str]]], limit: int | None) -> None:
    for kind, cases in findings.items():
        print(f"\n{kind[0].upper()}{kind[1:]}: {len(cases):,}")
        for place, detail in cases[:limit]:
            print(printable(f"  {place}: {detail}" if detail else f"  {place}").replace("\n", "\\n"))
        if limit and len(cases) > limit:
            print(f"  and {len(cases) - limit:,} more (--all lists them)")
    if not findings:
        print("\nNo faults found.")
