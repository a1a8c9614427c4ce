"""Small encoders with random weights, held to the same arithmetic in NumPy."""

import json
import struct
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.special import erf, softmax

import nabe

WIDTH, HEADS, LAYERS = 24, 3, 2
WORDS = ["[UNK]", "[CLS]", "[SEP]", "cat", "dog", "bank", "loan", "##s", "the"]
SIZES = {
    "hidden_size": WIDTH,
    "num_attention_heads": HEADS,
    "num_hidden_layers": LAYERS,
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-6,
}


class Weights(dict):
    """Each tensor is drawn when it is first asked for."""

    def tensor(self, name, *shape):
        random = np.random.default_rng(len(self))
        return self.setdefault(name, random.normal(0, 0.4, shape).astype("f4"))

    def linear(self, name, x, outputs):
        return x @ self.tensor(f"{name}.weight", outputs, x.shape[1]).T + self.tensor(
            f"{name}.bias", outputs
        )

    def norm(self, name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * self.tensor(f"{name}.weight", WIDTH) + self.tensor(f"{name}.bias", WIDTH)

    def attend(self, name, x):
        parts = (self.linear(f"{name}.{part}", x, WIDTH) for part in ("query", "key", "value"))
        queries, keys, values = (it.reshape(len(x), HEADS, -1).swapaxes(0, 1) for it in parts)
        shares = softmax(queries @ keys.swapaxes(1, 2) / np.sqrt(WIDTH / HEADS), axis=2)
        return (shares @ values).swapaxes(0, 1).reshape(x.shape)

    def perceptron(self, up, down, x):
        x = self.linear(up, x, 2 * WIDTH)
        return self.linear(down, x * (1 + erf(x / np.sqrt(2))) / 2, WIDTH)

    def save(self, folder, **settings):
        header, end = {}, 0
        for name, it in self.items():
            header[name] = {
                "dtype": "F32",
                "shape": it.shape,
                "data_offsets": [end, end := end + it.nbytes],
            }
        text, body = json.dumps(header).encode(), b"".join(it.tobytes() for it in self.values())
        folder.mkdir()
        (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + body)
        for name, values in settings.items():
            (folder / f"{name}.json").write_text(json.dumps(values))
        return folder


def bert(weights, words):
    ids = [WORDS.index(word) for word in ["[CLS]", *words, "[SEP]"]]
    x = weights.tensor("embeddings.word_embeddings.weight", len(WORDS), WIDTH)[ids]
    x = x + weights.tensor("embeddings.position_embeddings.weight", 8, WIDTH)[: len(ids)]
    x = weights.norm(
        "embeddings.LayerNorm",
        x + weights.tensor("embeddings.token_type_embeddings.weight", 2, WIDTH)[0],
    )
    for name in (f"encoder.layer.{layer}." for layer in range(LAYERS)):
        x = x + weights.linear(
            name + "attention.output.dense", weights.attend(name + "attention.self", x), WIDTH
        )
        x = weights.norm(name + "attention.output.LayerNorm", x)
        x = x + weights.perceptron(name + "intermediate.dense", name + "output.dense", x)
        x = weights.norm(name + "output.LayerNorm", x)
    return x.mean(0)


@pytest.fixture
def sentences(tmp_path):
    """The weights, and their folder."""
    bert(weights := Weights(), [])
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: at for at, word in enumerate(WORDS)},
        },
    }
    config = SIZES | {"model_type": "bert", "intermediate_size": 2 * WIDTH}
    return weights, weights.save(tmp_path / "encoder", config=config, tokenizer=tokenizer)


def test_sentences_get_the_mean_of_their_tokens(command, sentences, tmp_path):
    texts = {"The cats": ["the", "cat", "##s"], "zebra": ["[UNK]"], "dog " * 20: ["dog"] * 6}
    pd.DataFrame({"text": [*texts]}).to_csv(tmp_path / "t.csv", index=False)
    command(
        "features",
        tmp_path / "t.csv",
        "--type",
        "text=text",
        "--encoder",
        sentences[1],
        "-o",
        tmp_path / "v.npy",
    )
    assert_allclose(
        np.load(tmp_path / "v.npy"), [bert(sentences[0], it) for it in texts.values()], atol=2e-5
    )


