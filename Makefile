# Each target makes the virtual environment if it is missing.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: example test lint

example: $(VENV)/.example
	$(BIN)/pytest --eval-contract example_project

# The tests start many processes that write no bytecode. Each would otherwise compile the source and pytest's plugins.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q src
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.example: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet torch==2.13.0 --editable ".[torch]"
	touch $@

# uv installs this many packages several times faster than pip. pip still brings torch, from wherever it is set up to
# find it. Compiling only saves time, so a file that does not compile is no failure.
$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --no-deps torch==2.13.0 uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[dev]"
	-$(BIN)/python -m compileall -qq -j0 -x "/tests/|/testing/_internal/" $(VENV)/lib
	touch $@ $(VENV)/.example
