"""The peer of `bert`: a token classifier fine-tuned in the usual way, behind the transformers pipeline."""

import copy
import random
from typing import Any

import torch
import transformers

import mingshi
from mingshi import Document, Entity
from mingshi.neural.blocks.precision import best_device, halving

ENCODER = "google-bert/bert-base-chinese"
EPOCHS, BATCH, RATE = 5, 16, 5e-5


def make(labels: list[str], encoder: str = ENCODER, **options: Any) -> Any:
    """With a classifier that has yet to learn."""
    tags = ["O", *(f"{role}-{label}" for label in labels for role in "BI")]
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        encoder, id2label=dict(enumerate(tags)), **options
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder, do_lower_case=True)
    return transformers.pipeline(
        "token-classification", model, tokenizer=tokenizer, aggregation_strategy="simple"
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


def train(documents: list[Document], dev: list[Document], seed: int, encoder: str) -> Any:
    """AdamW with warm-up and linear decay, keeping the best epoch on dev."""
    torch.manual_seed(seed)
    pipeline = make(sorted({e.label for document in documents for e in document.entities}), encoder)
    model, shuffler, best = pipeline.model, random.Random(seed), (-1.0, {})
    optimiser, steps = (
        torch.optim.AdamW(model.parameters(), RATE, fused=True),
        EPOCHS * -(-len(documents) // BATCH),
    )
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    for _ in range(EPOCHS):
        model.train()
        order = shuffler.sample(documents, len(documents))
        for first in range(0, len(order), BATCH):
            with halving(best_device()):
                loss = model(**_encoded(pipeline, order[first : first + BATCH])).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        model.eval()
        if (f1 := mingshi.evaluate(dev, tag(pipeline, dev)).f1) > best[0]:
            best = f1, copy.deepcopy(model.state_dict())
    model.load_state_dict(best[1])
    return pipeline


def _encoded(pipeline: Any, documents: list[Document]) -> Any:
    ids = {name: index for index, name in pipeline.model.config.id2label.items()}
    texts = [document.text for document in documents]
    batch = pipeline.tokenizer(
        texts, padding=True, truncation=True, return_offsets_mapping=True, return_tensors="pt"
    )
    labels = []
    for document, offsets in zip(documents, batch.pop("offset_mapping").tolist(), strict=True):
        tags = {
            t: f"{'I' if t > e.start else 'B'}-{e.label}"
            for e in document.entities
            for t in range(e.start, e.end)
        }
        labels.append([ids[tags.get(start, "O")] if end else -100 for start, end in offsets])
    batch["labels"] = torch.tensor(labels)
    return batch.to(pipeline.device)
