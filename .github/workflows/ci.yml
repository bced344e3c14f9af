name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Lint and test, as root because the crash tests mount file systems
        run: sudo env "PATH=$PATH" "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" bash .ci/run

  windows-tests:
    runs-on: windows-2025
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Test, skipping what needs Linux or Vulkan
        shell: bash
        run: |
          unset CI
          python scripts/launch.py --with test pytest -n auto -m "not slow and not gpu"
      - name: Run the demo from the checkout
        shell: cmd
        run: install.bat --demo

  kernels:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - run: d4r-release kernels --out build/kernels
      - uses: actions/upload-artifact@v4
        with:
          name: kernels
          path: build/kernels

  zips:
    needs: kernels
    strategy:
      fail-fast: false
      matrix:
        include:
          # A Linux zip needs the glibc that it was built with, so this is the oldest runner.
          - os: ubuntu-22.04
            install: ./install.sh
          - os: windows-2025
            install: ./install.bat
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: kernels
          path: build/kernels
      - run: pip install -e ".[freeze]"
      - run: d4r-release build --kernels build/kernels --out dist
      - name: Run the demo from the zip
        run: |
          python -m zipfile -e dist/*.zip build/unpacked
          cd build/unpacked/d4r-suite
          chmod +x ${{ matrix.install }}
          ${{ matrix.install }} --demo
      - uses: actions/upload-artifact@v4
        with:
          name: zip-${{ matrix.os }}
          path: dist
