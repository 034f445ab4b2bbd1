PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slurm bench results

demo: .venv/installed
	$(BIN)/cuvbench run demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2

test-slurm: .venv/installed-dev
	tests/slurm/run.sh

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks

results: .venv/installed
	$(BIN)/python -m benchmarks.publish

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
