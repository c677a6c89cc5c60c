"""A dev set for training data that came without one."""

import numpy as np

from mingshi.document import Document

_DEV_SHARE, _MIN_DEV, _MAX_DEV = 10, 10, 2000  # One text in ten, if that makes ten.


def hold_out(documents: list[Document], seed: int) -> tuple[list[Document], list[Document] | None]:
    """Copies of a text stay on one side, and so that every label is learnt, so does its first example."""
    first_examples = {e.label: document.text for document in reversed(documents) for e in document.entities}
    needed = {*first_examples.values(), *(document.text for document in documents if document.unknown)}
    texts = [text for text in dict.fromkeys(document.text for document in documents) if text not in needed]
    count = min(len(texts) // _DEV_SHARE, _MAX_DEV)
    held = {texts[index] for index in np.random.default_rng(seed).permutation(len(texts))[:count]}
    dev = [document for document in documents if document.text in held]
    if count < _MIN_DEV or not any(document.entities for document in dev):
        return documents, None
    return [document for document in documents if document.text not in held], dev
