"""Teaching the annotator: attention should sum a sentence up as its own entities, and not as another's."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from mingshi.compute.jit import Bools, Longs
from mingshi.errors import SettingError
from mingshi.neural.annotator import character_feed
from mingshi.neural.blocks.embeddings import Dropout, Table
from mingshi.neural.blocks.graph import Graph, Part
from mingshi.neural.blocks.lstm import Lstm
from mingshi.neural.layout import take_sentences
from mingshi.neural.learning.lessons import batches_by_length
from mingshi.scorer import Examples
from mingshi.text.packed import Packed, pack, ranges

_BATCH_SIZE = 32
_MAX_GRADIENT_NORM = 5.0


@dataclass(frozen=True, kw_only=True)
class Plan:
    hidden_size: int
    entity_vector: Literal["states", "characters"]
    margin: float
    dropout: float
    epochs: int
    learning_rate: float
    embedding_rate: float


@dataclass(frozen=True)
class Marked:
    """Sentences, and which of their characters are in an entity."""

    text: Packed
    inside: Bools

    @classmethod
    def of(cls, examples: Examples, label: str = "") -> "Marked":
        """With a label, only its entities are marked."""
        starts, ends, labels = examples.spans
        chosen = np.array([label in ("", name) for name in examples.labels], np.bool_)[labels]
        inside = np.zeros(len(examples.batch.codes), np.bool_)
        inside[ranges(starts[chosen], ends[chosen])] = True
        return cls(examples.batch, inside)

    @property
    def count(self) -> int:
        return len(self.text.offsets) - 1

    def having(self, marks: Bools) -> Bools:
        """Which sentences have one of these positions."""
        return np.logical_or.reduceat(marks, self.text.offsets[:-1])

    def take(self, sentences: Longs) -> "Marked":
        text, positions = take_sentences(self.text, sentences)
        return Marked(text, self.inside[positions])


class AttentionEncoder(nn.Module):
    """H = BiLSTM(characters), A = softmax(W2 tanh(W1 H)), v_s = A H."""

    def __init__(self, vocabulary: Longs, table: Table, plan: Plan) -> None:
        super().__init__()
        self.vocabulary, self.plan, self.table = vocabulary, plan, copy.deepcopy(table)
        self.table.sparse = False
        self.table.requires_grad_(plan.embedding_rate > 0)
        self.lstm = Lstm(input_size=table.width, hidden_size=plan.hidden_size, directions=2)
        self.w1 = nn.Linear(self.lstm.width, plan.hidden_size, bias=False)
        self.w2 = nn.Linear(plan.hidden_size, 1, bias=False)
        # H and the character vectors differ in width, so v_s must be projected to be compared with those.
        self.projection = (
            nn.Linear(self.lstm.width, table.width) if plan.entity_vector == "characters" else None
        )
        self.dropout = Dropout(plan.dropout)

    def forward(self, batch: Marked) -> tuple[Tensor, Tensor]:
        """v_s and v_e for each sentence. With no entity, v_e is 0."""
        feed = {name: torch.from_numpy(a) for name, a in character_feed(self.vocabulary, batch.text).items()}
        x, lengths = self.table(feed["characters"]), torch.from_numpy(np.diff(batch.text.offsets))
        states = self.lstm(self.dropout(x), None, feed)
        member = torch.arange(len(lengths))[:, None] == torch.repeat_interleave(
            lengths
        )  # [sentences, positions]
        logits = self.w2(torch.tanh(self.w1(states))).T
        attention = logits.masked_fill(~member, -torch.inf).softmax(dim=1)
        evenly = nn.functional.normalize((member & torch.from_numpy(batch.inside)).float(), p=1)
        if self.projection is not None:
            return self.projection(attention @ states), evenly @ x
        states = self.dropout(states)
        return attention @ states, evenly @ states

    def export(self) -> bytes:
        """A graph from characters to the logits of attention, [positions, 1]."""
        graph = Graph(self, character_feed(self.vocabulary, pack(["青禾"])))
        characters = Part(graph.value(self.table.weight), self.table.width, graph.input("characters"))
        hidden = graph.Tanh(graph.Gemm(self.lstm.export(graph, [characters], None), self.w1.weight, transB=1))
        return graph.finish(graph.Gemm(hidden, self.w2.weight, transB=1))


def distances(vectors: tuple[Tensor, Tensor], random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """From each v_s to its own v_e, and to another sentence's. A sentence alone has no other."""
    sentences, entities = vectors
    order = torch.from_numpy(random.permutation(len(sentences)))
    shuffled = (sentences[order] - entities[order.roll(1)]).norm(dim=1)
    return (sentences - entities).norm(dim=1), shuffled if len(order) > 1 else shuffled[:0]


def contrastive_loss(matched: Tensor, shuffled: Tensor, margin: float) -> Tensor:
    """The sum of U d^2 + (1 - U) max(r - d, 0)^2."""
    return matched.square().sum() + (margin - shuffled).relu().square().sum()


def teach(encoder: AttentionEncoder, lessons: Marked, random: np.random.Generator) -> Iterator[float]:
    """Train by the encoder's plan. After each epoch, give its loss per sentence."""
    plan = encoder.plan
    body = [weight for weight in encoder.parameters() if weight is not encoder.table.weight]
    groups: list[dict[str, Any]] = [
        {"params": body},
        {"params": [encoder.table.weight], "lr": plan.embedding_rate},
    ]
    optimiser = torch.optim.Adam(groups, plan.learning_rate, fused=True)
    for _ in range(plan.epochs):
        encoder.train()
        total = 0.0
        for batch in _batches(lessons, random):
            loss = contrastive_loss(*distances(encoder(batch), random), plan.margin)
            torch.autograd.backward(loss / batch.count)
            nn.utils.clip_grad_norm_(body, _MAX_GRADIENT_NORM, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            total += loss.item()
        if not np.isfinite(total):
            raise SettingError("the annotator's training has diverged. Set a lower annotator_rate.")
        yield total / lessons.count


@torch.no_grad()
def mean_distances(encoder: AttentionEncoder, sentences: Marked) -> tuple[float, float]:
    """Of matched pairs and of shuffled ones, among two sentences or more."""
    random = np.random.default_rng(0)
    pairs = [distances(encoder.eval()(batch), random) for batch in _batches(sentences, random)]
    matched, shuffled = (torch.cat(each).mean().item() for each in zip(*pairs, strict=True))
    return matched, shuffled


def _batches(lessons: Marked, random: np.random.Generator) -> Iterator[Marked]:
    """Sentences of about one length. A tiny corpus would have them one by one, with none to shuffle with."""
    batches = batches_by_length(np.diff(lessons.text.offsets), _BATCH_SIZE, random)
    if max(map(len, batches)) == 1:
        batches = np.array_split(np.concatenate(batches), max(len(batches) // 2, 1))
    return map(lessons.take, batches)
