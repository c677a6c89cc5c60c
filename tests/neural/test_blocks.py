"""Each block against a plain statement of what it should compute."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mingshi.chain import Tagset
from mingshi.neural.inputs import Choice, Inputs, Reader
from mingshi.neural.layout import even_groups
from mingshi.text.lexicon import Lexicon
from mingshi.text.packed import offsets_of, pack

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")

from neural.plain_lattice import plain_lattice  # noqa: E402

from mingshi.neural.blocks.embeddings import Dropout  # noqa: E402
from mingshi.neural.blocks.head import Head  # noqa: E402
from mingshi.neural.blocks.network import Network  # noqa: E402

WORDS = ["甲", "甲乙", "乙甲", "甲甲", "甲乙丙", "乙丙", "丙丙甲乙", "甲甲甲甲甲"]
DICTIONARY = Lexicon.from_kinds(dict.fromkeys(WORDS, "n"))
TAGSET = Tagset(["S-A", "B-A", "M-A", "E-A", "S-B"])
UNKNOWN = -1
CHOICES = np.where([*np.eye(len(TAGSET)), np.ones(len(TAGSET))], 0, -np.inf).astype(np.float32)
sentences = st.lists(st.text("甲乙丙丁", min_size=1, max_size=9), min_size=1, max_size=4)


def make_network(words="none", directions=2, lexicon=None, segments=False):
    torch.manual_seed(0)
    reader = Reader(
        Choice(directions, False, segments, words),
        DICTIONARY if segments or words != "none" else None,
        lexicon,
    )
    vocabularies = {
        name: np.union1d([-1], keys) for name, keys in reader.read(pack([*WORDS, "丁"]))[0].items()
    }
    counts = np.arange(len(vocabularies.get("words", [])), dtype=np.float32) + 1
    inputs, widths = Inputs(reader, vocabularies, counts), dict.fromkeys(vocabularies, 3)
    return Network(inputs=inputs, tagset=TAGSET, widths=widths, hidden_size=5, crf=True, dropout=0).eval()


def embed(network, texts):
    feed = {name: torch.from_numpy(array) for name, array in network.inputs.feed(pack(texts)).items()}
    return *network.embeddings(feed), feed


def row(network, table, key):
    return network.tables[table].weight[network.inputs.vocabularies[table].tolist().index(key)]


def word_vector(network, word):
    index = WORDS.index(word)
    return row(network, "words", index) + row(
        network, "classes", network.inputs.reader.classes(np.array(index))
    )


def plain_states(network, text):
    x = torch.stack([row(network, "characters", ord(character)) for character in text])
    spans = [(b, e) for e in range(len(text)) for b in range(e) if text[b : e + 1] in WORDS]
    return plain_lattice(
        network.encoder, x, {(b, e): word_vector(network, text[b : e + 1]) for b, e in spans}
    )


def gradients(loss, weights):
    return torch.autograd.grad(loss, list(weights), allow_unused=True, materialize_grads=True)


@settings(max_examples=30)
@given(sentences, st.sampled_from([1, 2]))
def test_the_batched_lattice_follows_its_equations(texts, directions):
    network = make_network("lattice", directions)
    states = network.encoder(*embed(network, texts))
    expected = torch.cat([plain_states(network, text) for text in texts])
    torch.testing.assert_close(states, expected)
    probe = torch.randn_like(states)
    ours, theirs = (gradients((h * probe).sum(), network.parameters()) for h in (states, expected))
    torch.testing.assert_close(ours, theirs)


@settings(max_examples=15)
@given(sentences)
def test_the_padded_lstm_equals_pytorchs_packed_one(texts):
    network, reference = make_network(), torch.nn.LSTM(3, 5, bidirectional=True)
    ahead, back = (lstm.state_dict() for lstm in network.encoder.directions)
    reference.load_state_dict(ahead | {f"{name}_reverse": weight for name, weight in back.items()})
    x, words, feed = embed(network, texts)
    packed = torch.nn.utils.rnn.pack_sequence(x.split(list(map(len, texts))), enforce_sorted=False)
    expected = torch.cat(torch.nn.utils.rnn.unpack_sequence(reference(packed)[0]))
    torch.testing.assert_close(network.encoder(x, words, feed), expected)


@settings(max_examples=20)
@given(sentences)
def test_word_sets_follow_softlexicon(texts):
    network, expected = make_network("sets"), []
    torch.nn.init.normal_(network.embeddings.placeholder)
    for text in texts:
        spans = [(b, e) for e in range(len(text)) for b in range(e + 1) if text[b : e + 1] in WORDS]
        for j in range(len(text)):
            sets = [
                [text[b : e + 1] for b, e in spans if fits(b, j, e)]
                for fits in (
                    lambda b, j, e: b == j < e,
                    lambda b, j, e: b < j < e,
                    lambda b, j, e: b < j == e,
                    lambda b, j, e: b == j == e,
                )
            ]
            placeholder = [(1, network.embeddings.placeholder)]
            sets = [[(WORDS.index(w) + 2, word_vector(network, w)) for w in s] or placeholder for s in sets]
            total = sum(z for members in sets for z, _ in members)
            expected.append(torch.cat([4 / total * sum(z * e for z, e in members) for members in sets]))
    torch.testing.assert_close(embed(network, texts)[0][:, 3:], torch.stack(expected))


@pytest.mark.parametrize(("words", "directions"), [("none", 1), ("sets", 2), ("lattice", 1), ("lattice", 2)])
def test_every_mix_of_blocks_exports(words, directions):
    network = make_network(words, directions, Lexicon.from_kinds({"甲乙": "A", "乙": "B"}), segments=True)
    exported = network.export(pack(["甲乙丙丁", "丁"]))
    for batch in (pack(["丁"]), pack(["丙丙甲乙丙", "甲" * 12, "丁乙", "戊"])):
        np.testing.assert_allclose(
            exported.score(batch).scores, network.scorer().score(batch).scores, atol=1e-5
        )


def test_segments_and_bigrams_stop_at_a_sentences_end():
    keys = Reader(Choice(2, True, True, "none"), DICTIONARY, None).read(pack(["甲乙丙丁甲", "乙"]))[0]
    assert "".join("BMES"[role] for role in keys["segments"]) == "BMESSS"
    assert keys["bigrams"][4] != keys["bigrams"][0]


@given(st.lists(st.integers(1, 700), max_size=200))
def test_groups_hold_every_position_once(lengths):
    batch = pack(["字" * length for length in lengths])
    assert sorted(p for _, positions in even_groups(batch) for p in positions.tolist()) == list(
        range(sum(lengths))
    )


@pytest.mark.filterwarnings("ignore:where received a uint8")
def test_the_crf_loss_and_gradient_equal_pytorch_crfs():
    reference = pytest.importorskip("torchcrf").CRF(len(TAGSET))
    torch.manual_seed(0)
    head, scores = (
        Head(input_size=1, tagset=TAGSET, crf=True),
        torch.randn(6, len(TAGSET), requires_grad=True),
    )
    torch.nn.init.normal_(head.transitions)
    gold = np.array([TAGSET.tags.index(tag) for tag in ["B-A", "M-A", "E-A", "O", "S-B", "S-A"]], np.int32)
    matrix = head.transitions.masked_fill(torch.from_numpy(~TAGSET.legal), -1e4)
    parts = {
        "transitions": matrix[:-1, :-1],
        "start_transitions": matrix[-1, :-1],
        "end_transitions": matrix[:-1, -1],
    }
    expected = -sum(
        torch.func.functional_call(reference, parts, (scores[s, None], torch.tensor(gold[s, None]).long()))
        for s in (slice(0, 4), slice(4, 6))
    )
    loss = head.loss(scores, offsets_of([4, 2]), CHOICES[gold])
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        *(gradients(3 * value, [scores, head.transitions]) for value in (loss, expected))
    )


def test_the_softmax_loss_is_cross_entropy_over_the_labelled_positions():
    torch.manual_seed(0)
    head, scores = (
        Head(input_size=1, tagset=TAGSET, crf=False),
        torch.randn(5, len(TAGSET), requires_grad=True),
    )
    gold = np.array([0, UNKNOWN, 4, 2, UNKNOWN], np.int32)
    expected = torch.nn.functional.cross_entropy(
        scores, torch.tensor(gold).long(), ignore_index=UNKNOWN, reduction="sum"
    )
    loss = head.loss(scores, offsets_of([3, 2]), CHOICES[gold])
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(gradients(loss, [scores]), gradients(expected, [scores]))


def test_an_unknown_tag_is_summed_over():
    torch.manual_seed(0)
    head, scores = Head(input_size=1, tagset=TAGSET, crf=True), torch.randn(2, len(TAGSET))

    def probability(*gold):
        return (-head.loss(scores, offsets_of([2]), CHOICES[list(gold)])).exp()

    singles = [TAGSET.tags.index(tag) for tag in ("O", "S-A", "S-B")]
    torch.testing.assert_close(probability(0, UNKNOWN), sum(probability(0, tag) for tag in singles))


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(301, 333))
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def make_convolutions(directions):
    torch.manual_seed(0)
    reader = Reader(Choice(directions, True, True, "sets", dilations=(1, 3)), DICTIONARY, None)
    vocabularies = {name: np.union1d([-1], keys) for name, keys in reader.read(pack(WORDS))[0].items()}
    inputs = Inputs(reader, vocabularies, np.ones(len(vocabularies["words"]), np.float32))
    widths = dict.fromkeys([*vocabularies, "convolutions"], 16)
    return Network(inputs=inputs, tagset=TAGSET, widths=widths, hidden_size=16, crf=True, dropout=0).eval()


@settings(max_examples=15)
@given(sentences)
def test_packed_convolutions_are_pytorchs_own_on_each_sentence(texts):
    network = make_convolutions(0)
    block, (x, _, feed), wanted = network.convolutions, embed(network, texts), []
    for rows in block.projection(x).split(list(map(len, texts))):
        for layer, dilation in zip(block.layers, (1, 3), strict=True):
            kernel, normal = layer.weight.view(16, 3, 16).transpose(1, 2), torch.layer_norm(rows, [16])
            rows = rows + torch.conv1d(normal.T, kernel, layer.bias, 1, dilation, dilation).T.relu()
        wanted.append(torch.layer_norm(rows, [16]))
    torch.testing.assert_close(block(x, feed), torch.cat(wanted))


@pytest.mark.parametrize("directions", [0, 2])
@pytest.mark.parametrize(("quantise", "allowed"), [(False, 1e-5), (True, 0.1)])
def test_exported_convolutions_follow_pytorch_in_any_batch(directions, quantise, allowed):
    network, texts = make_convolutions(directions), ["甲乙丙丁甲乙", "丙", "乙甲甲丙丙甲乙丁丁甲", "丁甲"]
    scorer = network.export(pack(WORDS), quantise)
    together = scorer.score(pack(texts)).scores
    np.testing.assert_allclose(together, network.scorer().score(pack(texts)).scores, atol=allowed)
    alone = np.concatenate([scorer.score(pack([text])).scores for text in texts])
    np.testing.assert_allclose(together, alone, atol=1e-6)


def test_quantised_weights_cannot_overflow_a_cpu_without_vnni():
    network = make_convolutions(0)
    torch.nn.init.constant_(network.convolutions.projection.weight, 0.1)
    constants = onnx.load_from_string(network.export(pack(WORDS), True).graph).graph.initializer
    factors = [
        onnx.numpy_helper.to_array(c).astype(int) for c in constants if re.match("conv.*bytes", c.name)
    ]
    assert len(factors) == 3 and all(255 * abs(w[1:] + w[:-1]).max() < 1 << 15 for w in factors)
