"""Sound and pictures, which these tests make for themselves."""

import io
import json
import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose
from PIL import Image
from scipy.signal import chirp, resample_poly

import nabe

RATE = 16_000


def clip(kind, seed, seconds=0.5):
    random, times = np.random.default_rng(seed), np.arange(int(RATE * seconds)) / RATE
    low, high = random.uniform(300, 600), random.uniform(1500, 3000)
    start, end = (low, high) if kind == "rising" else (high, low)
    return 0.3 * chirp(times % 0.5, start, 0.5, end) + 0.02 * random.normal(size=len(times))


def stripes(kind, seed):
    random = np.random.default_rng(seed)
    wave = np.sin(np.arange(40) / random.uniform(1, 2) + random.uniform(0, 6))
    pixels = (
        128
        + 80 * wave[:, None, None] * random.uniform(0.5, 1, 3)
        + random.normal(0, 9, (40, 40, 3))
    )
    return Image.fromarray((pixels if kind == "across" else pixels.swapaxes(0, 1)).astype("u1"))


@pytest.fixture
def sweeps(tmp_path):
    """The two classes have the same spectrum, and differ only in its order."""
    for kind in "rising", "falling":
        (tmp_path / "sweeps" / kind).mkdir(parents=True)
        for n in range(12):
            soundfile.write(
                tmp_path / "sweeps" / kind / f"{n}.wav", clip(kind, [n, len(kind)]), RATE
            )
    return tmp_path / "sweeps"


@pytest.fixture
def pictures(tmp_path):
    for kind in "across", "down":
        (tmp_path / "pictures" / kind).mkdir(parents=True)
        for n in range(12):
            stripes(kind, [n, len(kind)]).save(tmp_path / "pictures" / kind / f"{n}.png")
    return tmp_path / "pictures"


def table_of(command, *arguments):
    return pd.read_csv(io.StringIO(command(*arguments)))


def refusal(command, *arguments):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        command(*arguments)
    assert failure.value.returncode == 1
    return failure.value.stderr


def listing(folder):
    paths = sorted(folder.glob("*/*"))
    return pd.DataFrame({"clip": paths}), [path.parent.name for path in paths]


def test_a_folder_is_compared_saved_and_predicted_by_name(command, sweeps, tmp_path):
    model, new = tmp_path / "m.nabe", tmp_path / "new"
    found = json.loads(command("compare", sweeps, "--save", model, "--json"))
    assert found["models"][0]["score"] == 1
    assert {"name": "file", "kind": "audio", "used": True, "missing": 0} in found["columns"]
    new.mkdir()
    for ending in "aiff", "flac", "mp3", "ogg":
        for kind in "rising", "falling":
            wave = resample_poly(clip(kind, 99), 3, 1) / 5
            soundfile.write(new / f"{kind}.{ending}", np.c_[wave, wave], 3 * RATE)
    rows = table_of(command, "predict", model, new)
    assert len(rows) == 8
    assert [Path(name).stem for name in rows["file"]] == rows["prediction"].tolist()


def test_level_changes_only_the_loudness_and_the_rate_changes_little(command, tmp_path):
    wave = clip("rising", 0)
    soundfile.write(tmp_path / "a.wav", wave, RATE, "FLOAT")
    soundfile.write(tmp_path / "b.wav", wave / 100, RATE, "FLOAT")
    soundfile.write(
        tmp_path / "c.wav",
        resample_poly(
            wave,
            441,
            160,
            window=np.sinc(np.arange(-44100, 44101) / 441) * np.kaiser(88201, 9) / 441,
        ),
        44_100,
        "FLOAT",
    )
    rows = table_of(command, "features", tmp_path).drop(columns="file")
    assert_allclose(rows["loudness"][0] - rows["loudness"][1], 4, atol=1e-3)
    numbers = rows.drop(columns="loudness").to_numpy()
    assert_allclose(numbers[1], numbers[0], atol=5e-3)
    assert np.abs(numbers[2] - numbers[0]).mean() < 0.01


def test_the_features_of_a_tone_are_its_frequency(command, tmp_path):
    """It is longer than one piece, and so is streamed."""
    soundfile.write(tmp_path / "tone.wav", 0.5 * np.sin(np.arange(8000 * 50) * 2 * np.pi / 8), 8000)
    row = table_of(command, "features", tmp_path / "tone.wav").iloc[0]
    assert_allclose(
        np.exp(row[["centroid_mean", "zero_crossings_mean"]].astype(float)), [1000, 2000], 0.03
    )
    assert_allclose(row["loudness"], np.log10(0.125), atol=1e-3)
    assert row["chroma_rank_1"] > 0.5


