"""A corpus small enough to learn by heart, and settings that do so in a second."""

import re

from mingshi import Document, Entity

RECIPES = ["lstm", "bilstm", "bilstm-crf", "bilstm-seg", "lattice", "softlexicon"]
SMALL = {"embedding_size": 16, "bigram_size": 8, "word_size": 8, "hidden_size": 24, "threads": 1}
BY_HEART = SMALL | {"dropout": 0, "swapping": 0, "learning_rate": 0.03, "embedding_rate": 0.03, "epochs": 12}


def marked(line):
    """A document from text such as "[PER 柳知远]来了"."""
    text, entities = "", []
    for label, inside, outside in re.findall(r"\[(\w+) (.*?)\]|(.)", line):
        if label:
            entities.append(Entity(len(text), len(text) + len(inside), label, inside))
        text += inside + outside
    return Document(text, entities)


CORPUS = [
    marked(line)
    for line in [
        "[PER 柳知远]加入了[ORG 青禾科技]。",
        "[ORG 北京大学]聘[PER 沈望舒]为[TITLE 教授]",
        "[PER 𠮷彧]任[ORG Blue Fern公司][TITLE 总监]",
        "[TITLE 董事][TITLE 总监]都在[LOC 沪]",
        "天气晴。",
        "[LOC 南京市]长江大桥",
    ]
]
TEXTS = [document.text for document in CORPUS]


def entities(documents):
    return [document.entities for document in documents]
