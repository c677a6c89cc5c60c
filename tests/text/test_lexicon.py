import logging

import jieba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mingshi.compute.hashing import number
from mingshi.text.lexicon import Lexicon, bundled_lexicon
from mingshi.text.packed import pack

words = st.text("青禾𠮷a", min_size=1, max_size=5)


@given(st.lists(words, unique=True), st.lists(st.text("青禾𠮷a", max_size=30)))
def test_matches_are_every_occurrence_within_a_sentence(listed, texts):
    lexicon, batch = Lexicon.from_kinds(dict.fromkeys(listed, "n")), pack(texts)
    expected = [
        (offset + at, len(word), index)
        for text, offset in zip(texts, batch.offsets, strict=False)
        for at in range(len(text))
        for index, word in enumerate(listed, 1)
        if text.startswith(word, at)
    ]
    assert sorted(zip(*Lexicon.restore(lexicon.dump()).matches(batch), strict=True)) == sorted(expected)
    whole = lexicon.look_up(batch.codes, batch.offsets[:-1], batch.offsets[1:])
    assert whole.tolist() == [listed.index(text) + 1 if text in listed else 0 for text in texts]


def test_segmentation_is_that_of_jieba_without_its_hmm(tmp_path):
    lexicon, rng = bundled_lexicon(), np.random.default_rng(0)
    likely = np.sqrt(lexicon.counts) / np.sqrt(lexicon.counts).sum()
    texts = ["".join(map(lexicon.word, row)) for row in rng.choice(len(likely), (300, 12), p=likely)]
    texts += ["他在2024年买了iPhone15和一件T恤，很贵。", "南京市长江大桥", "𠮷彧"]
    batch, joined = pack(texts), "".join(texts)
    found = lexicon.segment(batch, lexicon.matches(batch))
    jieba.setLogLevel(logging.ERROR)
    oracle = jieba.Tokenizer()
    oracle.tmp_dir = tmp_path
    ours = [joined[start : start + length] for start, length in zip(*found[:2], strict=True)]
    assert ours == [word for text in texts for word in oracle.cut(text, HMM=False)]


def test_keys_are_numbered_in_order_of_appearance():
    rng = np.random.default_rng(0)
    keys = rng.choice(rng.integers(1, 2**64, 30_000, np.uint64), 100_000)
    seen = {}
    numbers, firsts = number(keys)
    assert numbers.tolist() == [seen.setdefault(key, len(seen)) for key in keys.tolist()]
    assert keys[firsts].tolist() == list(seen)
