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
      - name: Build the command
        run: cargo build --locked --release
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          args: --locked --release --out dist --target-dir target/wheel
          manylinux: "2_28"
          rust-toolchain: "1.95"
      - name: Test the wheel
        run: |
          pip install "$(ls dist/*.whl)[dask,test]"
          pytest
      - uses: actions/upload-artifact@v4
        with:
          name: nabe-${{ matrix.os }}
          path: |
            dist/*.whl
            target/release/nabe
            target/release/nabe.exe
