PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test test-all lint bench docs

demo: .venv/installed
	$(BIN)/fraudfold demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadgroup -q -m 'not slow'

test-all: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadgroup -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-bench
	set -e; for name in metrics reading searches commands rules scale; do $(BIN)/python benchmarks/$$name.py; done

docs: .venv/installed-dev
	$(BIN)/python docs/build.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[$*]'
	touch $@
