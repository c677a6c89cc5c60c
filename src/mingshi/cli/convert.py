"""`mingshi convert`."""

from typing import Annotated

import typer

from mingshi.cli import options
from mingshi.cli.console import note

commands = typer.Typer()


@commands.command()
def convert(
    sources: Annotated[list[str], typer.Argument(metavar="IN...", help=options.CORPUS_HELP)],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help='The file to write, or "-".')
    ] = "-",
    to: options.OutputFormat = None,
    scheme: options.Scheme = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    offsets: options.Offsets = None,
    column: options.TagColumn = None,
) -> None:
    """Write labelled data in another format or tag scheme. Several inputs are joined."""
    from mingshi.corpus.loading import protect_input
    from mingshi.corpus.reading import Notes, Options, note_lookalike_labels
    from mingshi.corpus.writing import choose_format, save

    to, scheme = choose_format(output, to, scheme)
    for source in sources:
        protect_input(output, source)
    notes, settings = Notes(), Options(format, encoding, offsets, column, "all")
    readings = [options.load_corpus(source, settings, notes) for source in sources]
    note_lookalike_labels(readings, notes)
    documents = [document for reading in readings for document in reading.documents]
    save(documents, [place for reading in readings for place in reading.places], output, to, scheme, notes)
    notes.warn()
    if output != "-":
        note(f"Wrote {output} as {to}{f' ({scheme.upper()})' if to == 'columns' else ''}.")
