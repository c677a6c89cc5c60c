import json

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mingshi.bulk.transcode import entity_texts, octets, unpack, with_entities
from mingshi.tagging.finder import Found
from mingshi.text.packed import offsets_of, pack

EDGES = bytes.fromhex("00 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e4 ed ef f0 f4 f5 ff")
STRINGS = st.text().map(str.encode) | st.lists(st.sampled_from(EDGES), max_size=4).map(bytes)


@settings(max_examples=300)
@given(st.lists(STRINGS))
@example(
    [bytes.fromhex(h) for h in ("eda080", "e08080", "f4908080", "f08f8080", "c180", "e4b8", "ad", "f48fbfbf")]
)
def test_decoding_agrees_with_python(strings):
    texts, broken = unpack(octets(b"".join(strings)), offsets_of(list(map(len, strings))))
    assert broken.tolist() == [string.decode(errors="replace").encode() != string for string in strings]
    assert texts.strings() == [
        "" if bad else string.decode() for string, bad in zip(strings, broken, strict=True)
    ]


@given(st.lists(st.text(min_size=1), min_size=1), st.text(), st.floats(0, 1))
@example(["\0" * 1001], "", 1e-7)
def test_any_entity_is_written_as_json_and_as_utf8(texts, label, score):
    zeros, ends = np.zeros(len(texts), np.int64), np.array(list(map(len, texts)))
    found = Found(np.arange(len(texts) + 1), zeros, ends, zeros, np.full(len(texts), score))
    wanted = [{"start": 0, "end": len(t), "label": label, "text": t, "score": score} for t in texts]
    for per_entity in (False, True):
        lines = with_entities(b'{"a":1}\n' * len(texts), pack(texts), found, [label], per_entity).tobytes()
        assert list(map(json.loads, lines.splitlines())) == [
            {"a": 1} | (entity if per_entity else {"entities": [entity]}) for entity in wanted
        ]
    data, bounds = entity_texts(pack(texts), found)
    assert data.tobytes() == "".join(texts).encode()
    assert np.diff(bounds).tolist() == [len(text.encode()) for text in texts]
