"""Results as tables and plots, and as one HTML page that needs nothing else."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from hashlib import sha256
from typing import Any

from mingshi.analysis.confidence import Confidence
from mingshi.analysis.evaluation import Evaluation
from mingshi.analysis.mistakes import Mistake
from mingshi.analysis.report.plots import Line, Plot, plot
from mingshi.analysis.report.tables import Table, between, evaluation_tables, percent
from mingshi.document import Document, Entity, highlight
from mingshi.errors import printable
from mingshi.scores import Span

MAX_MISTAKES = 50_000  # A browser cannot open a page with many more.

_CONTEXT = 100  # The most characters of a sentence that are shown on each side of a mistake.
_SENTENCE_ENDS = "。！？\n"  # Not imported from the cutter, which would load Numba.
_CURVES = {
    "loss": "Training loss",
    "dev_f1": "F1 on dev",
    "annotator_loss": "The annotator's loss",
    "dev_matched": "Distance of matched pairs on dev",
    "dev_shuffled": "Distance of shuffled pairs on dev",
}


def evaluation_page(
    result: Evaluation, subject: str = "", history: Mapping[str, Sequence[float]] | None = None
) -> str:
    """`subject` says what was scored on what. `history` is a model's `card.history`."""
    scores = result.scores
    summary = (
        f"F1 {percent(scores.f1)} (95% interval {between(result.intervals.f1)}) "
        f"on {scores.gold:,} entities in {len(result.gold):,} documents"
    )
    plots = list(_training_plots(history or {}))
    if result.confidence:
        plots.append(_calibration_plot(result.confidence))
    return page(
        "Evaluation",
        subject,
        summary,
        evaluation_tables(result),
        plots,
        mistakes=[
            _excerpt(mistake, result.gold[mistake.document]) for mistake in result.mistakes[:MAX_MISTAKES]
        ],
        total=len(result.mistakes),
        labels=list(scores.by_label),
        kinds=list(result.kinds),
    )


def page(
    title: str, subject: str, summary: str, tables: Iterable[Table], plots: Iterable[Plot | None], **more: Any
) -> str:
    environment = _environment()
    script = environment.get_template("mistakes.js").render()
    html: str = environment.get_template("report.html").render(
        {"mistakes": [], **more},
        title=title,
        subject=subject,
        summary=summary,
        tables=list(tables),
        plots=list(filter(None, plots)),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return html


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # The terminal's tables do without.

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["printable"] = printable
    return environment


def _training_plots(history: Mapping[str, Sequence[float]]) -> Iterator[Plot | None]:
    step = "Epoch" if "dev_f1" in history else "Passes over the training data"
    for name, values in history.items():
        scale = 100 if name == "dev_f1" else 1
        line = Line("", [(at, scale * value) for at, value in enumerate(values, 1)])
        yield plot(_CURVES.get(name, name), step, "", [line], log="y" * (name == "loss"))


def _calibration_plot(confidence: Confidence) -> Plot | None:
    bins = confidence.bins()
    lines = [
        Line("This model", [bin[1:] for bin in bins], notes=[f"{bin.entities:,} entities" for bin in bins]),
        Line("Perfect", [(0.0, 0.0), (1.0, 1.0)], dashed=True, colour=7),
    ]
    note = f"Expected calibration error {confidence.calibration_error:.3f}. "
    note += "Entities at each point: " + ", ".join(f"{bin.entities:,}" for bin in bins) + "."
    return plot("Calibration", "Score", "Share that is right", lines, note=note)


def _excerpt(mistake: Mistake, document: Document) -> list[Any]:
    """Its place, kind and labels, then its sentence highlighted as in the gold and as predicted."""
    text, spans = document.text, mistake.gold + mistake.predicted
    first, last = min(span[0] for span in spans), max(span[1] for span in spans)
    left, right = max(first - _CONTEXT, 0), min(last + _CONTEXT, len(text))
    start = max(left, *(text.rfind(mark, left, first) + 1 for mark in _SENTENCE_ENDS))
    end = min(text.find(mark, last - 1, right) + 1 or right for mark in _SENTENCE_ENDS)
    opening, closing = "…" * (0 < left == start), "…" * (end == right < len(text))
    sentence, shift = opening + text[start:end] + closing, len(opening) - start

    def pieces(side: list[Span]) -> list[Any]:
        return highlight(Document(sentence, [Entity(a + shift, b + shift, label) for a, b, label in side]))

    id_ = "" if document.id is None else f" · id {printable(str(document.id))}"
    labels = sorted({printable(span[2]) for span in spans})
    return [
        f"{mistake.document + 1}{id_}",
        mistake.kind,
        labels,
        pieces(mistake.gold),
        pieces(mistake.predicted),
    ]
