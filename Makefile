PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint floors

demo: .venv/product-installed
	$(BIN)/chamber demo $(ARGS)

test: .venv/tools-installed
	$(BIN)/python -m pytest --numprocesses auto $(ARGS)

lint: .venv/tools-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The lowest declared version of every dependency. ARGS=--suite runs all the tests on them too.
floors:
	$(PYTHON) .ci/floors.py $(ARGS)

.venv/product-installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv, which takes a minute the first time"
	$(INSTALL) --editable .
	touch $@

.venv/tools-installed: .venv/product-installed
	$(INSTALL) --editable '.[dev,futures,cluster]'
	touch $@
