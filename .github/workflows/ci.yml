name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run

  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Test the Rust crates, but for the test that needs Chromium
        run: cargo test --locked --workspace --exclude nabe-fuzz -- --skip browser
      - name: Build the wheel
        # On Linux this runs in a manylinux container, where the build backend installs Rust.
        run: pip install cibuildwheel && cibuildwheel --output-dir dist
      - name: Test the wheel
        run: |
          pip install "$(ls dist/*.whl)[dask,test]"
          pytest
      - name: Test beside the oldest and newest dependencies, and build the source archive
        if: matrix.os == 'ubuntu-latest'
        run: |
          scripts/test-versions oldest dist/*.whl
          scripts/test-versions newest dist/*.whl
          pip install build && python -m build --sdist
      - name: Take the command out of the wheel
        # An archive keeps the permission to run, which an artifact loses.
        run: |
          python -m zipfile --extract dist/*.whl unpacked
          mv unpacked/*.data/scripts nabe
          chmod +x nabe/*
          mv unpacked/*.dist-info/licenses nabe
          tar -czf "dist/command-$RUNNER_OS-$RUNNER_ARCH.tar.gz" nabe
      - uses: actions/upload-artifact@v4
        with:
          name: nabe-${{ matrix.os }}
          path: dist
