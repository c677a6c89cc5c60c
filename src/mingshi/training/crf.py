"""The CRF recipes."""

from typing import Annotated

from msgspec import Meta

from mingshi.chain import Tagset
from mingshi.linear.characters import CharacterColumns
from mingshi.linear.features import FeatureIndex
from mingshi.linear.problem import Problem
from mingshi.linear.rows import Features
from mingshi.linear.scorer import LinearScorer, split_templates, wanted_columns
from mingshi.linear.templates import parse_templates
from mingshi.linear.trainer import fit
from mingshi.scorer import Scorer
from mingshi.training.job import History, Job, Settings

Amount = Annotated[float, Meta(ge=0, le=1e9)]


class CrfSettings(Settings, frozen=True, kw_only=True):
    template: str
    c1: Amount = 0.1
    c2: Amount = 0.1
    iterations: Annotated[int, Meta(ge=1)] = 100
    tolerance: Amount = 1e-5

    def train(self, job: Job) -> tuple[Scorer, History]:
        examples, columns = job.examples, CharacterColumns()
        templates = parse_templates(self.template, len(columns.names))
        rows = columns.rows(examples.batch, wanted_columns(templates))
        tagset = Tagset.for_spans(examples.labels, examples.spans)
        states, ids = FeatureIndex.collect(split_templates(templates)[0], rows.columns, rows.offsets)
        problem = Problem(
            tags=len(tagset),
            offsets=rows.offsets,
            gold=tagset.encode(examples.spans, len(ids)),
            states=Features.from_matrix(ids),
            state_count=states.count,
        )
        weights, losses = fit(
            problem,
            c1=self.c1,
            c2=self.c2,
            iterations=self.iterations,
            tolerance=self.tolerance,
            threads=job.threads,
            progress=job.progress,
        )
        return LinearScorer(tagset, columns, states, FeatureIndex([], []), weights).pruned(), {"loss": losses}
