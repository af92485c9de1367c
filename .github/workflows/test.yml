name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  quick:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.14", "3.15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Windows'
        run: choco install make --no-progress
      - run: make test PYTHON=python

  # The other tests on 3.14, with bundles rehearsed on 3.12. Those that read the public data sets skip.
  full:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: |
            3.12
            3.14
      - name: Install the packages of the default Codabench image
        run: |
          python3.12 -m venv .venv-stock
          .venv-stock/bin/python -m pip install --quiet --requirement .ci/stock-image.txt
      - name: Install LaTeX, and allow the network namespace in which rehearsals run offline
        run: |
          sudo apt-get update --quiet
          sudo apt-get install --yes --quiet --no-install-recommends texlive-latex-extra
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make lint PYTHON=python3.14
      - name: Install spaCy's pipelines
        run: |
          .venv/bin/python -m spacy download en_core_web_sm
          .venv/bin/python -m spacy download es_core_news_md
      - run: make test-all
        env:
          PYTEST_ADDOPTS: -m full
          STOCK_PYTHON: ${{ github.workspace }}/.venv-stock/bin/python
