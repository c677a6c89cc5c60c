import json


def test_a_file_name_given_as_text_is_pointed_out(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "news.txt").write_text("鲁迅")
    outcome = cli("tag", "长" * 5000, "news.txt")
    assert json.loads(outcome.out.splitlines()[1])["text"] == "news.txt"
    assert '"news.txt" is tagged as text' in outcome.err
    assert "put -i" not in cli("tag", "other.txt").err
