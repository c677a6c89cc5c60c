"""A tiny model, and texts that are hard on whatever carries them, for the tests of bulk runs and HTTP."""

import random
from functools import cache

import mingshi
from mingshi import Document, Entity

NAMES = {
    "PER": ["柳知远", "𠮷彧", "Zoë", "=陈默"],
    "ORG": ["青禾科技", 'A"B\\C公司', "蓝\x01蕨,集团"],
    '职务 "甲"': ["总监", "董事长"],
}
FILLERS = ["加入了", "😀任职于", "和", "，\t随后", "\u2028见到", "é在"]


def documents(count, seed=0):
    generator, made = random.Random(seed), []
    for _ in range(count):
        text, entities = "", []
        for label in generator.choices(list(NAMES), k=generator.randrange(4)):
            text += generator.choice(FILLERS)
            name = generator.choice(NAMES[label])
            entities.append(Entity(len(text), len(text) + len(name), label))
            text += name
        made.append(Document(text + generator.choice(FILLERS) + "。", entities))
    return made


def texts(count):
    return [document.text for document in documents(count, seed=1)]


@cache
def trained():
    return mingshi.train(documents(300), "crf-basic")


def expected(texts, scores=False):
    """Each text's entities, by the library's own road."""
    return [document.to_dict()["entities"] for document in trained().pipe(texts, scores=scores)]
