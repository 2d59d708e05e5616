PYTHON ?= python3
BIN := .venv/bin
LOWEST := build/lowest
EXTRAS := ctranslate2,docs,gguf,import,onnx,serve,tensorboard,dev

.PHONY: demo setup test test-slow test-lowest test-windows lint docs lock reference

demo: .venv/.core
	$(BIN)/toushi demo

setup: .venv/.all

# Many tests start the command, and some shells forbid Python to keep what it compiles.
# Threads that spin in one test process take the core from the other.
test: MARKS := not slow
test-slow: MARKS := slow
test test-slow: setup
	$(BIN)/python -m compileall -q src
	GOMP_SPINCOUNT=3000 $(BIN)/pytest -q -n 2 --dist worksteal -m '$(MARKS)'

# All the tests, with each dependency at the lowest version that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	grep -oE '[a-z][a-z0-9_-]*>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > $(LOWEST)/floors.txt
	$(LOWEST)/bin/python -m pip install --quiet -c $(LOWEST)/floors.txt -e '.[$(EXTRAS)]'
	$(LOWEST)/bin/pytest -q -n 2 --dist worksteal

# Windows' Python and torch, under Wine. .ci/wine says which programs it needs.
test-windows: ARGS := -n 2 --dist worksteal
test-windows:
	.ci/wine -m pytest -q $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site, in build/site. A broken link or a page outside the menu is an error.
docs: setup
	$(BIN)/mkdocs build

reference: setup
	$(BIN)/python docs/reference/generate.py

# Needs uv. One lock serves Linux, macOS and Windows.
lock:
	echo 'torch==2.13.0' | uv pip compile pyproject.toml --all-extras --universal --quiet \
		--python-version 3.11 --constraint - --no-annotate --no-header -o requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "toushi needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# The lock is a constraint, so pip installs only what this machine's build of torch needs.
.venv/.core: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c requirements.lock -e .
	@touch $@

.venv/.all: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c requirements.lock -e '.[$(EXTRAS)]'
	@touch .venv/.core $@
