PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# Each pytest worker has one core, so further torch threads would only contend.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

.PHONY: bundle bundle-all test test-all lint docs benchmark

bundle: $(VENV)/has-base
	$(BIN)/python bundle.py $(if $(DATA),--data "$(DATA)")

bundle-all: $(VENV)/has-dev
	$(BIN)/python bundle.py --all $(if $(DATA),--data "$(DATA)")

test: $(VENV)/has-test
	$(PYTEST) -m "not full"

test-all: $(VENV)/has-dev
	$(PYTEST)

lint: $(VENV)/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/has-dev
	$(BIN)/python scripts/generate_reference.py
	$(BIN)/zensical build --strict

benchmark: $(VENV)/has-dev
	$(BIN)/python -m benchmarks

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-base: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/has-test: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -e ".[test]"
	touch $@ $(VENV)/has-base

$(VENV)/has-dev: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	touch $@ $(VENV)/has-test $(VENV)/has-base
