# Each target sets up what it needs, in .venv. Only Python 3.11 or later is assumed.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint wheel bench

demo: .venv/core
	$(BIN)/fairpath demo

test: .venv/dev
	$(BIN)/pytest -rs --numprocesses 2 --dist loadgroup

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/sqlfluff lint sql

wheel: .venv/dev
	$(BIN)/python -m build --outdir dist

bench: .venv/dev
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.inference

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

# PySpark is large, and of no use without Java. Its tests skip, and say so, when it is absent.
.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[dev$(if $(shell command -v java),$(comma)spark)]"
	touch $@ .venv/core

comma := ,