def test_a_model_keeps_to_its_encoder(command, sentences, tmp_path):
    model = nabe.AutoClassifier(encoder=sentences[1])
    model.fit(["cat", "the cat", "dogs", "bank", "the loan", "loans"], [*"pppmmm"]).save(
        tmp_path / "m"
    )
    assert nabe.load(tmp_path / "m").predict(["the cat", "bank"]).tolist() == ["p", "m"]

    def refusal(*flags):
        with pytest.raises(subprocess.CalledProcessError) as failure:
            command("predict", tmp_path / "m", "--text", "bank", *flags)
        return failure.value.stderr

    moved = sentences[1].rename(tmp_path / "moved")
    assert "no longer in" in refusal()
    assert command("predict", tmp_path / "m", "--text", "bank", "--encoder", moved).split() == [
        "prediction",
        "m",
    ]
    (moved / "model.safetensors").write_bytes(
        (moved / "model.safetensors").read_bytes()[:-4] + bytes(4)
    )
    assert "not the one that the model was trained with" in refusal("--encoder", moved)


def test_an_encoder_is_downloaded_once_and_at_one_revision(
    command, sentences, tmp_path, monkeypatch
):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            file = sentences[1] / self.path.rpartition("/")[2]
            self.send_response(200 if file.exists() else 404)
            self.send_header("X-Repo-Commit", "c0ffee")
            self.end_headers()
            if file.exists() and self.command == "GET":
                self.wfile.write(file.read_bytes())

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in "HF_HUB_OFFLINE", "HF_TOKEN", "ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY":
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.lower(), raising=False)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        nabe.AutoClassifier(encoder="us/tiny").fit(["cat", "loan"], ["p", "m"]).save(tmp_path / "m")
        server.shutdown()
    assert asked[:2] == [f"/us/tiny/resolve/{it}/config.json" for it in ("main", "c0ffee")]
    assert len(set(asked)) == len(asked)
    assert command("predict", tmp_path / "m", "--text", "loan").split() == ["prediction", "m"]


def test_an_encoder_without_a_column_for_it_is_refused(sentences, penguins):
    with pytest.raises(ValueError, match="no column holds what the encoder"):
        nabe.compare(*penguins, encoder=sentences[1])


def test_a_picture_gets_its_class_token(command, tmp_path):
    pixels, weights = (
        np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype="u1"),
        Weights(),
    )
    patches = ((pixels[:, 2:14] / 255 - 0.5) / 0.25).reshape(3, 4, 3, 4, 3).transpose(0, 2, 4, 1, 3)
    x = weights.linear("embeddings.patch_embeddings.projection", patches.reshape(9, -1), WIDTH)
    x = np.r_[weights.tensor("embeddings.cls_token", 1, WIDTH), x]
    x = x + weights.tensor("embeddings.position_embeddings", 10, WIDTH)
    for name in (f"encoder.layer.{layer}." for layer in range(LAYERS)):
        attended = weights.attend(name + "attention.attention", weights.norm(name + "norm1", x))
        attended = weights.linear(name + "attention.output.dense", attended, WIDTH)
        x = x + weights.tensor(name + "layer_scale1.lambda1", WIDTH) * attended
        passed = weights.perceptron(
            name + "mlp.fc1", name + "mlp.fc2", weights.norm(name + "norm2", x)
        )
        x = x + weights.tensor(name + "layer_scale2.lambda1", WIDTH) * passed
    expected = weights.norm("layernorm", x)[:1]
    processor = {
        "size": {"shortest_edge": 12},
        "crop_size": {"height": 12},
        "image_mean": [0.5] * 3,
        "image_std": [0.25] * 3,
    }
    config = SIZES | {"model_type": "dinov2", "mlp_ratio": 2, "patch_size": 4}
    folder = weights.save(tmp_path / "encoder", config=config, preprocessor_config=processor)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    command("features", tmp_path / "a.png", "--encoder", folder, "-o", tmp_path / "v.npy")
    assert_allclose(np.load(tmp_path / "v.npy"), expected, atol=2e-5)
