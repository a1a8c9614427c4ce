"""The speed of drawing features from sound beside librosa's, and of encoders beside onnxruntime's.

    benchmarks/run media

nabe's times are for the whole command: starting, loading any encoder, decoding, and writing. A
peer's are for its calls alone, after one that warms it up. All run on one thread.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np
import onnxruntime
import pandas as pd
import soundfile
from huggingface_hub import hf_hub_download
from race import print_header, print_row
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 32


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def race(name: str, data: Path, peer: str, work: Callable[[], object], *flags: str) -> None:
    line = [
        sys.executable,
        "-m",
        "nabe",
        "features",
        data,
        "-o",
        f"{data}.npy",
        "--threads=1",
        *flags,
    ]
    contenders = [lambda: subprocess.run(line, check=True, capture_output=True), work]
    own, other = np.min([[timed(it) for it in contenders] for _ in range(2)], axis=0)
    print_row(name, f"{own:.2f} s", peer, f"{other:.2f} s", f"{other / own:.1f}")


def with_librosa(path: Path) -> None:
    """The usual table of MFCCs, spectral shape, chroma and tempo, from one spectrogram."""
    wave, rate = librosa.load(path, sr=16_000)
    sizes = np.abs(librosa.stft(wave, n_fft=512, hop_length=160))
    bands = librosa.power_to_db(librosa.feature.melspectrogram(S=sizes**2, sr=rate, n_mels=64))
    librosa.feature.delta(librosa.feature.mfcc(S=bands))
    for shape in "centroid", "bandwidth", "rolloff", "contrast":
        getattr(librosa.feature, f"spectral_{shape}")(S=sizes, sr=rate)
    librosa.feature.zero_crossing_rate(wave, frame_length=512, hop_length=160)
    librosa.feature.chroma_stft(y=wave, sr=rate, tuning=0)
    onsets = librosa.onset.onset_strength(S=bands)
    librosa.feature.tempo(onset_envelope=onsets, sr=rate, hop_length=160)


def sound(folder: Path, ending: str, rate: int, seconds: int, count: int) -> None:
    (folder := folder / f"{ending}{seconds}").mkdir()
    random, times = np.random.default_rng(0), np.arange(rate * seconds) / rate
    for n in range(count):
        notes = np.sin(
            2 * np.pi * random.uniform(100, 900, seconds * 4)[(4 * times).astype(int)] * times
        )
        soundfile.write(
            folder / f"{n}.{ending}", notes / 3 + random.normal(0, 0.03, len(times)), rate
        )
    name = f"{count} {ending.upper()} clips of {seconds} s at {rate / 1000:g} kHz"
    race(name, folder, "librosa", lambda: [*map(with_librosa, folder.iterdir())])


def sentences(folder: Path, count: int = 2000) -> None:
    tokenizer, random = (
        Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json")),
        np.random.default_rng(0),
    )
    words = [tokenizer.id_to_token(at) for at in range(2000, 6000)]
    texts = [" ".join(random.choice(words, random.integers(5, 25))) for _ in range(count)]
    pd.DataFrame({"text": texts}).to_csv(folder / "texts.csv", index=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    network = onnxruntime.InferenceSession(
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), options
    )
    tokenizer.enable_padding()

    def run() -> None:
        # By length, as sentence-transformers does, so that little is padded.
        ordered = sorted(texts, key=lambda text: text.count(" "))
        for start in range(0, count, BATCH):
            ids = np.array(
                [it.ids for it in tokenizer.encode_batch(ordered[start : start + BATCH])]
            )
            network.run(
                None, {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}
            )

    race(
        f"{count:,} sentences through MiniLM",
        folder / "texts.csv",
        "onnxruntime",
        run,
        "--encoder",
        MINILM,
    )


def main() -> None:
    print_header("Work", ["nabe", "Peer", "Its time", "Times as fast"])
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        sound(Path(folder), "wav", 22_050, 30, 30)
        sound(Path(folder), "mp3", 44_100, 10, 50)
        sound(Path(folder), "wav", 16_000, 1, 400)
        sentences(Path(folder))


if __name__ == "__main__":
    main()
