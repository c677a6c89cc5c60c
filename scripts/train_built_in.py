"""Train the built-in model on Universal NER's Chinese training set, and print its test scores."""

import mingshi
from mingshi.tagging.model import BUILT_IN

NOTICE = (
    "Trained on Universal NER (Mayhew et al. 2024), labelled on UD Chinese GSDSimp; CC BY-SA 4.0. "
    "Holds jieba's dictionary (MIT). See mingshi's NOTICE file."
)


def main() -> None:
    tagger = mingshi.train(mingshi.read("uner"), dev=mingshi.read("uner:dev"))
    tagger.model.card.notice = NOTICE
    tagger.save(BUILT_IN)
    for name in ("uner:test", "uner-traditional:test", "msra:test"):
        gold = mingshi.read(name)
        print(f"{name}: F1 {100 * mingshi.evaluate(gold, tagger.pipe(gold)).f1:.1f}")


if __name__ == "__main__":
    main()
