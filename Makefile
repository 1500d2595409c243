PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint frontend benchmark

demo: $(VENV)/base-installed
	$(BIN)/acinus demo

test: $(VENV)/dev-installed
	$(BIN)/pytest --numprocesses auto

lint: $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

frontend:
	cd frontend && npm ci --no-audit --no-fund && npm run check && npm run build

benchmark: $(VENV)/dev-installed
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[train,cluster,dev]"
	touch $@ $(VENV)/base-installed
