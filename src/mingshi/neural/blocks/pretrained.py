"""Opening a Hugging Face encoder, by name or from a folder."""

import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers

from mingshi.errors import SettingError
from mingshi.neural.blocks.transformer import Transformer
from mingshi.neural.tokens import MAX_WINDOW, Tokens
from mingshi.text.packed import Packed, offsets_of

_SPACES = ("[unused1]", "▁", "Ġ")  # The first that a vocabulary has stands for a space.
_LAST_CODE = 0x323AF  # Of the Chinese characters.
_UNUSED = re.compile(r"pooler\.")


def open_pretrained(name: str, window: int) -> Transformer:
    """No code that comes with the encoder is run."""
    try:
        with _quietly():
            model, loading = transformers.AutoModel.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
            tokenizer = _tokenizer(name, model.config)
    except Exception as error:  # The hub, the network and the loaders share no narrower class.
        cause = str(error).strip().partition("\n")[0]
        raise SettingError(
            f"the encoder {name} cannot be opened: {cause} Set `encoder` to a name on the Hugging Face hub, "
            "or to a folder. HF_ENDPOINT can name a mirror of the hub."
        ) from error
    if missing := sorted(key for key in loading["missing_keys"] if not _UNUSED.match(key)):
        raise SettingError(f"the encoder {name} lacks {len(missing)} of its weights, such as {missing[0]}.")
    rims = [tokenizer.cls_token_id, tokenizer.sep_token_id]
    if None in rims or model.config.is_encoder_decoder:
        raise SettingError(f"{name} is not an encoder like BERT, with tokens that open and close a text.")
    spellings = _spell(tokenizer)
    if spellings.codes.max() >= model.config.vocab_size:
        raise SettingError(f"the tokenizer of {name} has more tokens than the encoder. It is another's.")
    # RoBERTa counts its positions from 2.
    longest = getattr(model.config, "max_position_embeddings", MAX_WINDOW) - 2
    return Transformer(model, Tokens(spellings, np.array(rims, np.uint32), min(window, longest)))


@contextmanager
def _quietly() -> Iterator[None]:
    """Else it lists the weights that only pretraining used, and draws bars into logs."""
    logging = transformers.logging
    level, hide_bars = logging.get_verbosity(), logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    logging.set_verbosity_error()
    if hide_bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if hide_bars:
            logging.enable_progress_bar()


def _tokenizer(name: str, config: Any) -> Any:
    """Chinese ALBERTs and RoBERTas have BERT's vocabulary file, whatever their configs say."""
    has_bert_vocabulary = transformers.utils.cached_file(
        name, "vocab.txt", _raise_exceptions_for_missing_entries=False
    )
    if has_bert_vocabulary and config.model_type in ("albert", "roberta"):
        return transformers.BertTokenizer.from_pretrained(name)
    return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def _spell(tokenizer: Any) -> Packed:
    """Each character's own token, or its small letter's, or what the tokenizer makes of it alone."""
    vocabulary: dict[str, int] = tokenizer.get_vocab()
    unknown = tokenizer.unk_token_id
    space = next((vocabulary[token] for token in _SPACES if token in vocabulary), unknown)
    characters = [chr(code) if not 0xD800 <= code < 0xE000 else "\ufffd" for code in range(_LAST_CODE + 1)]
    spelt, rest = {}, characters  # A vocabulary of bytes spells them all, and its letters only name bytes.
    if unknown in tokenizer("\U0002a6a5", add_special_tokens=False)["input_ids"]:
        spelt = {c: [vocabulary[form]] for c in characters for form in (c.lower(), c) if form in vocabulary}
        rest = [c for c in characters if c not in spelt and not unicodedata.is_normalized("NFKD", c)]
    for character, ids in zip(rest, tokenizer(rest, add_special_tokens=False)["input_ids"], strict=True):
        spelt[character] = ids[1:] if ids[1:] and ids[0] == space else ids
    spelt[" "] = [space]
    spellings = [*(spelt.get(character) or [unknown] for character in characters), [unknown]]
    codes = np.array([token for spelling in spellings for token in spelling], np.uint32)
    return Packed(codes, offsets_of(list(map(len, spellings))))
