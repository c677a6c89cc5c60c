"""A network as training starts: its vocabularies, and first weights from vectors or an earlier model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import torch

from mingshi.chain import Tagset
from mingshi.compute.jit import Floats, Longs
from mingshi.errors import SettingError
from mingshi.neural.embeddings import Table
from mingshi.neural.graph import read_weights
from mingshi.neural.inputs import Inputs, Keys, Reader, rows_of
from mingshi.neural.network import Network
from mingshi.neural.scorer import OnnxScorer
from mingshi.neural.vectors import UNITS
from mingshi.text.lexicon import bundled_lexicon
from mingshi.text.packed import Packed
from mingshi.training.job import Job
from mingshi.training.neural_vectors import Known, given_vectors, learnt_vectors

if TYPE_CHECKING:
    from mingshi.training.neural import NeuralSettings

_LABEL_WIDTH = 32  # Of a segment's label, and of a match in the user's word list.
_MIN_COUNTS = {"bigrams": 2, "words": 2}  # Rarer ones teach the row for unknown tokens.
_RARITY = 0.5  # A token seen n times is read as unknown a further _RARITY / (_RARITY + n) of the time.
_SAME_RECIPE = "Use the recipe and settings that `mingshi info` shows for it."

Weights = Mapping[str, torch.Tensor]


def start_network(settings: "NeuralSettings", job: Job) -> Network:
    earlier, text = _earlier(settings, job), job.examples.batch
    reader, weights = _reader(settings, job, earlier), read_weights(earlier.graph) if earlier else {}
    seen = reader.read(text)[0]
    known = _inherited_tables(earlier, weights) if earlier else _vectors(settings, job, reader, seen)
    vocabularies = _vocabularies(seen, known, None if earlier else settings.extra_vectors)
    tags = Tagset.for_spans(job.examples.labels, job.examples.spans).tags
    widths = _widths(settings) | {name: vectors.matrix.shape[1] for name, vectors in known.items()}
    network = Network(
        inputs=Inputs(reader, vocabularies, _word_counts(reader, vocabularies, text, earlier)),
        tagset=Tagset(tags + (earlier.tagset.tags if earlier else [])),
        widths=widths | {"classes": widths["words"]},
        hidden_size=settings.hidden_size,
        crf=settings.head == "crf",
        dropout=settings.dropout,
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
    }
    return sizes | {"segments": _LABEL_WIDTH, "listed": _LABEL_WIDTH}


def _vocabularies(seen: Keys, known: dict[str, Known], extra: int | None) -> Keys:
    """What is common enough in training; and of tokens with vectors, all seen and the first `extra`."""
    vocabularies = {}
    for name, keys in seen.items():
        distinct, counts = np.unique(keys, return_counts=True)
        given = known[name].keys if name in known else distinct[:0]
        wanted = (counts >= _MIN_COUNTS.get(name, 1)) | np.isin(distinct, given)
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


def _vectors(settings: "NeuralSettings", job: Job, reader: Reader, seen: Keys) -> dict[str, Known]:
    known = given_vectors(settings.vector_files, job, reader, seen)
    missing = {unit: _widths(settings)[unit] for unit in UNITS if unit in seen and unit not in known}
    return known | (learnt_vectors(missing, job, reader) if settings.pretrain and missing else {})


def _earlier(settings: "NeuralSettings", job: Job) -> OnnxScorer | None:
    if job.earlier is None:
        return None
    if not isinstance(job.earlier, OnnxScorer) or job.earlier.inputs.reader.choice != settings.choice:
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
    if before.shape[1] != network.encoder.width:
        size = before.shape[1] // earlier.inputs.reader.choice.directions
        raise SettingError(f"the model to start from has a hidden_size of {size}. {_SAME_RECIPE}")
    tags = torch.tensor(network.tagset.indexes_of(earlier.tagset))
    head.linear.weight[tags], head.linear.bias[tags] = before, weights["head.linear.bias"]
    if head.transitions.requires_grad:
        with_edge = torch.cat([tags, torch.tensor([len(network.tagset)])])
        head.transitions[with_edge[:, None], with_edge] = weights["head.transitions"]
    for name, weight in network.named_parameters():
        if not name.startswith(("head.", "embeddings.tables.")):
            weight.zero_()[tuple(map(slice, weights[name].shape))] = weights[name]
