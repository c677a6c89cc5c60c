"""The CRF recipes over characters."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from msgspec import Meta, structs

from mingshi.chain import Spans, Tagset
from mingshi.compute.jit import Bools
from mingshi.compute.threads import Team
from mingshi.corpus.source import read_text
from mingshi.errors import SettingError
from mingshi.linear.adagrad import AdaGrad
from mingshi.linear.characters import CharacterColumns
from mingshi.linear.columns import Columns, Rows
from mingshi.linear.features import FeatureIndex
from mingshi.linear.objective import Objective
from mingshi.linear.problem import Prior, Problem, SparseWeights, Weights
from mingshi.linear.rows import Features
from mingshi.linear.scorer import LinearScorer, split_templates, wanted_columns
from mingshi.linear.templates import Template, parse_templates
from mingshi.linear.trainer import fit
from mingshi.scorer import Scorer
from mingshi.tagging.corrected import Base, CorrectedScorer, Trust
from mingshi.text.clusters import simplifications
from mingshi.text.folding import standard_folding
from mingshi.text.lexicon import Lexicon
from mingshi.training.job import History, Job, Settings
from mingshi.training.supervision import Costs, prior_from, supervise

Amount = Annotated[float, Meta(ge=0, le=1e9)]
Positive = Annotated[float, Meta(gt=0, le=10)]
Count = Annotated[int, Meta(ge=1)]

_IDLE_SETTINGS = {"lbfgs": ("epochs", "rate", "dropout"), "adagrad": ("c1", "c2", "iterations", "tolerance")}
_WRONG_OPTIMIZER = {
    "lbfgs": "epochs, rate and dropout need optimizer=adagrad. "
    "L-BFGS takes c1, c2, iterations and tolerance.",
    "adagrad": "c1, c2, iterations and tolerance need optimizer=lbfgs and dropout=0. "
    "AdaGrad takes epochs, rate and dropout.",
}
_LISTED_TEMPLATES = """
Ulisted:%x[0,listed]
Ulisted-before:%x[-1,listed]/%x[0,listed]
Ulisted-after:%x[0,listed]/%x[1,listed]
"""


class Table(NamedTuple):
    """The training text as rows, with the gold in terms of them."""

    columns: Columns
    rows: Rows
    spans: Spans
    unknown: Bools | None


class CrfSettings(Settings, frozen=True, kw_only=True):
    """docs/training.md describes each setting."""

    column_kind: ClassVar[type[Columns]] = CharacterColumns

    template: str
    simplify: bool = False
    transitions: Literal["seen", "all", "legal"] = "seen"
    min_count: Count = 1
    max_with_singletons: Amount = 1e9
    all_tags_from: Amount = 1e9
    missed_cost: Amount = 0
    wrong_cost: Amount = 0
    boundary_cost: Amount = 0
    spurious_cost: Amount = 0
    unlabelled_share: Annotated[float, Meta(gt=0, le=1)] = 0.5
    temperature: Annotated[float, Meta(ge=0.1, le=100)] = 1
    calibration_share: Annotated[float, Meta(ge=0, le=0.5)] = 0
    prune: Amount = 0

    optimizer: Literal["lbfgs", "adagrad"] = "lbfgs"
    c1: Amount = 0
    c2: Amount = 0
    iterations: Count = 100
    tolerance: Amount = 1e-5
    epochs: Count = 20
    rate: Positive = 0.07
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0

    def __post_init__(self) -> None:
        idle = _IDLE_SETTINGS[self.optimizer]
        if any(getattr(self, f.name) != f.default for f in structs.fields(CrfSettings) if f.name in idle):
            raise SettingError(_WRONG_OPTIMIZER[self.optimizer])
        if not any(split_templates(self.templates())):
            raise SettingError("the template reads nothing. Add a line such as U00:%x[0,0].")

    def folding(self) -> dict[str, str]:
        return standard_folding() | (simplifications() if self.simplify else {})

    def share_to_calibrate_on(self) -> float:
        return self.calibration_share

    def templates(self) -> list[Template]:
        """`template` is the lines themselves, or the name of a file that holds them."""
        if "%x[" in self.template or "\n" in self.template:
            return parse_templates(self.template, self.column_kind.names)
        return parse_templates(read_text(Path(self.template)), self.column_kind.names, self.template)

    def summary(self) -> dict[str, Any]:
        idle = _IDLE_SETTINGS[self.optimizer]
        summary = {key: value for key, value in super().summary().items() if key not in idle}
        return summary | {"template": "".join(f"{template.line}\n" for template in self.templates())}

    def table(self, job: Job, wanted: set[int], earlier: Columns | None, listed: Lexicon | None) -> Table:
        columns = (earlier if isinstance(earlier, CharacterColumns) else CharacterColumns()).extended(
            wanted, listed
        )
        return Table(
            columns, columns.rows(job.examples.batch, wanted), job.examples.spans, job.examples.unknown
        )

    def train(self, job: Job) -> tuple[Scorer, History]:
        earlier, templates, names = self._earlier(job), self.templates(), self.column_kind.names
        listed = job.lexicon or (earlier.columns.listed if earlier else None)
        if listed and names.index("listed") not in wanted_columns(templates):
            templates += parse_templates(_LISTED_TEMPLATES, names)
        wanted = wanted_columns(templates + (earlier.templates if earlier else []))
        table = self.table(job, wanted, earlier.columns if earlier else None, listed)
        inherited = job.earlier.tagset.tags if job.earlier else []
        tagset = Tagset(Tagset.for_spans(job.examples.labels, table.spans).tags + inherited)
        base = _base(job.earlier, tagset)
        with Team(job.threads) as team:
            prior = prior_from(earlier, base, job, table.rows, tagset, self.temperature)
            states, edges, problem = self._problem(job, table, templates, tagset, prior)
            columns = table.columns
            del table, prior  # Memory peaks here, so each large part goes as soon as it has served.
            if self.optimizer == "lbfgs":
                stops: dict[str, Any] = {"iterations": self.iterations, "tolerance": self.tolerance}
                run = partial(fit, Objective(problem, team), team, c1=self.c1, c2=self.c2, **stops)
            else:
                run = partial(
                    AdaGrad(problem, team, dropout=self.dropout, seed=job.seed).run, self.epochs, self.rate
                )
            del problem  # The optimiser has its own, smaller copy of the features.
            weights, losses = run(progress=job.progress)
            del run
        scorer = LinearScorer(tagset, columns, states, edges, self._finished(weights)).pruned()
        scorer = scorer.plus(earlier) if earlier else scorer
        return (CorrectedScorer(base, scorer) if base else scorer), {"loss": losses}

    def _earlier(self, job: Job) -> LinearScorer | None:
        """The linear part of the model to start from, which the new weights will join."""
        earlier = job.earlier.correction if isinstance(job.earlier, CorrectedScorer) else job.earlier
        reads = type(earlier.columns) if isinstance(earlier, LinearScorer) else CharacterColumns
        if earlier and not issubclass(reads, self.column_kind):
            raise SettingError(
                "this recipe cannot train on from that kind of model. Name the model's own recipe."
            )
        if not isinstance(earlier, LinearScorer):
            return None
        if job.lexicon and earlier.columns.listed:
            raise SettingError(
                "the model to start from already has a word list, and keeps it. Leave out the lexicon."
            )
        return earlier

    def _problem(
        self, job: Job, table: Table, templates: list[Template], tagset: Tagset, prior: Prior | None
    ) -> tuple[FeatureIndex, FeatureIndex, Problem]:
        rows, tags = table.rows, len(tagset)
        (states, state_ids), (edges, edge_ids) = (
            FeatureIndex.collect(some, rows.columns, rows.offsets) for some in split_templates(templates)
        )
        costs = Costs(self.missed_cost, self.wrong_cost, self.boundary_cost, self.spurious_cost)
        gold, choices, cost_table = supervise(
            tagset,
            job.examples.labels,
            table.spans,
            table.unknown,
            rows.offsets,
            costs,
            self.unlabelled_share,
        )
        constrained = self.transitions == "legal" or choices is not None
        weighted = tagset.legal if constrained else np.pad(np.ones((tags, tags), np.bool_), (0, 1))
        if not any(template.on_edges and not template.cells for template in templates):
            weighted = np.zeros_like(weighted)
        problem = Problem(
            tags=tags,
            offsets=rows.offsets,
            gold=gold,
            states=Features.from_matrix(state_ids),
            state_count=states.count,
            edges=Features.from_matrix(edge_ids) if edges.templates else None,
            edge_count=edges.count,
            weighted=None if self.transitions == "seen" and not constrained and weighted.any() else weighted,
            legal=tagset.legal if constrained else None,
            choices=choices,
            costs=cost_table,
            prior=prior,
            min_count=max(self.min_count, 1 + (states.count > self.max_with_singletons)),
            all_tags_from=self.all_tags_from,
        )
        return states, edges, problem

    def _finished(self, weights: Weights) -> Weights:
        """A margin inflates the scores, and the temperature takes them back to log probabilities."""
        scale = np.float32(1 / self.temperature)
        features, tags, values = weights.states
        kept = np.flatnonzero(abs(values) >= self.prune)
        features, tags, values = features[kept], tags[kept], values[kept] * scale
        if self.prune:  # A model that is allowed to round keeps 16 bits of each weight.
            values = values.astype(np.float16).astype(np.float32)
        return Weights(
            SparseWeights(features, tags, values), weights.transitions * scale, weights.edges * scale
        )


def _base(earlier: Scorer | None, tagset: Tagset) -> Base | None:
    """The part of the model to start from that is not linear, and so stays as it is."""
    if isinstance(earlier, CorrectedScorer):
        return Base(earlier.base.scorer, tagset, earlier.base.trust)
    return None if earlier is None or isinstance(earlier, LinearScorer) else Base(earlier, tagset, Trust())
