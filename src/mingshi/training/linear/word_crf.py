"""The `crf-org` recipe: a CRF over words that finds one label, by default organisations."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from mingshi.chain import Spans
from mingshi.compute.jit import Ids, Longs
from mingshi.corpus.source import read_text
from mingshi.corpus.table import TokenTable, parse_table
from mingshi.corpus.tags import BARE_LABEL
from mingshi.document import Document
from mingshi.errors import DataError, SettingError, quote, suggest, warn
from mingshi.linear.columns import Columns
from mingshi.linear.words import ENDING, FLAGS, STOP, WordColumns
from mingshi.tagging.word_list import read_word_list
from mingshi.text.lexicon import Lexicon, bundled_lexicon
from mingshi.text.packed import Packed, pack, to_string
from mingshi.training.job import Job
from mingshi.training.linear.crf import Count, CrfSettings, Table

Words = tuple[str, ...] | str  # The words themselves, or the name of a file that lists them.


class WordCrfSettings(CrfSettings, frozen=True, kw_only=True):
    column_kind: ClassVar[type[Columns]] = WordColumns

    label: str = "ORG"
    ending_words: Words = ()
    ending_count: Count = 2
    ending_share: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.2
    stop_words: Words = ()
    block: Words = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for words in (self.ending_words, self.stop_words, self.block):
            if isinstance(words, str) and not Path(words).exists():
                raise SettingError(
                    f'there is no file {quote(words)}. Name one, or list words as ["公司", "集团"].'
                )

    def blocked(self) -> list[str]:
        return _words(self.block)

    def summary(self) -> dict[str, Any]:
        lists = {name: len(_words(getattr(self, name))) for name in ("ending_words", "stop_words", "block")}
        return super().summary() | lists

    def prepare(self, documents: list[Document]) -> list[Document]:
        labels = {e.label for document in documents for e in document.entities}
        source = BARE_LABEL if labels == {BARE_LABEL} else self.label
        if labels and source not in labels:
            raise DataError(
                f"no entity has the label {quote(self.label)}. Name one with the setting label. "
                f"{suggest(self.label, labels)}"
            )
        replace = msgspec.structs.replace
        return [
            replace(
                document,
                entities=[replace(e, label=self.label) for e in document.entities if e.label == source],
            )
            for document in documents
        ]

    def table(self, job: Job, wanted: set[int], earlier: Columns | None, listed: Lexicon | None) -> Table:
        batch, spans = job.examples.batch, job.examples.spans
        base = (
            earlier
            if isinstance(earlier, WordColumns)
            else WordColumns(bundled_lexicon(), Lexicon.from_kinds({}), [], None)
        )
        ready = _ready_table(job)
        if ready is None:
            pos_names = base.pos_names
            ranges, pos = _segment_around(base, batch, spans)
        else:
            pos_names = list(dict.fromkeys(base.pos_names + ready.columns[1].values))
            offsets = pack(ready.columns[0].tolist()).offsets
            ranges = np.array([offsets[:-1], offsets[1:]])
            pos = np.array([pos_names.index(name) for name in ready.columns[1].values], np.uint32)[
                ready.columns[1].ids
            ]
        text = to_string(batch.codes)
        words = [text[start:end] for start, end in ranges.T.tolist()]
        if ready is None:
            endings = self._mined(words, ranges[1].searchsorted(spans.ends))
        else:
            endings = [
                word for word, flag in zip(words, ready.columns[2].tolist(), strict=True) if flag == "1"
            ]
        given_endings, stop_words = (
            job.cutter.fold(pack(_words(some))).strings() for some in (self.ending_words, self.stop_words)
        )
        vocabulary = WordColumns.make_vocabulary(
            base.known() + words, base.known(ENDING) + endings + given_endings, base.known(STOP) + stop_words
        )
        columns = WordColumns(base.lexicon, vocabulary, pos_names, listed)
        rows = columns.rows_of(batch, ranges, pos)
        assert rows.ranges is not None
        starts, ends = rows.ranges[0].searchsorted(spans.starts), rows.ranges[0].searchsorted(spans.ends)
        kept, unknown = starts < ends, job.examples.unknown
        if not kept.any():
            raise DataError("every entity is made of stop words, so there is nothing to learn.")
        if not kept.all():
            lost = np.flatnonzero(~kept)
            warn(
                f"entities made of stop words, left out: {len(lost):,}, "
                f"the first {quote(text[spans.starts[lost[0]] : spans.ends[lost[0]]])}."
            )
        gold = Spans(starts[kept], ends[kept], spans.labels[kept])
        return Table(columns, rows, gold, None if unknown is None else unknown[rows.ranges[0]])

    def _mined(self, words: Sequence[str], last: Longs) -> list[str]:
        """The words that end an entity often enough, and in a large enough share of their uses."""
        uses, ends = Counter(words), Counter(words[index] for index in last.tolist())
        return [
            word
            for word, count in ends.items()
            if count >= max(self.ending_count, self.ending_share * uses[word])
        ]


def _words(source: Words) -> list[str]:
    return list(read_word_list(Path(source)).labels) if isinstance(source, str) else list(source)


def _segment_around(columns: WordColumns, batch: Packed, spans: Spans) -> tuple[Longs, Ids]:
    """Segment with cuts at the entities' edges, and count those that the segmenter would not have made."""
    own = columns.segment(batch)[0]
    crossed = np.flatnonzero(~(np.isin(spans.starts, own[0]) & np.isin(spans.ends, own[1])))
    if len(crossed):
        first = to_string(batch.codes[spans.starts[crossed[0]] : spans.ends[crossed[0]]])
        warn(
            f"entities that start or end inside a word, which a word-level model will miss: {len(crossed):,} "
            f"of {len(spans.starts):,}, the first {quote(first)}."
        )
    return columns.segment(batch, np.concatenate([spans.starts, spans.ends]))


def _ready_table(job: Job) -> TokenTable[str] | None:
    """The training file's own words and columns, if it is a six-column file of this very text."""
    if job.source is None or not job.source.is_file():
        return None
    try:
        table = parse_table(read_text(job.source), str(job.source))
    except DataError:
        return None
    if len(table.columns) != 6 or any(
        set(table.columns[c].values) - set(flags) for c, flags in FLAGS.items()
    ):
        return None
    same = np.array_equal(job.cutter.fold(pack(table.columns[0].tolist())).codes, job.examples.batch.codes)
    return table if same else None
