# ruff: noqa: F811
import pytest
from browser import page  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st

from mingshi import Document, Entity
from mingshi.analysis.evaluation import analyse
from mingshi.analysis.report import evaluation_page
from mingshi.analysis.report.plots import Axis

MARKUP = '</script><!--<img src=x onerror="document.title=1">&amp;{{7*7}}'


def show(page, tmp_path, html):
    (tmp_path / "report.html").write_text(html, "utf-8")
    page.goto((tmp_path / "report.html").as_uri())


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_the_commands_page_is_whole_and_asks_for_nothing(page, cli, in_lab, tmp_path):
    report, requests = tmp_path / "报告.html", []
    printed = cli("evaluate", "test.jsonl", "-m", "model.mingshi", "--report", report).out
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert requests == [report.as_uri()]
    total = next(line for line in printed.splitlines() if line.startswith("All"))
    assert " ".join(texts(page, "tr:has(th:text-is('All')) > *")).split() == total.split()
    assert texts(page, "figure h2") == ["Training loss", "Calibration"]
    assert page.locator("polyline").first.bounding_box()["width"] > 200
    assert page.locator("#mistakes li").count() > 0


def test_ten_thousand_errors_are_paged_and_filtered(page, tmp_path):
    gold, predictions = [], []
    for n in range(5000):
        text, label = f"𠮷前一句。柳知远加入青禾科技{n}号。后一句。", "PER" if n % 5 else "NAME"
        gold.append(Document(text, [Entity(5, 8, label), Entity(10, 14, "ORG")]))
        predictions.append(Document(text, [Entity(10, 12, "ORG")]))
    show(page, tmp_path, evaluation_page(analyse(gold, predictions)))
    assert (texts(page, "#count"), page.locator("li").count()) == (["1 to 100 of 10,000"], 100)
    page.click("#next")
    assert texts(page, "li p")[0] == "missed · document 51"
    page.select_option("#label", "NAME")
    assert texts(page, "#count") == ["1 to 100 of 1,000"]
    page.select_option("#kind", "wrong boundary")
    assert texts(page, "#count") == ["None"]
    page.select_option("#label", "")
    page.fill("#search", "4999号")
    assert texts(page, "li dd") == ["柳知远加入青禾科技ORG4999号。", "柳知远加入青禾ORG科技4999号。"]
    assert texts(page, "li mark") == ["青禾科技ORG", "青禾ORG"]


def test_markup_stays_text(page, tmp_path):
    gold = [Document(MARKUP + "\ud83d\u202e", [Entity(0, 9, MARKUP), Entity(9, 12, "A")], id=MARKUP)]
    predictions = [Document(gold[0].text, [Entity(9, 12, "A", score=0.5)])]
    show(
        page,
        tmp_path,
        evaluation_page(analyse(gold, predictions, tag_scheme="bio"), MARKUP, {MARKUP: [1, 2]}),
    )
    page.select_option("#label", MARKUP)
    assert page.title() == f"Evaluation: {MARKUP}"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert texts(page, "li dd")[1] == MARKUP + "\\ud83d\\u202e"
    assert texts(page, "li small") == texts(page, "tbody th")[:1] == texts(page, "figure h2")[:1] == [MARKUP]


def test_a_long_text_is_not_repeated_for_each_error():
    gold = Document("字" * 100_000, [Entity(at, at + 2, "A") for at in range(0, 100_000, 200)])
    assert len(evaluation_page(analyse([gold], [Document(gold.text)]))) < 400_000


def test_jupyter_highlights_entities_and_keeps_markup_as_text(page):
    document = Document(f"𠮷在青禾科技{MARKUP}", [Entity(2, 6, MARKUP), Entity(2, 4, "LOC")])
    page.set_content(document._repr_html_())
    assert texts(page, "mark") == ["青禾LOC", f"科技{MARKUP}"]
    assert texts(page, "div") == [f"𠮷在青禾LOC科技{MARKUP}{MARKUP}"]
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("logarithmic", [False, True])
@given(values=st.lists(st.floats(1e-6, 1e9) | st.sampled_from([0.0, 1.0, 1000.0]), min_size=1))
def test_an_axis_holds_its_values_in_a_few_ticks(logarithmic, values):
    axis = Axis.over(values, logarithmic=logarithmic)
    assert 2 <= len(axis.ticks) <= 18
    assert all(-1e-6 <= axis.place(value) <= 1 + 1e-6 for value in values)


def test_a_list_of_errors_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr("mingshi.analysis.report.MAX_MISTAKES", 2)
    gold = [Document(name, [Entity(0, 1, "PER")]) for name in "甲乙丙"]
    page = evaluation_page(analyse(gold, [Document(d.text) for d in gold]))
    assert "The first 2 of 3 errors" in page and "乙" in page and "丙" not in page
