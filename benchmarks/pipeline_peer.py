"""The peer of `bert`: the same fine-tuned encoder, under a classifier in the transformers pipeline."""

from pathlib import Path
from typing import Any

import torch
import transformers
from sklearn.linear_model import LogisticRegression

from mingshi import Document, Entity, Tagger
from mingshi.neural.blocks.precision import halving
from mingshi.neural.blocks.transformer import Transformer

ENCODER = "google-bert/bert-base-chinese"
BATCH = 16


def load(folder: Path, dtype: torch.dtype) -> Any:
    return transformers.pipeline(
        "token-classification", str(folder), dtype=dtype, aggregation_strategy="simple"
    )


def tag(pipeline: Any, documents: list[Document], batch_size: int = BATCH) -> list[Document]:
    """Sorted by length, so that little is padded."""
    texts = sorted({document.text for document in documents}, key=len)
    found = dict(zip(texts, pipeline(texts, batch_size=batch_size), strict=True))
    return [
        Document(
            d.text,
            [
                Entity(e["start"], e["end"], e["entity_group"], d.text[e["start"] : e["end"]])
                for e in found[d.text]
            ],
        )
        for d in documents
    ]


@torch.no_grad()
def make(bert: Tagger, documents: list[Document], folder: Path) -> None:
    """Only the classifier is fitted, which spares a second fine-tuning."""
    encoder = Transformer.reopen(bert.model.scorer.inputs.stage).model
    tokenizer, states, tags = transformers.AutoTokenizer.from_pretrained(ENCODER, do_lower_case=True), [], []
    documents = sorted(documents, key=lambda document: len(document.text))
    for first in range(0, len(documents), BATCH):
        some = documents[first : first + BATCH]
        texts = [document.text for document in some]
        batch = tokenizer(texts, padding=True, return_offsets_mapping=True, return_tensors="pt")
        offsets = batch.pop("offset_mapping")
        with halving(encoder.device):
            states.append(encoder(**batch).last_hidden_state[offsets[..., 1] > 0].float())
        for document, own in zip(some, offsets.tolist(), strict=True):
            tags += [_tag_at(start, document) for start, end in own if end]
    fitted = LogisticRegression(max_iter=200).fit(torch.cat(states).numpy(), tags)
    names = dict(enumerate(map(str, fitted.classes_)))
    model = transformers.AutoModelForTokenClassification.from_pretrained(ENCODER, id2label=names)
    model.base_model.load_state_dict({k: v for k, v in encoder.state_dict().items() if "pooler" not in k})
    model.classifier.weight.copy_(torch.from_numpy(fitted.coef_))
    model.classifier.bias.copy_(torch.from_numpy(fitted.intercept_))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _tag_at(position: int, document: Document) -> str:
    over = (e for e in document.entities if e.start <= position < e.end)
    return next((f"{'I' if position > e.start else 'B'}-{e.label}" for e in over), "O")
