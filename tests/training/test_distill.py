"""Distilling: what the student is taught, the cache, and the command."""

import itertools

import numpy as np
import pytest
from toys import doc

import mingshi
from mingshi import Document
from mingshi.chain import Tagset, Transitions, Trellis
from mingshi.linear.scorer import LinearScorer
from mingshi.neural.learning.teaching import Teaching
from mingshi.text.packed import pack
from mingshi.training.distilling import labelling

NAMES = ["柳知远", "沈望舒", "顾青", "陆闻笙", "许念", "江映月", "温如许", "程砚"]
PLACES = ["北京", "南京", "杭州", "成都", "西安", "拉萨"]
FRAMES = ["[PER {}]去了[LOC {}]。", "昨天[PER {}]在[LOC {}]开会。", "听说[PER {}]离开[LOC {}]了。"]
ALL = [doc(frame.format(*names)) for frame in FRAMES for names in itertools.product(NAMES, PLACES)]
GOLD, DEV = ALL[:2], ALL[2::7]
RAW = [document.text for document in ALL if document not in GOLD + DEV]
SMALL = {"embedding_size": 16, "convolution_size": 32, "epochs": 4, "min_count": 2, "threads": 1}


@pytest.fixture(scope="module")
def teacher():
    return mingshi.train(ALL, "crf-basic")


@pytest.fixture
def scored(monkeypatch):
    """How many characters each call to a linear scorer got."""
    sizes, score = [], LinearScorer.score
    monkeypatch.setattr(
        LinearScorer,
        "score",
        lambda self, batch, cuts=None: sizes.append(len(batch.codes)) or score(self, batch, cuts),
    )
    return sizes


def f1(tagger):
    return mingshi.evaluate(DEV, tagger.pipe(DEV)).f1


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("hmm", {}), ("crf-basic", {}), ("student", SMALL), ("student", SMALL | {"temperature": 0})],
)
def test_a_student_learns_what_the_gold_alone_cannot_teach(teacher, tmp_path, recipe, settings):
    if recipe == "student":
        pytest.importorskip("torch")
    student = mingshi.distill(teacher, RAW, recipe, gold=GOLD, cache=tmp_path, **settings)
    assert f1(mingshi.train(GOLD, recipe, **settings)) < 0.8 < 0.97 < f1(student)
    assert (student.model.card.teacher, student.model.card.model_labelled) == ("crf-basic", len("".join(RAW)))


def test_gold_outweighs_the_teacher_on_its_own_text(teacher, tmp_path):
    pytest.importorskip("torch")
    contrary = [Document("顾青去了拉萨吗")] * 40
    assert teacher(contrary[0]).entities
    student = mingshi.distill(teacher, RAW, gold=contrary, cache=tmp_path, **SMALL | {"epochs": 8})
    assert not student(contrary[0]).entities and f1(student) > 0.9


def test_a_word_level_teacher_gives_its_entities(tmp_path):
    teacher = mingshi.train(ALL, "crf-org", label="LOC")
    documents, shortfalls = labelling.Labeller(teacher.model, tmp_path, 1).label(RAW)
    assert documents == list(teacher.pipe(RAW)) and shortfalls is None


def test_the_kept_scores_give_the_teachers_entities_in_long_text_too(teacher, tmp_path):
    texts = [RAW[0], "".join(RAW).replace("。", "，") * 3, RAW[1]]
    documents, shortfalls = labelling.Labeller(teacher.model, tmp_path, 1).label(texts)
    assert documents == list(teacher.pipe(texts))
    scorer, packed = teacher.model.scorer, pack(texts)
    teaching = Teaching(scorer.tagset, shortfalls, scorer.transitions.matrix, 0)
    trellis = Trellis(teaching.scores_at(np.arange(len(packed.codes))), packed.offsets, teaching.transitions)
    starts, ends, _ = scorer.tagset.decode(trellis.viterbi())
    joined = "".join(texts)
    assert [joined[a:b] for a, b in zip(starts, ends, strict=True)] == [
        e.text for d in documents for e in d.entities
    ]


