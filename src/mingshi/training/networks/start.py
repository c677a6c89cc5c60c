"""A network as training starts: its vocabularies, and first weights from vectors or an earlier model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import torch

from mingshi.chain import Tagset
from mingshi.compute.jit import Floats, Longs
from mingshi.errors import SettingError
from mingshi.neural.blocks.embeddings import Table
from mingshi.neural.blocks.graph import read_weights
from mingshi.neural.blocks.network import Network
from mingshi.neural.inputs import Inputs, Keys, Reader, rows_of
from mingshi.neural.learning.vectors import UNITS
from mingshi.neural.scorer import OnnxScorer
from mingshi.neural.stage import Stage
from mingshi.text.lexicon import bundled_lexicon
from mingshi.text.packed import Packed
from mingshi.training.job import Job
from mingshi.training.networks.vectors import Known, given_vectors, learnt_vectors, teacher_vectors

if TYPE_CHECKING:
    from mingshi.neural.blocks.transformer import Transformer
    from mingshi.training.networks.settings import NeuralSettings

_LABEL_WIDTH = 32  # Of a segment's label, and of a match in the user's word list.
_RARITY = 0.5  # A token seen n times is read as unknown a further _RARITY / (_RARITY + n) of the time.
_SAME_RECIPE = "Use the recipe and settings that `mingshi info` shows for it."

Weights = Mapping[str, torch.Tensor]


def start_network(
    settings: "NeuralSettings",
    job: Job,
    stage: Stage | None,
    transformer: "Transformer | None",
    known: dict[str, Known] | None,
) -> Network:
    earlier, text = earlier_network(settings, job), job.examples.batch
    reader, weights = _reader(settings, job, earlier), read_weights(earlier.graph) if earlier else {}
    seen = reader.read(text)[0]
    if earlier:
        known = _inherited_tables(earlier, weights)
    elif known is None:
        known = _vectors(settings, job, reader, seen)
    vocabularies = _vocabularies(seen, known, settings.min_count, None if earlier else settings.extra_vectors)
    if stage and stage.name == "levels":
        vocabularies["levels"] = np.arange(-1, stage.size)
    if earlier and ("levels" in vocabularies) != ("levels" in known):
        raise SettingError(
            f"only one of this recipe and the model to start from reads levels. {_SAME_RECIPE}"
        )
    tags = Tagset.for_spans(job.examples.labels, job.examples.spans).tags
    tags += job.teaching.tagset.tags if job.teaching else []
    widths = _widths(settings) | {name: vectors.matrix.shape[1] for name, vectors in known.items()}
    network = Network(
        inputs=Inputs(reader, vocabularies, _word_counts(reader, vocabularies, text, earlier), stage),
        tagset=Tagset(tags + (earlier.tagset.tags if earlier else [])),
        widths=widths | {"classes": widths["words"]},
        hidden_size=settings.hidden_size,
        crf=settings.head == "crf",
        dropout=settings.dropout,
        transformer=transformer,
    )
    for name, table in network.tables.items():
        _fill(table, vocabularies[name], known.get(name))
        if name in UNITS:
            counts = np.bincount(rows_of(vocabularies[name], seen[name]), minlength=len(table.doubts))
            table.doubts.copy_(torch.from_numpy(settings.token_dropout + _RARITY / (_RARITY + counts)))
    if earlier:
        _inherit_the_rest(network, earlier, weights)
    return network


def _fill(table: Table, vocabulary: Longs, known: Known | None) -> None:
    weight = table.weight.detach().numpy()
    weight[0] = 0
    if known:
        kept = np.isin(known.keys, vocabulary)
        weight[rows_of(vocabulary, known.keys[kept])] = known.matrix[kept]


def _reader(settings: "NeuralSettings", job: Job, earlier: OnnxScorer | None) -> Reader:
    if earlier:
        before = earlier.inputs.reader
        return Reader(before.choice, before.dictionary, job.lexicon or before.lexicon)
    return Reader(
        settings.choice, bundled_lexicon() if settings.choice.needs_dictionary else None, job.lexicon
    )


def _widths(settings: "NeuralSettings") -> dict[str, int]:
    sizes = {
        "characters": settings.embedding_size,
        "bigrams": settings.bigram_size,
        "words": settings.word_size,
        "levels": settings.level_size,
        "convolutions": settings.convolution_size,
    }
    return sizes | {"segments": _LABEL_WIDTH, "listed": _LABEL_WIDTH}


def _vocabularies(seen: Keys, known: dict[str, Known], min_count: int, extra: int | None) -> Keys:
    """What is common enough in training; and of tokens with vectors, all seen and the first `extra`."""
    vocabularies = {}
    for name, keys in seen.items():
        distinct, counts = np.unique(keys, return_counts=True)
        given = known[name].keys if name in known else distinct[:0]
        # Rarer bigrams and words teach the row for unknown ones.
        wanted = (counts >= (min_count if name in ("bigrams", "words") else 1)) | np.isin(distinct, given)
        vocabularies[name] = np.unique(np.concatenate([[-1], distinct[wanted], given[:extra]]))
    return vocabularies


def _word_counts(reader: Reader, vocabularies: Keys, text: Packed, earlier: OnnxScorer | None) -> Floats:
    """One more than the times that the segmenter chooses each word in the training text."""
    if reader.dictionary is None or (words := vocabularies.get("words")) is None:
        return np.empty(0, np.float32)
    chosen = reader.dictionary.segment(text, reader.dictionary.matches(text)).words.astype(np.int64) - 1
    counts = np.bincount(rows_of(words, chosen), minlength=len(words)).astype(np.float32)
    counts[0] = 0
    if earlier:
        counts[rows_of(words, earlier.inputs.vocabularies["words"])] += earlier.inputs.word_counts - 1
    return counts + 1


def first_vectors(settings: "NeuralSettings", job: Job) -> dict[str, Known]:
    """What a new network's tables start from, by their names."""
    reader = _reader(settings, job, None)
    return _vectors(settings, job, reader, reader.read(job.examples.batch)[0])


