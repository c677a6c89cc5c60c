"""The one training loop of every network."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from mingshi.compute.jit import Floats, Longs
from mingshi.compute.threads import map_ahead
from mingshi.errors import SettingError
from mingshi.neural.blocks.network import Network
from mingshi.neural.layout import Feed, take_sentences
from mingshi.neural.learning.checkpoint import Checkpoint
from mingshi.neural.learning.lessons import Lessons, batches_by_length
from mingshi.text.packed import Packed

_MAX_GRADIENT_NORM = 5.0
_STEPS_PER_AVERAGE = 10
_WARM_UP = 0.06  # With `decay`, the share of training over which the rates first rise.


@dataclass(frozen=True, kw_only=True)
class Schedule:
    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    embedding_rate: float
    encoder_rate: float
    decay: bool
    swapping: float
    averaging: float  # The share of the steps so far that the averaged weights reach back over.
    seed: int


class Trainer:
    """Adam, with a running average of the weights. It is the average that is judged and kept."""

    def __init__(self, network: Network, lessons: Lessons, schedule: Schedule) -> None:
        self.network, self.lessons, self.schedule = network, lessons, schedule
        self.history: dict[str, list[float]] = {"loss": []}
        self.steps = 0
        self.average = copy.deepcopy(network, {id(network.inputs): network.inputs})
        self.best = copy.deepcopy(network.state_dict())
        tables = network.tables.values()
        in_tables = {id(table.weight) for table in tables}
        self._body = [weight for weight in network.parameters() if id(weight) not in in_tables]
        pretrained = list(network.transformer.parameters()) if network.transformer else []
        in_encoder = set(map(id, pretrained))
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in self._body if id(weight) not in in_encoder]},
            {"params": [table.weight for table in tables if not table.sparse], "lr": schedule.embedding_rate},
            {"params": pretrained, "lr": schedule.encoder_rate},
        ]
        self._optimisers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(groups, schedule.learning_rate, fused=True)
        ]
        if large := [table.weight for table in tables if table.sparse]:
            self._optimisers.append(torch.optim.SparseAdam(large, schedule.embedding_rate))
        self._parts: list[Any] = [network, self.average, *self._optimisers]
        self._rates = [group["lr"] for group in self._groups()]

    def fit(
        self,
        judge: Callable[[Network], float] | None,
        checkpoint: Checkpoint | None,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        """Leave in the network the epoch that `judge` scores highest, or with no judge the last."""
        if checkpoint and (state := checkpoint.load()):
            self._resume(state)
        while not self._finished():
            self.run_epoch()
            if judge:
                self.history.setdefault("dev_f1", []).append(judge(self.average))
            scores = self.history.get("dev_f1", [0.0])
            if scores[-1] == max(scores):
                self.best = copy.deepcopy(self.average.state_dict())
            if checkpoint:
                checkpoint.save(self._state())
            if progress:
                progress(len(self.history["loss"]), self.schedule.epochs)
        self.network.load_state_dict(self.best)

    def run_epoch(self) -> None:
        # Each epoch has its own seed, so a checkpoint needs no generator's state.
        random = np.random.default_rng([self.schedule.seed, len(self.history["loss"])])
        torch.manual_seed(int(random.integers(1 << 62)))
        self.network.train()
        text, sources = self.lessons.swapped(self.schedule.swapping, random)
        batches, loss = batches_by_length(np.diff(text.offsets), self.schedule.batch_size, random), 0.0
        # A GPU would wait for its feeds, so there they are made ahead.
        threads = 1 if self.network.head.transitions.is_cpu else 2
        for done, lesson in enumerate(map_ahead(partial(self._prepare, text, sources), batches, threads), 1):
            if self.schedule.decay:
                self._set_rates(
                    (len(self.history["loss"]) + (done - 0.5) / len(batches)) / self.schedule.epochs
                )
            loss += self._step(*lesson)
            if done % _STEPS_PER_AVERAGE == 0 or done == len(batches):
                self._update_average((done - 1) % _STEPS_PER_AVERAGE + 1)
        self.history["loss"].append(loss / (len(text.offsets) - 1))

    def _prepare(self, text: Packed, sources: Longs, sentences: Longs) -> tuple[Packed, Feed, Floats]:
        batch, positions = take_sentences(text, sentences)
        staged = None if self.lessons.staged is None else self.lessons.staged[sources[positions]]
        return batch, self.network.feed(batch, staged), self.lessons.choices_at(sources[positions])

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self._optimisers for group in optimiser.param_groups]

    def _set_rates(self, share_done: float) -> None:
        for group, rate in zip(self._groups(), self._rates, strict=True):
            group["lr"] = rate * min(share_done / _WARM_UP, (1 - share_done) / (1 - _WARM_UP))

    def _step(self, batch: Packed, feed: Feed, choices: Floats) -> float:
        scores, teaching = self.network(feed), self.lessons.teaching
        if not math.isfinite(scores.detach().sum()):
            raise SettingError("training has diverged. Set a lower learning_rate.")
        loss = self.network.head.loss(
            scores, batch.offsets, choices, teaching.transitions if teaching else None
        )
        torch.autograd.backward(loss / (len(batch.offsets) - 1))
        torch.nn.utils.clip_grad_norm_(self._body, _MAX_GRADIENT_NORM, foreach=True)
        for optimiser in self._optimisers:
            optimiser.step()
            optimiser.zero_grad()
        return loss.item()

    @torch.no_grad()
    def _update_average(self, steps: int) -> None:
        self.steps += steps
        share = steps / max(self.schedule.averaging * self.steps, steps)
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight, share)

    def _finished(self) -> bool:
        scores = self.history.get("dev_f1", [])
        stalled = any(scores) and len(scores) - 1 - scores.index(max(scores)) >= self.schedule.patience
        # Falling rates leave the best for last.
        return (stalled and not self.schedule.decay) or len(self.history["loss"]) >= self.schedule.epochs

    def _state(self) -> dict[str, Any]:
        parts = [part.state_dict() for part in self._parts]
        return {"parts": parts, "best": self.best, "history": self.history, "steps": self.steps}

    def _resume(self, state: dict[str, Any]) -> None:
        for part, saved in zip(self._parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        self.best, self.history, self.steps = state["best"], state["history"], state["steps"]
