import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import CORPUS, doc, marked

import mingshi
from mingshi import MingshiError, MingshiWarning, Tagger
from mingshi.tagging.rules import _between_words
from mingshi.tagging.word_list import read_word_list
from mingshi.text.lexicon import bundled_lexicon
from mingshi.text.packed import pack


@pytest.fixture(scope="module", params=["hmm", "crf-basic", "crf", "crf-org"])
def model(request):
    return mingshi.train(CORPUS, request.param).model


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")

    def write(content, name="rules.csv", encoding="utf-8"):
        (folder / name).write_bytes(content.encode(encoding))
        return folder / name

    return write


def check(tagger, *markups):
    assert [marked(tagger(doc(markup).text)) for markup in markups] == list(markups)


def test_a_listed_word_is_a_nudge(rules):
    tagger = mingshi.load(rules=rules("和美,ORG\n阿司匹林,DRUG\n小米,ORG\n北京,LOC\n青禾科技,org\n"))
    check(
        tagger,
        "[LOC 中国]和[LOC 美国]",
        "[ORG 和美]发布了新产品",
        "他吃了[DRUG 阿司匹林]和一碗小米",
        "他在[ORG 北京大学]任教",
        "他加入了[ORG 青禾科技有限公司]",
    )
    assert tagger.labels == ["LOC", "ORG", "PER", "DRUG"]


def test_a_nudge_across_words_stays_quiet_under_any_model_and_label(model, rules):
    for label in ("ORG", "COMPANY"):
        check(Tagger(model, rules=rules(f"和美,{label}")), "中国和美国都很大。")


def test_a_forced_word_fires_anywhere(model, rules):
    tagger = Tagger(model, rules=rules("和美,ORG,forced\n晴。他,NEW,forced\n了,ORG,forced"))
    for text, wanted in (("中国和美国都很大。", "和美"), ("天气晴。他看", "晴。他"), ("他看了两遍。", "了")):
        assert {e.text: e.score for e in tagger(text, scores=True).entities}[wanted] == 1


def test_the_rest_of_the_sentence_adapts(rules):
    tagger = mingshi.train([*CORPUS, doc("[PER 顾北]加入[ORG 制药有限公司]。")], "crf-basic")
    ruled = Tagger(tagger.model, rules=rules("远山,LOC,forced"))
    check(tagger, "[PER 顾北]加入[ORG 远山制药有限公司]。")
    check(ruled, "[PER 顾北]加入[LOC 远山][ORG 制药有限公司]。")


def test_a_blocked_string_is_never_an_entity_but_may_be_part_of_one(model, rules):
    tagger = Tagger(model, rules=rules('block = ["白鹭银行", "有限公司"]', "rules.toml"))
    found = [
        e.text for e in tagger("顾北加入白鹭银行。顾北加入远山制药有限公司。").entities if e.label == "ORG"
    ]
    assert found == ["远山制药有限公司"]


def test_patterns_and_pickles(model, rules):
    path = rules("[[rule]]\nlabel = 'ID'\npattern = '编号(?P<entity>\\s*\\d+)'\nforced = true", "rules.toml")
    tagger = pickle.loads(pickle.dumps(Tagger(model, rules=path)))
    found = tagger.pipe(["编号", "12", "天" * 500 + "编号 " + "7" * 3000])
    assert [[(e.start, e.end) for e in d.entities if e.label == "ID"] for d in found] == [
        [],
        [],
        [(503, 3503)],
    ]


@given(texts=st.lists(st.text("柳知远加入青禾科技。 了", max_size=40), max_size=8))
def test_rules_leave_entities_flat_ordered_and_independent_of_the_batch(model, rules, texts):
    tagger = Tagger(
        model, rules=rules("知远加,X,forced\n青禾,ORG\n科技。柳,PER\n加入,PER\n柳知远,block\n了,ORG,forced")
    )
    found = list(tagger.pipe(texts, scores=True))
    assert found == [tagger(text, scores=True) for text in texts]
    for document in found:
        bounds = [bound for e in document.entities for bound in (e.start, e.end)]
        assert bounds == sorted(bounds)
        assert [e.text for e in document.entities].count("知远加") == document.text.count("知远加")
        assert all(e.text == e.text.strip() not in ("", "柳知远") for e in document.entities)


