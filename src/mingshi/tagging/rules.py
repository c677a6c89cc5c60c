"""The user's rules: listed words, regular expressions and blocked strings, and where they match."""

import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from mingshi.compute.jit import Bools, Longs
from mingshi.corpus.source import read_text
from mingshi.errors import DataError, quote
from mingshi.tagging.decoding import CUTS_A_WORD, DISTINCTIVE, EVERYDAY, FORCED
from mingshi.tagging.word_list import WordList, read_word_list
from mingshi.text.cutting import Cutter
from mingshi.text.folding import SPACE
from mingshi.text.lexicon import bundled_lexicon
from mingshi.text.packed import Packed, offsets_of, ranges, to_codes
from mingshi.text.spans import trimmed

_BUNDLED = Path(__file__).parents[1] / "data"
_BLOCK_LABELS = {"o", "block", "blocked", "屏蔽"}
_NAME_POS = ("nr", "ns", "nt", "nz")  # jieba's parts of speech for names start so.
_COMMON = 100  # A word counted this often in the lexicon is an everyday one.
_ENDS_A_CLAUSE = np.bincount(to_codes(",。、;:!? "), minlength=0x3004) > 0  # No word of the lexicon has one.


class _Rule(msgspec.Struct, forbid_unknown_fields=True):
    label: str
    words: list[str] = []
    pattern: str = ""
    forced: bool = False
    whole_words: bool = False  # For a pattern. Listed words always are.


class _RuleFile(msgspec.Struct, forbid_unknown_fields=True):
    rule: list[_Rule] = []
    block: list[str] = []
    define: dict[str, str] = {}  # Parts that patterns reuse as {name}.


class Rules:
    def __init__(
        self, sources: Iterable[str | os.PathLike[str]], cutter: Cutter, model_labels: Sequence[str]
    ) -> None:
        """A source is a TOML file, a word list, or the name of a bundled set. Later ones override earlier."""
        self._patterns: list[tuple[re.Pattern[str], _Rule]] = []
        listed = WordList()
        for source in sources:
            listed.override_with(self._read(source))
        self.blocked = [word for word, label in listed.labels.items() if label.lower() in _BLOCK_LABELS]
        for word in self.blocked:
            del listed.labels[word]
        self._words = listed.lexicon(cutter)
        # A label that differs from one of the model's only in letter case is that label.
        spelling = {label.lower(): label for label in reversed(model_labels)} | {
            label: label for label in model_labels
        }
        names = [*self._words.kind_names, *(rule.label for _, rule in self._patterns)]
        names = [name if name in model_labels else spelling.setdefault(name.lower(), name) for name in names]
        self.labels = list(dict.fromkeys([*model_labels, *names]))
        self._label_ids = np.array([self.labels.index(name) for name in names], np.int64)
        self._model_labels = len(model_labels)

    def _read(self, source: str | os.PathLike[str]) -> WordList:
        """The source's words. Its patterns join `_patterns`."""
        path = Path(source)
        if not path.is_file() and re.fullmatch("[a-z]+", str(path)) and (_BUNDLED / f"{path}.toml").exists():
            path = _BUNDLED / f"{path}.toml"
        if path.suffix.lower() != ".toml":
            listed = read_word_list(path)
            if bare := next((word for word, label in listed.labels.items() if not label), None):
                raise DataError(
                    f'{path}: {quote(bare)} has no label. Give it one in a second column, or "block".'
                )
            return listed
        try:
            content, listed = msgspec.convert(tomllib.loads(read_text(path)), _RuleFile), WordList()
        except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
            raise DataError(f"{path}: is not a file of rules: {error}.") from error
        for number, rule in enumerate([_Rule("block", content.block), *content.rule]):
            if not rule.label.strip() or (rule.pattern and rule.label.lower() in _BLOCK_LABELS):
                raise DataError(
                    f"{path}, rule {number}: needs a label. Only words can be blocked, not patterns."
                )
            for word in rule.words:
                listed.add(word, rule.label, rule.forced)
            if rule.pattern:
                self._patterns.append(
                    (_compile(rule.pattern, content.define, f"{path}, rule {number}"), rule)
                )
        return listed

    def matches(self, documents: Packed, folded: Packed) -> Longs:
        """Every match, as [(start, end, label, need), count]. They may overlap."""
        starts, lengths, words = self._words.matches(folded)
        need = np.where(self._words.counts[words - 1] > 1, FORCED, CUTS_A_WORD)
        found = np.array(
            [starts, starts + lengths, self._label_ids[self._words.kinds[words - 1]], need], np.int64
        )
        if self._patterns:
            matched = trimmed(self._match_patterns(documents), folded.codes == SPACE)
            found = np.concatenate([found, matched], axis=1)
        doubtful = np.flatnonzero(found[3] == CUTS_A_WORD)
        if len(doubtful):
            found[3, doubtful] = self._needs(folded, *found[:3, doubtful].copy())
        return found

    def _match_patterns(self, documents: Packed) -> Longs:
        texts, found = list(zip(documents.strings(), documents.offsets.tolist(), strict=False)), []
        for (pattern, rule), label in zip(
            self._patterns, self._label_ids[len(self._words.kind_names) :].tolist(), strict=True
        ):
            need = FORCED if rule.forced else CUTS_A_WORD if rule.whole_words else DISTINCTIVE
            group = pattern.groupindex.get("entity", 0)
            found += [
                (offset + match.start(group), offset + match.end(group), label, need)
                for text, offset in texts
                for match in pattern.finditer(text)
                if match[group]
            ]
        return np.array(found, np.int64).reshape(-1, 4).T

    def _needs(self, folded: Packed, starts: Longs, ends: Longs, labels: Longs) -> Longs:
        lexicon = bundled_lexicon()
        whole = _between_words(folded, np.concatenate([starts, ends])).reshape(2, -1).all(axis=0)
        entries = lexicon.look_up(folded.codes, starts, ends).astype(np.int64) - 1
        is_name = np.array([pos.startswith(_NAME_POS) for pos in lexicon.kind_names])[lexicon.kinds[entries]]
        # A model that does not know the label cannot vouch for an everyday word, so it is not asked to.
        everyday = (
            (entries >= 0) & (lexicon.counts[entries] >= _COMMON) & ~is_name & (labels < self._model_labels)
        )
        return np.where(whole, np.where(everyday, EVERYDAY, DISTINCTIVE), CUTS_A_WORD)


def _between_words(folded: Packed, positions: Longs) -> Bools:
    """Whether the segmenter cuts at each position. Only the clauses around them are segmented."""
    is_edge = np.zeros(len(folded.codes) + 1, np.bool_)
    is_edge[1:] = _ENDS_A_CLAUSE.take(folded.codes, mode="clip")
    is_edge[folded.offsets] = True
    clauses = np.flatnonzero(is_edge)
    stops = np.unique(clauses.searchsorted(positions[~is_edge[positions]]))
    starts, ends = clauses[stops - 1], clauses[stops]
    origins, lexicon = ranges(starts, ends), bundled_lexicon()
    some = Packed(folded.codes[origins], offsets_of(ends - starts))
    is_edge[origins[lexicon.segment(some, lexicon.matches(some)).starts]] = True
    return is_edge[positions]


def _compile(pattern: str, parts: dict[str, str], place: str) -> re.Pattern[str]:
    for name, part in reversed(parts.items()):
        pattern = pattern.replace(f"{{{name}}}", f"(?:{part})")
    try:
        return re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise DataError(f"{place}: {quote(pattern)} is not a regular expression: {error}.") from error
