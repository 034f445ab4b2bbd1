# Not the newest Python, for which onnxruntime has no build. `make PYTHON=...` chooses another.
PYTHON_VERSION := $(shell cat .python-version)

ifeq ($(OS),Windows_NT)
PYTHON ?= py -$(PYTHON_VERSION)
BIN := .venv/Scripts
else
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
endif

# pip would compile every library on one core, with its tests and hundreds of models. Like pip, this ignores files that fail.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x 'site-packages.(.*\Wtests\W|transformers.models.(?!auto))' .venv || true

.PHONY: demo links test check pytest test-gpu test-slurm bench results

demo: .venv/installed
	$(BIN)/cuvbench run demo

# The static checks use one core, so the tests run beside them.
test: links .venv/installed-dev
	$(MAKE) --no-print-directory --jobs 2 check pytest

check: links .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each process has one core, and takes neighbouring tests, so that few fixtures are made twice.
pytest: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

# Without the links in cuvbench/, mypy and import-linter would pass after reading almost nothing.
links:
	@test -d cuvbench/core || { echo "This checkout has no symbolic links, which the checks need." \
		"Clone it again with: git clone -c core.symlinks=true" >&2; exit 1; }

test-gpu: .venv/installed-dev
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no GPU here.')"
	$(BIN)/pytest -m gpu

test-slurm: .venv/installed-dev
	tests/slurm/run.sh

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks

results: .venv/installed
	$(BIN)/python -m benchmarks.publish

.venv/pyvenv.cfg:
	@$(PYTHON) -c "" || { echo "cuvbench needs Python $(PYTHON_VERSION). Install it, or give its path:" \
		"make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --no-compile --editable .
	$(COMPILE)
	touch $@

.venv/installed-dev: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	$(COMPILE)
	touch $@ .venv/installed
