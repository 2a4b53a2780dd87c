name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    name: Every check, on x86-64 with GCC
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2 # For actionlint.
      - run: .ci/run

  tests:
    name: Tests on ${{ matrix.runner }} with ${{ matrix.compiler }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, compiler: clang }
          - { runner: ubuntu-24.04-arm, compiler: gcc }
          - { runner: ubuntu-24.04-arm, compiler: clang }
    env:
      CC: ${{ matrix.compiler }}
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update
      - run: >-
          sudo apt-get install --yes --no-install-recommends
          clang ninja-build python3-dev python3-venv locales-all ocl-icd-libopencl1 pocl-opencl-icd
      - run: make run
      - run: make test

  wheels:
    name: Wheels on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v4
      - run: pipx run 'cibuildwheel>=3,<4' --output-dir wheelhouse
      # The Pythons of a manylinux image have no shared library, so a C program cannot run there.
      - name: Run a C program on the wheel for the system's Python
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends libpython3.12t64 python3-venv
          /usr/bin/python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install wheelhouse/*-cp312-cp312-*.whl
          make -C examples_c run NNAPI_PY="$RUNNER_TEMP/venv/bin/nnapi-py"
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.runner }}
          path: wheelhouse/*.whl

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