def test_the_bundled_numbers():
    silent = mingshi.train([doc("天气晴，他看了两遍。" * 9 + "[X 翾]")] * 9, "crf-basic")
    check(
        Tagger(silent.model, rules="numbers"),
        "[DATE 2024年3月5日][TIME 下午3点半]开会",
        "[DATE 二〇二三年十月一日]是[DATE 星期日]",
        "截至[DATE 2023-10-01] [TIME 08:30]",
        "花了[MONEY 1,200.5万元]和[MONEY 三千美元]",
        "增长[PERCENT １２.５％]，也就是[PERCENT 百分之三十]",
        "买了[QUANTITY 3吨]钢和[QUANTITY 两百台]电脑",
        "投资[MONEY 3亿5000万元]和[MONEY 2万5千元]，共 [MONEY 10 000元]或[MONEY 百万美元]",
        "增长[PERCENT 20%],[PERCENT -3.5%]和[PERCENT 5%]-[PERCENT 8%]，有[QUANTITY 3人],[QUANTITY 5人]",
        "[DATE 90年代]的第3名是3年级的5本科生，等了[QUANTITY 半小时]，有[QUANTITY 1000年]历史",
        "统一个别意见，十分高兴，万一有一点半信半疑",
    )


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("青禾科技,ORG\nBlue Fern,ORG\n柳知远,PER\n", "utf-8"),
        ("青禾科技\tORG\r\n\r\nBlue Fern\tORG\r\n\t\r\n柳知远\tPER", "utf-16"),
        ("名称;类型\n青禾科技;ORG\nBlue Fern;ORG\n柳知远;PER\n;\n", "gbk"),
        ('序号,Label,Word,备注\n1,ORG,"青禾科技","甲,乙"\n2,ORG,Blue Fern,\n3,PER,柳知远,\n', "utf-8-sig"),
        ("序号,公司,实体类别\n1,青禾科技,ORG\n2,Blue Fern,ORG\n3,柳知远,PER\n", "utf-8"),
        ("青禾科技，ORG\nBlue Fern，ORG\n柳知远 ， PER\n", "utf-8"),
        ("青禾科技 3 ORG\nBlue Fern ORG\n柳知远  PER\n", "utf-8"),
    ],
)
def test_a_list_as_people_save_it(rules, content, encoding):
    assert read_word_list(rules(content, encoding=encoding)).labels == {
        "青禾科技": "ORG",
        "Blue Fern": "ORG",
        "柳知远": "PER",
    }


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("青禾,ORG\n白鹭\n顾北,PER", "a.csv", "line 2.*label"),
        ("青禾,ORG,maybe", "a.csv", "line 1.*forced"),
        ('"青禾\tORG\n白鹭"\tORG', "a.tsv", "line 1.*quotation"),
        ("青禾\n白鹭", "a.txt", "has no label"),
        ("ORG,青禾\nPER,顾北", "a.csv", "Add a header"),
        ("1,青禾\n2,顾北", "a.csv", "Add a header"),
        ("[[rule]]\nlabel = 'O'\npattern = 'a'", "a.toml", "rule 1.*not patterns"),
        ("\n", "a.txt", "holds no words"),
        ("[[rule]]\nlabel = 'X'\npattern = '('", "a.toml", "rule 1.*not a regular expression"),
        ("[[rule]]\nlabel = 'X'\nword = ['青禾']", "a.toml", "unknown field `word`"),
    ],
)
def test_a_bad_file_is_located(rules, content, name, cause):
    with pytest.raises(MingshiError, match=cause):
        mingshi.load(rules=rules(content, name))


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("青禾,ORG\n标签,PRODUCT\nTag,BRAND", {"青禾": "ORG", "标签": "PRODUCT", "Tag": "BRAND"}),
        ("词语,词频\n青禾,100\n白鹭,5", {"青禾": "", "白鹭": ""}),
        ("word,ner\n青禾,ORG", {"青禾": "ORG"}),
        ("word,forced\n青禾,\n白鹭,\n远山,", {"青禾": "", "白鹭": "", "远山": ""}),
        ("名字,ORG\n青禾,LOC", {"名字": "ORG", "青禾": "LOC"}),
        ("IBM,公司\nHP,品牌", {"IBM": "公司", "HP": "品牌"}),
        ("名称\n青禾\n名字", {"青禾": "", "名字": ""}),
        ("Blue Fern\nBank of china\nAcme Corp", {"Blue Fern": "", "Bank of china": "", "Acme Corp": ""}),
        ("青禾科技 100\n白鹭 5 nz\n远山 nz\n顾北", {"青禾科技": "", "白鹭": "nz", "远山": "nz", "顾北": ""}),
    ],
)
def test_ordinary_rows_are_not_taken_for_headers_or_labels(rules, content, labels):
    assert read_word_list(rules(content)).labels == labels


def test_titles_above_a_list_are_counted(rules):
    with pytest.warns(MingshiWarning, match="skipped: 3.*line 1"):
        found = read_word_list(rules("公司名单\n内部资料\n\n第一版\n名称;类型\n青禾;ORG\n"))
    assert found.labels == {"青禾": "ORG"}


def test_a_forced_word_far_down_a_list(rules):
    assert read_word_list(rules("青禾,ORG\n" * 500 + "和美,ORG,forced")).forced == {"和美"}


def test_a_word_keeps_its_first_label_in_a_file_and_a_later_file_overrides_it(model, rules):
    with pytest.warns(MingshiWarning, match='2, from "青禾"'):
        tagger = Tagger(model, rules=rules("青禾,A\nIBM,B,forced\n青禾,C\nＩＢＭ,D"))
    assert tagger.labels[-2:] == ["A", "B"]
    check(Tagger(model, rules=[rules("和美,X,forced"), rules("和美,X", "later.csv")]), "中国和美国都很大。")


def test_segmenting_only_some_clauses_cuts_where_segmenting_everything_does():
    lexicon, random = bundled_lexicon(), np.random.default_rng(0)
    parts = ["中国和美国", "统一个别意见", "十分", "ab12", "3", *",。、;:!? .-"]
    texts = pack(["".join(random.choice(parts, size)) for size in random.integers(0, 12, 300)])
    cuts = [*lexicon.segment(texts, lexicon.matches(texts)).starts, len(texts.codes)]
    for asked in (np.arange(len(texts.codes) + 1), random.integers(0, len(texts.codes), 80), texts.offsets):
        assert _between_words(texts, asked).tolist() == np.isin(asked, cuts).tolist()
