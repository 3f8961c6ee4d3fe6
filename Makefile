PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test stress bench lint docs clients

demo: .venv/installed
	$(BIN)/fairway demo

# ALL=1 adds the slow tests. ARGS go to pytest: `make test ARGS="--engine postgres"`.
test: .venv/ready
	$(BIN)/pytest -n auto $(if $(ALL),,-m "not slow") $(ARGS)

# The long form of each reliability trial, on both engines.
stress: .venv/ready
	STRESS=1 $(BIN)/pytest -n auto -m trial $(ARGS)
	STRESS=1 $(BIN)/pytest -n auto -m trial --engine postgres $(ARGS)

bench: .venv/ready
	$(BIN)/python -m benchmarks $(ARGS)

# Claude Code, Codex and GitHub's schema, for the tests that use them. It needs npm.
clients:
	npm install --prefix tests/clients --no-package-lock --no-audit --no-fund

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/ready
	$(BIN)/python -m tests.support.reference
	$(BIN)/python -m tests.support.contract
	$(BIN)/python -m tests.support.interface

# Fairway alone, so that the demo does not wait for the tools of the tests.
.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.txt --editable .
	touch $@

.venv/ready: .venv/installed
	$(BIN)/pip install --quiet --requirement requirements.txt
	touch $@
