import pytest
from toys import CORPUS, doc, marked

import mingshi
from mingshi import MingshiWarning
from mingshi.linear.words import ENDING
from mingshi.text.packed import pack


def table(tagger, text):
    columns = tagger.model.scorer.columns
    rows = columns.rows(pack([text]), set())
    return [
        " ".join(columns.show(column, value) for column, value in enumerate(row[:5]))
        for row in rows.columns.T.tolist()
    ]


def test_the_five_columns_with_mined_and_given_endings_and_stop_words():
    tagger = mingshi.train([*CORPUS, doc("北京的超市")], "crf-org", ending_words=["超市"], stop_words=["的"])
    assert table(tagger, "北京的 银行加入超市") == [
        "北京 ns 0 isloc notend",
        "银行 n 1 notloc notend",
        "加入 v 0 notloc notend",
        "超市 v 1 notloc isend",
    ]
    assert tagger.labels == ["ORG"]


def test_offsets_hold_across_blanks_and_stop_words():
    markup = " 他的朋友\u3000加入了[ORG 远山 的制药有限公司]。"
    tagger = mingshi.train([doc(markup)] * 5, "crf-org", stop_words=["的", "了"])
    assert list(map(marked, tagger.pipe([doc(markup).text, "的 了", ""]))) == [markup, "的 了", ""]


def test_generic_phrases_are_blocked():
    corpus = [doc("他加入了[ORG 下属公司]。")] * 5
    assert mingshi.train(corpus, "crf-org", block=[])(corpus[0].text).entities
    assert not mingshi.train(corpus, "crf-org")(corpus[0].text).entities


def test_entities_that_the_segmenter_cuts_across_are_counted():
    with pytest.warns(MingshiWarning, match='inside a word.*1 of 25, the first "北京"'):
        mingshi.train([*CORPUS, doc("[ORG 北京]大学")], "crf-org")


def test_training_on_keeps_the_earlier_words():
    new = [doc("他在[ORG 望江超市]买菜。")] * 5
    tagger = mingshi.train(new, "crf-org", start_from=mingshi.train(CORPUS, "crf-org"))
    assert [e.text for e in tagger("顾北加入白鹭银行。他在望江超市买菜。").entities] == [
        "白鹭银行",
        "望江超市",
    ]


def test_a_ready_file_gives_its_own_columns(tmp_path, cli):
    rows = "他 r 0 notloc notend O\n加入 v 0 notloc notend O\n"
    rows += "白鹭 zz 1 notloc notend B\n银行 n 0 notloc isend E\n\n"
    (tmp_path / "train.data").write_text(rows * 5, "utf-8")
    assert cli("train", tmp_path / "train.data", "--recipe", "crf-org", "-o", tmp_path / "model").status == 0
    tagger = mingshi.load(tmp_path / "model")
    assert marked(tagger("他加入白鹭银行")) == "他加入[ORG 白鹭银行]"
    assert tagger.model.scorer.columns.known(ENDING) == ["白鹭"]
    assert "zz" in tagger.model.scorer.columns.pos_names
