PYTHON ?= python3
BIN := .venv/bin
SOAK_SECONDS ?= 600
FUZZ_SECONDS ?= 180

export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test lint docs bench soak fuzz

demo: .venv/.installed
	$(BIN)/firescreen serve --demo

test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 3

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: .venv/.installed
	$(BIN)/python -m docgen

bench: .venv/.installed-dev
	$(BIN)/python -m bench $(SUITES)

soak: .venv/.installed-dev
	$(BIN)/python -m tests.soak --seconds $(SOAK_SECONDS)

fuzz: .venv/.installed-dev
	$(BIN)/pip install --quiet --requirement tests/fuzz/requirements.txt
	$(BIN)/python -m tests.fuzz --seconds $(FUZZ_SECONDS)

.venv/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.txt --editable .
	touch $@

.venv/.installed-dev: .venv/.installed requirements-dev.txt
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@
