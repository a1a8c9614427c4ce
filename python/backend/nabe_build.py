"""The build backend: maturin's, with the native `nabe` command added to each wheel.

maturin puts a library or a program in a wheel, but not both, and a command that is a Python entry
point has to start Python first.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import maturin

Settings = Mapping[str, Any] | None

build_sdist = maturin.build_sdist
get_requires_for_build_editable = maturin.get_requires_for_build_editable
get_requires_for_build_sdist = maturin.get_requires_for_build_sdist
get_requires_for_build_wheel = maturin.get_requires_for_build_wheel
prepare_metadata_for_build_editable = maturin.prepare_metadata_for_build_editable
prepare_metadata_for_build_wheel = maturin.prepare_metadata_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return _build(maturin.build_wheel, wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return _build(maturin.build_editable, wheel_directory, config_settings, metadata_directory)


def _build(
    build: Callable[[str, Settings, str | None], str],
    destination: str,
    settings: Settings,
    metadata: str | None,
) -> str:
    _prepare_environment()
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, build(scratch, settings, metadata))
        command = _build_command(maturin.get_maturin_pep517_args(settings))
        _wheel("unpack", library, "--dest", scratch)
        library.unlink()
        (tree,) = Path(scratch).iterdir()
        scripts = tree / f"{tree.name}.data" / "scripts"
        scripts.mkdir(parents=True)
        shutil.copy(command, scripts)
        _wheel("pack", tree, "--dest-dir", scratch)
        # Packing may put the tags in another order than maturin's.
        (whole,) = Path(scratch).glob("*.whl")
        shutil.copy(whole, Path(destination, whole.name))
    return whole.name


def _prepare_environment() -> None:
    """Set for both builds what maturin would set for its own, so that they share their work."""
    if not shutil.which("cargo") and not os.environ.get("MATURIN_NO_INSTALL_RUST"):
        from puccinialin import setup_rust

        os.environ.update(setup_rust())
    if sys.platform == "darwin":
        os.environ.setdefault("MACOSX_DEPLOYMENT_TARGET", "11.0")
        flags = "-C link-arg=-undefined -C link-arg=dynamic_lookup"
        os.environ.setdefault("CARGO_BUILD_RUSTFLAGS", flags)


def _build_command(maturin_arguments: list[str]) -> str:
    """Build the command with those of maturin's arguments that are Cargo's, and give its path."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    options = ["config", "jobs", "profile", "target", "target-dir"]
    flags = ["frozen", "ignore-rust-version", "locked", "offline"]
    for option in options:
        parser.add_argument(f"--{option}", dest=option, action="append", default=[])
    given = vars(parser.parse_known_args(maturin_arguments)[0])
    given["profile"] = given["profile"] or ["release"]

    # Naming nabe-py too gives every dependency the features that it was just built with.
    line = ["cargo", "build", "--package=nabe-cli", "--package=nabe-py", "--bin=nabe"]
    line += ["--features=nabe-py/encoder", "--message-format=json-render-diagnostics"]
    line += [f"--{option}={value}" for option in options for value in given[option]]
    line += [f"--{flag}" for flag in flags if f"--{flag}" in maturin_arguments]
    messages = subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    (path,) = filter(None, (json.loads(message).get("executable") for message in messages))
    return path


def _wheel(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "wheel", *arguments], check=True)
