"""A comparison as a table and as an HTML page."""

from collections.abc import Sequence

from mingshi.analysis.compare import Curve, Result
from mingshi.analysis.report import page
from mingshi.analysis.report.plots import Line, plot
from mingshi.analysis.report.tables import Table, between, percent


def comparison_table(results: Sequence[Result]) -> Table:
    header = ["Model", "F1", "SD", "95% interval", "p", "Runs", "Training, s", "Characters/s", "File, MB"]
    note = "F1 is the runs' mean and SD their standard deviation. p tests each model against the best."
    return Table("Comparison", header, [_row(result) for result in results], note)


def _row(result: Result) -> list[str]:
    f1, seconds, speed, size = result.average
    p = result.p_value
    return [
        result.name,
        percent(f1),
        percent(result.spread),
        between(result.interval),
        "best" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}",
        str(len(result.runs)),
        "-" if seconds is None else f"{seconds:,.2f}",
        f"{float(f'{speed:.3g}'):,.0f}",
        f"{size / 1e6:,.2f}",
    ]


def comparison_page(results: Sequence[Result], subject: str = "") -> str:
    def lines(curves: list[Curve]) -> list[Line]:
        return [
            Line(result.name, [(x, 100 * f1) for x, f1 in curve], colour=colour)
            for colour, (result, curve) in enumerate(zip(results, curves, strict=True))
        ]

    plots = [
        plot(
            "F1 by epoch",
            "Passes over the training data",
            "F1",
            lines([result.by_epoch for result in results]),
            log="x",
            note="The first run, on dev. With no dev set, a CRF is scored on the test set, "
            "and a neural recipe on what it held out.",
        ),
        plot(
            "F1 by amount of training data",
            "Training documents",
            "F1",
            lines([result.by_documents for result in results]),
            log="x",
            note="The first run, on the test set. A line that still climbs says that more labels will help.",
        ),
    ]
    summary = f"Highest F1: {results[0].name}, {percent(results[0].average.f1)}"
    return page("Comparison", subject, summary, [comparison_table(results)], plots)
