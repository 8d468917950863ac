PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint bench

demo: $(VENV)/.base
	$(BIN)/evoframe fit wdbc --seed 0
	$(BIN)/evoframe fit wine --model elm --seed 0

test: lint
	$(BIN)/pytest -q -n 2

test-slow: $(VENV)/.dev
	$(BIN)/pytest -q -m slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs the papers' data sets, about two hours, and an otherwise idle machine.
BENCHMARKS := surface_speed elm_speed de_speed outside_checks parallel scale \
	surface_shapes surface_quality elm_quality elm_rule

bench: $(VENV)/.bench
	set -e; for name in $(BENCHMARKS); do echo "## $$name"; $(BIN)/python scripts/benchmarks/$$name.py; done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@ $(VENV)/.base

include versions.mk
include docs.mk