def test_the_numbers_of_a_recipe_stay_as_saved_models_know_them(command, tmp_path):
    times = np.arange(RATE) / RATE
    soundfile.write(tmp_path / "a.wav", 0.5 * np.sin(3000 * times**2) * np.cos(20 * times), RATE)
    Image.fromarray(
        (np.arange(40 * 40 * 3) ** 2 // 700 % 256).astype("u1").reshape(40, 40, 3)
    ).save(tmp_path / "a.png")
    for name, width, total in ("a.wav", 1256, 1318.73), ("a.png", 1776, 363.539):
        command("features", tmp_path / name, "-o", tmp_path / "a.npy")
        (row,) = np.load(tmp_path / "a.npy")
        assert len(row) == width
        assert_allclose(np.abs(row) @ np.linspace(0, 1, width), total, 1e-3)


def test_a_saved_model_of_sound_predicts_as_it_did(sweeps):
    model, (X, y) = nabe.load(Path(__file__).parent / "fixtures" / "sweeps.nabe"), listing(sweeps)
    assert model.predict(X.rename(columns={"clip": "file"})).tolist() == y


def test_a_class_is_not_told_by_its_sampling_rate(tmp_path):
    for name, rate in ("phone", 8000), ("studio", 48_000):
        (tmp_path / name).mkdir()
        for n in range(30):
            noise = np.random.default_rng([rate, n]).normal(0, 0.1, 12_000)
            band = np.fft.irfft(np.fft.rfft(noise)[: rate // 8 + 1]) * rate / 48_000
            soundfile.write(tmp_path / name / f"{n}.wav", band, rate)
    found = nabe.compare(tmp_path, models=["svm"]).to_dict()
    assert next(it for it in found["models"] if it["name"] == "svm")["score"] < 0.75
    assert any("cut to 4 kHz" in it["message"] for it in found["warnings"])


def test_a_narrow_clip_is_named_when_it_is_predicted(sweeps, tmp_path):
    model = nabe.SupportVectorClassifier().fit(*listing(sweeps))
    soundfile.write(tmp_path / "phone.wav", resample_poly(clip("rising", 5), 1, 2), RATE // 2)
    with pytest.warns(UserWarning, match="hears up to 8 kHz.*phone.wav"):
        model.predict(pd.DataFrame({"clip": [tmp_path / "phone.wav"]}))


def test_a_broken_file_is_skipped_in_training_and_never_predicted(command, sweeps, tmp_path):
    (sweeps / "falling" / "0.wav").write_bytes(b"RIFF\0\0\0\0WAVEfmt ")
    found = json.loads(
        command("train", sweeps, "-o", tmp_path / "m", "--model", "knn:k=1", "--json")
    )
    assert found["rows"] == 23
    assert [
        "0.wav" in it["message"] for it in found["warnings"] if it["code"] == "undecodable"
    ] == [True]
    assert "0.wav" in refusal(command, "predict", tmp_path / "m", sweeps)
    first = table_of(command, "neighbors", tmp_path / "m", sweeps / "falling" / "1.wav").iloc[0]
    assert (first["row"], Path(first["name"]).name, first["distance"]) == (2, "1.wav", 0)
    with pytest.warns(UserWarning, match="0.wav"):
        model = nabe.AutoClassifier().fit(*listing(sweeps))
    with pytest.raises(ValueError, match=r"0\.wav.*cannot be decoded"):
        model.predict(listing(sweeps)[0])


def test_paths_start_from_their_table_and_stand_beside_other_columns(command, sweeps, tmp_path):
    frame, labels = listing(sweeps)
    names = [str(path.relative_to(tmp_path)) for path in frame["clip"]]
    sides = np.arange(24) % 2
    frame = pd.DataFrame({"clip": names, "side": np.where(sides, "left", "right"), "label": labels})
    frame.assign(amount=10.5 * sides).to_csv(tmp_path / "t.csv", index=False)
    for target, ignored, is_good in (
        ("label", "amount", lambda it: it == 1),
        ("amount", "label", lambda it: it < 2),
    ):
        flags = "--target", target, "--ignore", ignored, "--model", "svm", "--json"
        assert is_good(
            json.loads(command("compare", tmp_path / "t.csv", *flags))["models"][0]["score"]
        )
    frame.loc[3, "clip"] = "lost.wav"
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert "t.csv:5: there is no file" in refusal(command, "compare", tmp_path / "t.csv")
    # Names of files that are not there are only names.
    shutil.rmtree(sweeps)
    columns = nabe.compare(tmp_path / "t.csv", models=["knn"]).to_dict()["columns"]
    assert (columns[0]["kind"], columns[0]["used"]) == ("category", False)


def test_an_archive_gives_what_its_folder_does(command, pictures, tmp_path):
    own = table_of(command, "features", pictures).drop(columns="file")
    for form in "zip", "gztar":
        packed = shutil.make_archive(tmp_path / "packed", form, tmp_path, "pictures")
        pd.testing.assert_frame_equal(
            table_of(command, "features", packed).drop(columns="file"), own
        )


def test_a_picture_is_turned_and_flattened_onto_white(command, tmp_path):
    picture, exif = stripes("across", 0), Image.Exif()
    picture.paste("white", (0, 0, 20, 10))
    exif[0x0112] = 8
    clear = picture.convert("RGBA")
    clear.paste((0, 0, 0, 0), (0, 0, 20, 10))
    picture.save(tmp_path / "plain.png")
    picture.save(tmp_path / "lossless.webp", lossless=True)
    picture.rotate(-90).save(tmp_path / "turned.png", exif=exif)
    clear.save(tmp_path / "clear.png")
    assert len(table_of(command, "features", tmp_path).drop(columns="file").drop_duplicates()) == 1


def test_a_picture_that_is_cut_short_or_huge_is_refused(command, tmp_path):
    stripes("down", 0).save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-100])
    assert "cut short" in refusal(command, "features", tmp_path / "a.jpg")
    stripes("down", 0).save(tmp_path / "a.png")
    whole = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + whole[24:29]
    (tmp_path / "a.png").write_bytes(
        whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]
    )
    assert "268 megapixels" in refusal(command, "features", tmp_path / "a.png")


def test_audit_and_the_report_name_misfiled_and_repeated_files(command, pictures, tmp_path):
    stripes("across", 77).save(pictures / "down" / "misfiled.png")
    Image.open(pictures / "down" / "3.png").resize((80, 80)).save(
        pictures / "down" / "again.jpg", quality=95, subsampling=0
    )
    found = nabe.audit(pictures).to_dict()
    assert found["suspects"][0]["name"].endswith("misfiled.png")
    assert any(
        "again.jpg" in it["message"] and "3.png" in it["message"] for it in found["warnings"]
    )
    command("compare", pictures, "--model", "svm", "--report", tmp_path / "r.html")
    gallery = (tmp_path / "r.html").read_text().partition("Worst mistakes")[2].partition("</ul>")[0]
    assert "misfiled.png" in gallery
    assert "data:image/png" in gallery


def test_an_index_of_pictures_is_searched_and_updated_with_pictures(command, pictures, tmp_path):
    command("index", pictures, "-o", tmp_path / "i")
    stripes("down", 50).save(tmp_path / "new.png")
    found = table_of(command, "neighbors", tmp_path / "i", tmp_path / "new.png", "-k", 3)
    assert [Path(name).parent.name for name in found["id"]] == ["down"] * 3
    command("update", tmp_path / "i", tmp_path / "new.png")
    assert table_of(command, "neighbors", tmp_path / "i", tmp_path / "new.png")["distance"][0] == 0
    soundfile.write(tmp_path / "new.wav", clip("rising", 0), RATE)
    assert "this is sound" in refusal(command, "neighbors", tmp_path / "i", tmp_path / "new.wav")


def test_python_and_the_command_share_a_model_of_files(command, sweeps, tmp_path):
    X, y = listing(sweeps)
    model = nabe.AutoClassifier().fit(X, y)
    model.save(tmp_path / "python.nabe")
    found = table_of(command, "predict", tmp_path / "python.nabe", sweeps, "--proba")
    assert_allclose(found["p_rising"], model.predict_proba(X)[:, 1], 1e-9)
    command("train", sweeps, "-o", tmp_path / "command.nabe")
    assert (
        nabe.load(tmp_path / "command.nabe").predict(X.rename(columns={"clip": "file"})).tolist()
        == y
    )


def test_an_index_of_pictures_keeps_its_labels_and_ids(command, pictures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("index", "pictures", "-o", "i")
    assert 'lack their field "label"' in refusal(command, "update", "i", "pictures/down")
    command("update", "i", "./pictures/down", "--label", "upright")
    index = nabe.Index.open("i")
    assert len(index) == 24
    found = index.search([Path("pictures/down/3.png")], 1, where={"label": "upright"})
    assert (found[0][0, 0], found[1][0, 0]) == (0, "pictures/down/3.png")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_files_whose_names_are_not_utf8_stay_apart(command, tmp_path):
    (folder := tmp_path / "some").mkdir()
    for kind, name in ("across", b"caf\xe9.png"), ("down", b"caf\xe8.png"):
        stripes(kind, 0).save(folder / os.fsdecode(name))
    found = table_of(command, "features", folder)
    assert [name[-11:] for name in found["file"]] == [r"caf\xe8.png", r"caf\xe9.png"]
    assert not np.allclose(*found.select_dtypes("number").to_numpy())


def test_a_folder_of_one_file_is_named_and_so_are_equal_files(command, pictures, tmp_path):
    (tmp_path / "one").mkdir()
    for folder in tmp_path / "one", pictures / "down":
        shutil.copy(pictures / "across" / "2.png", folder / "same.png")
    command("train", pictures, "-o", tmp_path / "m")
    assert list(table_of(command, "predict", tmp_path / "m", tmp_path / "one")) == [
        "file",
        "prediction",
    ]
    messages = [it["message"] for it in nabe.audit(pictures).to_dict()["warnings"]]
    assert any("different labels" in it and "same.png" in it and "2.png" in it for it in messages)
