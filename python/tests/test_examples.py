"""The guide's examples run as written, and its commands print what it shows.

`UPDATE_DOCS=1 pytest python/tests/test_examples.py` rewrites that output, and the pictures.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/guide/*.md"))]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
IS_UPDATE = "UPDATE_DOCS" in os.environ


def untimed(text):
    """Times differ from run to run, and the padding around them does too."""
    return re.sub(r"<?[\d.]+ m?s\b", "", text).split()


def session(block):
    """The commands of a block, each followed by what it prints."""
    shown = ""
    for line in re.findall(r"^\$ (.*)", block, re.MULTILINE):
        command = line.replace("nabe", f'"{sys.executable}" -m nabe', 1)
        done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        shown += f"$ {line}\n{done.stdout}"
    return shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_real_output(page, tmp_path, monkeypatch):
    subprocess.run([sys.executable, ROOT / "examples/samples.py", tmp_path], check=True)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {}
    blocks = BLOCK.findall(text)
    assert blocks[0][0] == "console"
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif untimed(printed := session(code)) != untimed(code):
            assert IS_UPDATE, f"{page.name} should show:\n{printed}"
            text = text.replace(code, printed, 1)
            page.write_text(text, "utf-8")
    for picture in re.findall(r"\]\(\.\./images/(.*?)\)", text):
        assert Path(picture).stat().st_size > 1000
        if IS_UPDATE:
            shutil.copy(picture, ROOT / "docs/images")


def test_every_warning_code_is_explained():
    source = (ROOT / "crates/nabe-core/src/warning.rs").read_text("utf-8")
    variants = re.findall(
        r"^    (\w+),$", source.split("pub enum Code")[1].split("}")[0], re.MULTILINE
    )
    codes = [re.sub(r"(?<=.)([A-Z])", r"-\1", name).lower() for name in variants]
    page = (ROOT / "docs/reference/warnings.md").read_text("utf-8")
    assert "leak" in codes
    assert [code for code in codes if f"`{code}`" not in page] == []
