"""Tiny corpora, written as "[PER 柳知远]加入[ORG 青禾科技]". The names are invented."""

import re
from itertools import product

from mingshi import Document, Entity


def doc(markup, **fields):
    text, entities = "", []
    for plain, label, inside in re.findall(r"(?s)([^\[]*)(?:\[(\S+) (.*?)\])?", markup):
        text += plain
        if label:
            entities.append(Entity(len(text), len(text) + len(inside), label, inside))
            text += inside
    return Document(text, entities, **fields)


def marked(document):
    """The reverse of `doc`."""
    text = document.text
    for e in reversed(document.entities):
        assert e.text == document.text[e.start : e.end]
        text = f"{text[: e.start]}[{e.label} {e.text}]{text[e.end :]}"
    return text


PEOPLE = ["柳知远", "沈若溪", "顾北", "韩子衿"]
FIRMS = ["青禾科技", "远山制药有限公司", "白鹭银行"]
CORPUS = [
    *(
        doc(f"[PER {name}]{verb}[ORG {firm}]。")
        for name, verb, firm in product(PEOPLE, ["加入", "离开了"], FIRMS)
    ),
    *map(doc, ["天气晴。", "他看了两遍。", "中国和美国都很大。", "他吃了一个苹果。"]),
]