def _vectors(settings: "NeuralSettings", job: Job, reader: Reader, seen: Keys) -> dict[str, Known]:
    known = given_vectors(settings.vector_files, job, reader, seen)
    if "characters" in seen and "characters" not in known:
        known |= teacher_vectors(job, settings.embedding_size)
    missing = {unit: _widths(settings)[unit] for unit in UNITS if unit in seen and unit not in known}
    return known | (learnt_vectors(missing, job, reader) if settings.pretrain and missing else {})


def earlier_network(settings: "NeuralSettings", job: Job) -> OnnxScorer | None:
    if job.earlier is None:
        return None
    if not isinstance(job.earlier, OnnxScorer):
        raise SettingError("the model to start from is no network, or has a CRF on top. Train on with crf.")
    if job.earlier.inputs.reader.choice != settings.choice:
        raise SettingError(
            f"the model to start from has other inputs or directions than this recipe. {_SAME_RECIPE}"
        )
    if settings.vector_files:
        raise SettingError("the model to start from has its own vectors. Leave out either it or the vectors.")
    return job.earlier


def _inherited_tables(earlier: OnnxScorer, weights: Weights) -> dict[str, Known]:
    return {
        name: Known(keys, weights[f"embeddings.tables.{name}.weight"].numpy())
        for name, keys in earlier.inputs.vocabularies.items()
    }


@torch.no_grad()
def _inherit_the_rest(network: Network, earlier: OnnxScorer, weights: Weights) -> None:
    """New tags keep their first weights. New input columns, which are a word list's, start with no say."""
    head, before = network.head, weights["head.linear.weight"]
    if not network.encoder and not network.convolutions:  # The head reads the inputs themselves.
        before = torch.nn.functional.pad(before, (0, head.linear.in_features - before.shape[1]))
    if before.shape[1] != head.linear.in_features:
        directions = earlier.inputs.reader.choice.directions
        name, size = (
            "hidden_size" if directions else "convolution_size",
            before.shape[1] // max(directions, 1),
        )
        raise SettingError(f"the model to start from has a {name} of {size}. {_SAME_RECIPE}")
    tags = torch.tensor(network.tagset.indexes_of(earlier.tagset))
    head.linear.weight[tags], head.linear.bias[tags] = before, weights["head.linear.bias"]
    if head.transitions.requires_grad:
        with_edge = torch.cat([tags, torch.tensor([len(network.tagset)])])
        head.transitions[with_edge[:, None], with_edge] = weights["head.transitions"]
    for name, weight in network.named_parameters():
        if not name.startswith(("head.", "embeddings.tables.", "transformer.")):
            if len(weight) != len(weights[name]) and name.startswith("convolutions."):
                raise SettingError(
                    f"the model to start from has a convolution_size of {len(weights[name])}. {_SAME_RECIPE}"
                )
            weight.zero_()[tuple(map(slice, weights[name].shape))] = weights[name]
