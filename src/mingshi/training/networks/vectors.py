"""First embeddings for a network: from the user's files, a teacher, or word2vec on the training text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mingshi.compute.jit import Floats, Longs
from mingshi.errors import warn
from mingshi.neural.blocks.embeddings import SPREAD
from mingshi.neural.encoder import Encoder
from mingshi.neural.inputs import Keys, Reader, bigram_keys
from mingshi.neural.learning.vectors import UNITS, Unit, Vectors, read_vectors
from mingshi.neural.scorer import OnnxScorer
from mingshi.text.packed import pack
from mingshi.training.job import Job

_CHARACTERS_TO_READ = 2_500_000  # In all of word2vec's passes over the training text,
_MIN_PASSES, _MAX_PASSES = 3, 20  # within these bounds.


class Known(NamedTuple):
    """Embeddings by key, the commonest first."""

    keys: Longs
    matrix: Floats


def given_vectors(paths: Sequence[str], job: Job, reader: Reader, seen: Keys) -> dict[str, Known]:
    """By the name of a table, for those that a file has vectors for. `seen` is the training text's keys."""
    wanted = [unit for unit in UNITS if unit in seen]
    files = read_vectors(paths, wanted)
    sources = (
        {"characters": files["words"]} if "words" in files else {}
    ) | files  # Words include characters.
    known = {unit: _by_key(sources[unit][1], unit, job, reader) for unit in wanted if unit in sources}
    usable = [unit for unit in known if np.isin(known[unit].keys, seen[unit]).sum() > 1]
    for unit, (path, _) in files.items():
        if not any(sources[name][0] == path for name in usable):
            cause = (
                "hardly any of them is in the training text" if unit in wanted else "this recipe reads none"
            )
            warn(f"{path}: is not used. It holds vectors of {unit}, and {cause}.")
    return {unit: _standardised(known[unit]) for unit in usable}


def learnt_vectors(sizes: Mapping[Unit, int], job: Job, reader: Reader) -> dict[str, Known]:
    from mingshi.neural.learning.word2vec import learn_vectors

    text = job.examples.batch
    passes = min(max(_CHARACTERS_TO_READ // len(text.codes), _MIN_PASSES), _MAX_PASSES)
    learnt = learn_vectors([text], sizes, epochs=passes, min_count=2, seed=job.seed, threads=job.threads)
    known = {unit: _by_key(vectors, unit, job, reader) for unit, vectors in learnt.items() if vectors.tokens}
    return {unit: _standardised(vectors) for unit, vectors in known.items() if len(vectors.keys) > 1}


def teacher_vectors(job: Job, size: int) -> dict[str, Known]:
    """The principal components of a pretrained teacher's embeddings of characters."""
    encoder = job.teacher.inputs.stage if isinstance(job.teacher, OnnxScorer) else None
    if not isinstance(encoder, Encoder):
        return {}
    from mingshi.neural.blocks.transformer import Transformer

    table, spellings = (
        Transformer.reopen(encoder).model.get_input_embeddings().weight,
        encoder.tokens.spellings,
    )
    tokens = spellings.codes[spellings.offsets[:-1]]
    codes = np.flatnonzero((np.diff(spellings.offsets) == 1) & (tokens != tokens[-1]))  # The last is unknown.
    codes = codes[job.cutter.fold(pack(list(map(chr, codes)))).codes == codes]
    matrix = table.numpy(force=True)[tokens[codes]]
    if min(matrix.shape) < size:
        return {}
    matrix -= matrix.mean(axis=0)
    axes = np.linalg.eigh(matrix.T @ matrix)[1][:, -size:]
    return {"characters": _standardised(Known(codes, matrix @ axes))}


def _by_key(vectors: Vectors, unit: Unit, job: Job, reader: Reader) -> Known:
    """Tokens that the input cannot produce are passed over. Of those that fold alike, the first is kept."""
    tokens = job.cutter.fold(pack(vectors.tokens))
    starts, lengths, codes = tokens.offsets[:-1], np.diff(tokens.offsets), tokens.codes.astype(np.int64)
    if unit == "words":
        assert reader.dictionary is not None
        matches = reader.dictionary.matches(tokens)
        token = tokens.offsets.searchsorted(matches.starts, side="right") - 1
        whole = np.flatnonzero(matches.lengths == lengths[token])
        whole = whole[token[whole].argsort()]
        rows, keys = token[whole], matches.words[whole].astype(np.int64) - 1
    elif unit == "bigrams":
        rows = np.flatnonzero(lengths == 2)
        keys = bigram_keys(codes[starts[rows]], codes[starts[rows] + 1])
    else:
        rows = np.flatnonzero(lengths == 1)
        keys = codes[starts[rows]]
    firsts = np.sort(np.unique(keys, return_index=True)[1])
    return Known(keys[firsts], vectors.matrix[rows[firsts]])


def _standardised(vectors: Known) -> Known:
    """Centred, and each as long as a random embedding, so that one learning rate suits any file."""
    centred = vectors.matrix - vectors.matrix.mean(axis=0)
    spreads = np.sqrt(np.square(centred).mean(axis=1, keepdims=True))
    return Known(vectors.keys, centred * (SPREAD / np.maximum(spreads, 1e-12)))
