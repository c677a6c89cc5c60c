"""Compile jieba's dictionary into the bundled lexicon. Needs `pip install jieba==0.42.1`."""

from importlib.metadata import distribution
from pathlib import Path

from mingshi import archive
from mingshi.text.lexicon import BUNDLED, Lexicon


def main() -> None:
    source = Path(str(distribution("jieba").locate_file("jieba/dict.txt")))
    entries = {
        word: (int(count), pos) for word, count, pos in map(str.split, source.read_text("utf-8").splitlines())
    }
    words = sorted(entries)
    lexicon = Lexicon.from_kinds(
        {word: entries[word][1] for word in words}, [entries[word][0] for word in words]
    )
    BUNDLED.write_bytes(archive.dumps({"source": "jieba 0.42.1, dict.txt (MIT)"}, lexicon.dump()))
    print(f"{len(words):,} words, {BUNDLED.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
