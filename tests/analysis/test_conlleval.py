import json

import pytest

LINES = "柳 B-PER B-PER\n知 I-PER I-PER\n在 O O\n青 B-公司 I-公司\n-X- O O\n禾 I-公司 O\n\n\n云 O B-PER"
REPORT = """\
processed 6 tokens with 3 phrases; found: 3 phrases; correct: 2.
accuracy:  50.00%; precision:  66.67%; recall:  66.67%; FB1:  66.67
              PER: precision:  50.00%; recall: 100.00%; FB1:  66.67  2
           公司: precision: 100.00%; recall:  50.00%; FB1:  66.67  1
"""


def test_the_report_equals_the_perl_scripts(cli, corpora):
    folder = corpora.parent / "exports" / "conlleval"
    if not folder.is_dir():
        pytest.skip("conlleval's sample is not beside the corpora")
    assert cli("evaluate", "--conlleval", folder / "output.txt").out == (folder / "result.txt").read_text(
        "ascii"
    )


@pytest.mark.parametrize(("encoding", "separator", "end"), [("utf-8", " ", "\n"), ("utf-16", "\t", "\r\n")])
def test_a_small_file_counted_by_hand(cli, tmp_path, encoding, separator, end):
    (tmp_path / "in").write_text(LINES.replace(" ", separator), encoding, newline=end)
    assert cli("evaluate", "--conlleval", tmp_path / "in").out == REPORT
    assert json.loads(cli("evaluate", "--conlleval", tmp_path / "in", "--json").out)["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no two columns"),
        ("柳 B-PER\n", 'line 1: "柳" is not a tag'),
        ("柳 B-PER B-PER\n\n知 O X-PER\n", 'line 3: "X-PER" is not a tag'),
        ("柳 B-PER B-PER\n知 I-PER\n", "line 2: has 2 columns"),
    ],
)
def test_a_bad_line_is_named(cli, tmp_path, text, message):
    (tmp_path / "in").write_text(text, "utf-8")
    outcome = cli("evaluate", "--conlleval", tmp_path / "in")
    assert outcome.status == 1 and message in outcome.err
