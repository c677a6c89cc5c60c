import pytest
from hypothesis import given
from hypothesis import strategies as st

from mingshi.text.cutting import Cutter
from mingshi.text.folding import standard_folding
from mingshi.text.packed import pack


@pytest.mark.parametrize(
    "sentences",
    [
        ["Qinghe Co., Ltd.聘柳知远为3.0事业部总监。"],
        ["天气晴。", "真的吗？！", "他说：“好。” ", "再见"],
        ["他看了《你好，青禾！》两遍。", "《书名没有收尾。", "完"],
        ["第一行\r\n\r\n", "第二行\n"],
    ],
)
def test_sentences(sentences):
    assert Cutter({}).sentences(pack(["", "".join(sentences), ""])).strings() == sentences


def test_folding_keeps_the_length():
    assert Cutter(standard_folding()).fold(pack(["Ⅲ㈱ＱＨ１\u200b\u3000，…𠮷"])).strings() == ["Ⅲ㈱QH1  ,…𠮷"]


@given(st.lists(st.text("青禾。”", max_size=60)), st.integers(1, 9), st.integers(0, 4))
def test_every_character_is_in_one_share_with_its_margins(texts, window, margin):
    pieces, joined = Cutter({}, window=window, margin=margin).pieces(pack(texts)), "".join(texts)
    shares = []
    for piece, origin, start, end in zip(
        pieces.batch.strings(), pieces.origins, pieces.shares, pieces.shares[1:], strict=False
    ):
        assert joined.startswith(piece, origin)
        assert len(piece) <= window + 2 * margin
        assert start - origin in (0, margin)
        assert origin + len(piece) - end in (0, margin)
        shares.append(joined[start:end])
    assert "".join(shares) == joined