def test_the_loss_is_the_cross_entropy_over_whole_sequences():
    torch = pytest.importorskip("torch")
    from mingshi.neural.blocks.head import Head

    tagset, random = Tagset(["B-X", "E-X", "S-X"]), np.random.default_rng(0)
    theirs, moves = random.normal(size=(4, 4)).astype("f"), random.normal(size=(5, 5)).astype("f")
    head, scores = Head(input_size=1, tagset=tagset, crf=True), torch.randn(4, 4, requires_grad=True)
    torch.nn.init.normal_(head.transitions)
    paths = [(4, *path, 4) for path in itertools.product(range(4), repeat=4)]
    paths = [path for path in paths if tagset.legal[path[:-1], path[1:]].all()]

    def log_probabilities(tags, pairs):
        sums = [tags[range(4), list(path[1:-1])].sum() + pairs[path[:-1], path[1:]].sum() for path in paths]
        return torch.stack(sums).log_softmax(0)

    wanted = -log_probabilities(torch.tensor(theirs), torch.tensor(moves)).exp() @ log_probabilities(
        scores, head.transitions
    )
    found = head.loss(scores, np.array([0, 4]), theirs, Transitions(moves, tagset.legal))
    assert found.item() == pytest.approx(wanted.item(), abs=1e-4)
    gradients = (torch.autograd.grad(loss, [scores, head.transitions]) for loss in (found, wanted))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)


def test_a_killed_run_resumes_and_a_second_student_costs_nothing(teacher, tmp_path, scored, monkeypatch):
    monkeypatch.setattr(labelling, "_CHUNK", 100)
    total = len("".join(RAW))

    def kill(done, _):
        if done > total // 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mingshi.distill(teacher, RAW, "hmm", cache=tmp_path, labelling=kill, threads=1)
    assert total // 2 < sum(scored) < total
    first = mingshi.distill(teacher, RAW, "hmm", cache=tmp_path)
    mingshi.distill(teacher, RAW, "crf-basic", cache=tmp_path)
    assert sum(scored) == total

    next(tmp_path.glob("*/*")).write_bytes(b"cut short")
    assert mingshi.distill(teacher, RAW, "hmm", cache=tmp_path).model.to_bytes() == first.model.to_bytes()
    mingshi.distill(teacher, ["新的一行。", *RAW], "hmm", cache=tmp_path)
    assert total < sum(scored) < 1.5 * total


def test_another_teacher_does_not_get_the_first_ones_labels(teacher, tmp_path):
    places = mingshi.train([Document(d.text, d.entities[1:]) for d in ALL], "hmm")
    students = [mingshi.distill(tutor, RAW, "hmm", cache=tmp_path) for tutor in (teacher, places)]
    assert [student.labels for student in students] == [["LOC", "PER"], ["LOC"]]


def test_dev_text_in_the_raw_text_is_left_out(teacher, tmp_path):
    with pytest.warns(mingshi.MingshiWarning, match="left out.*: 2, the first being text 2"):
        student = mingshi.distill(
            teacher, [RAW[0], DEV[0].text + " ", "", RAW[0]], "hmm", dev=DEV, cache=tmp_path
        )
    assert student.model.card.characters == len(RAW[0])


@pytest.mark.parametrize(
    ("texts", "arguments", "message"),
    [
        (RAW, {"gold": [doc("[ORG 青禾]来了")]}, 'teacher lacks.*"ORG"'),
        (RAW, {"epoks": 3}, "no setting"),
        (RAW, {"lexicon": "missing.txt"}, "missing.txt"),
        ("raw.txt", {}, "many texts"),
        (["", " "], {}, "no raw text"),
        (["好", None], {}, "raw text 2"),
    ],
)
def test_mistakes_are_refused_before_any_labelling(teacher, tmp_path, texts, arguments, message):
    with pytest.raises(mingshi.MingshiError, match=message):
        mingshi.distill(teacher, texts, "hmm", cache=tmp_path, **arguments)
    assert not list(tmp_path.iterdir())


def test_the_command_compares_both_models(teacher, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mingshi.cli.distill._SECONDS_TO_TIME", 0.05)
    teacher.save("teacher")
    mingshi.write(GOLD, "gold.jsonl")
    mingshi.write(DEV, "dev.jsonl")
    (tmp_path / "raw.txt").write_text("\n\n".join(RAW), "gb18030")
    command = "distill teacher raw.txt --gold gold.jsonl --dev dev.jsonl --recipe hmm --cache labels -o"
    _, tutor, student = (line.split() for line in cli(*command.split(), "student").out.splitlines())
    assert tutor[:3] == ["Teacher", "crf-basic", "100.00"]
    assert student[:3] == ["Student", "hmm", f"{100 * f1(mingshi.load('student')):.2f}"]
    for given in ("teacher", "raw.txt", "gold.jsonl"):
        assert "is also an input" in cli(*command.split(), given).err
