PYTHON ?= python3
SOAK_SECONDS ?= 600
FUZZ_SECONDS ?= 180

# Work on the code is interpreted, in .venv. With COMPILED=1, test and soak use the wheel instead,
# installed in an environment for each version of Python. bench does so unless COMPILED=0.
COMPILED_ENV ?= .compiled/$(shell $(PYTHON) -c 'import sys; print("%d.%d" % sys.version_info[:2])')
COMPILED_ENV := $(abspath $(COMPILED_ENV))
ENV := $(if $(filter 1,$(COMPILED)),$(COMPILED_ENV),.venv)
BENCH_ENV := $(if $(filter 0,$(COMPILED)),.venv,$(COMPILED_ENV))

export PATH := $(CURDIR)/.tools/bin:$(PATH)
# With this set, a test fails if it meets a proxy that runs interpreted.
export TESTED_WHEEL_FOLDER := $(if $(filter 1,$(COMPILED)),$(COMPILED_ENV)/wheel)

.PHONY: demo test lint docs compiled bench soak fuzz

demo: .venv/.installed
	.venv/bin/firescreen serve --demo

test: $(ENV)/.installed-dev
	$(ENV)/bin/pytest --numprocesses 3 $(TESTS)

lint: .venv/.installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-logo

docs: .venv/.installed
	.venv/bin/python -m docgen

compiled: $(COMPILED_ENV)/.installed-dev
	$(COMPILED_ENV)/bin/firescreen --version

bench: $(BENCH_ENV)/.installed-dev
	$(BENCH_ENV)/bin/python -m bench $(SUITES) $(addprefix --against ,$(AGAINST))

soak: $(ENV)/.installed-dev
	$(ENV)/bin/python -m tests.soak --seconds $(SOAK_SECONDS)

fuzz: .venv/.installed-dev
	.venv/bin/pip install --quiet --requirement tests/fuzz/requirements.txt
	.venv/bin/python -m tests.fuzz --seconds $(FUZZ_SECONDS)

.venv/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint requirements.txt --editable .
	touch $@

.venv/.installed-dev: .venv/.installed $(wildcard requirements*.txt)
	.venv/bin/pip install --quiet --requirement requirements-dev.txt
	touch $@

$(COMPILED_ENV)/.libraries: $(wildcard requirements*.txt) tests/support/wheel_first.py
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement requirements-dev.txt
	site=$$(echo $(@D)/lib/*/site-packages) && cp tests/support/wheel_first.py $$site && \
	  echo 'import wheel_first; wheel_first.hide("$(CURDIR)")' > $$site/wheel_first.pth
	touch $@

SOURCE := hatch_build.py pyproject.toml $(shell find -L proxy -name __pycache__ -prune -o -print)

# The wheel is built from the source archive, which proves that the archive is whole.
$(COMPILED_ENV)/.installed-dev: $(COMPILED_ENV)/.libraries $(SOURCE)
	rm -rf $(@D)/wheel
	FIRESCREEN_BUILD=compiled $(@D)/bin/python -m build --quiet --no-isolation --outdir $(@D)/wheel
	$(@D)/bin/pip install --quiet --no-deps --force-reinstall $(@D)/wheel/*.whl
	touch $@
