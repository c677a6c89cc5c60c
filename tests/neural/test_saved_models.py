"""Model files of the ONNX kind: old ones still open, and damaged ones are refused. This needs no PyTorch.

The models beside this file learnt `CORPUS` by heart, as in `train_tiny`. They must keep passing as they are.
"""

import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from neural.toy import BY_HEART, CORPUS, TEXTS, entities

import mingshi
from mingshi import archive
from mingshi.errors import ModelError
from mingshi.text.lexicon import Lexicon
from mingshi.text.packed import pack

HERE = Path(__file__).parent
# The sum of the squared tag scores over TEXTS, when each file was made.
FINGERPRINTS = {"lattice": 2570.69, "softlexicon": 2389.59, "era": 3485.24, "corrected": 3544.16}
EIGHT_BIT_FINGERPRINTS = {"student": 2194.75, "bert": 3240.39}  # Another CPU may round a byte otherwise.


def train_tiny(recipe):
    """A model with every input, and a dictionary of a few words."""
    dictionary = Lexicon.from_kinds(dict.fromkeys(["北京", "北京大学", "大学", "科技", "任", "总监"], "n"))
    settings = BY_HEART | {"hidden_size": 12, "bigrams": True, "segments": True, "epochs": 20}
    with mock.patch("mingshi.training.networks.start.bundled_lexicon", lambda: dictionary):
        return mingshi.train(CORPUS, recipe, lexicon={"青禾科技": "ORG"}, **settings)


def fingerprint(tagger):
    return float(np.square(tagger.model.scorer.score(pack(TEXTS)).scores).sum())


@pytest.mark.parametrize("recipe", FINGERPRINTS | EIGHT_BIT_FINGERPRINTS)
def test_a_model_of_format_1_gives_the_answers_it_gave(recipe):
    tagger = mingshi.load(HERE / f"{recipe}-1.mingshi")
    assert entities(tagger.pipe(TEXTS)) == entities(CORPUS)
    allowed = 1e-5 if recipe in FINGERPRINTS else 2e-3
    assert fingerprint(tagger) == pytest.approx((FINGERPRINTS | EIGHT_BIT_FINGERPRINTS)[recipe], rel=allowed)


def test_onnx_runtimes_telemetry_does_not_start(tmp_path):
    """When it starts, it keeps a device id and a queue of events in the user's cache folder."""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    code = "import mingshi, sys; mingshi.load(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, HERE / "lattice-1.mingshi"], env=environment, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


def altered(folder, name, change):
    content, arrays = archive.load(HERE / "lattice-1.mingshi", lambda raw, arrays: (raw.copy(), arrays))
    arrays[f"scorer.{name}"] = change(arrays[f"scorer.{name}"])
    (folder / "altered").write_bytes(archive.dumps(content, arrays))
    return folder / "altered"


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("graph", lambda graph: graph[:1000]),
        ("transitions", lambda matrix: matrix[1:, 1:]),
        ("transitions", lambda matrix: matrix * np.nan),
        ("vocabulary.characters", lambda keys: keys[::-1]),
        ("vocabulary.characters", lambda keys: keys[:0]),
        ("vocabulary.characters", lambda keys: np.append(keys, keys[-1] + 1)),
        ("word_counts", lambda counts: 0 * counts),
        ("dictionary.lengths", lambda lengths: lengths + 1),
    ],
)
def test_damage_is_found_on_loading(tmp_path, capfd, name, change):
    with pytest.raises(ModelError, match="is damaged"):
        mingshi.load(altered(tmp_path, name, change))
    assert capfd.readouterr() == ("", "")


def test_a_network_that_refers_to_another_file_is_refused(tmp_path, monkeypatch):
    onnx = pytest.importorskip("onnx")
    monkeypatch.chdir(tmp_path)

    def move_weights_out(graph):
        network = onnx.load_from_string(graph.tobytes())
        onnx.save(network, "network.onnx", save_as_external_data=True, location="weights")
        return np.fromfile("network.onnx", np.uint8)

    with pytest.raises(ModelError, match="refers to another file"):
        mingshi.load(altered(tmp_path, "graph", move_weights_out))
