# Each target sets up what it needs in .venv. Choose the interpreter with `make PYTHON=python3.13 ...`.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Each worker trains and compiles for itself, so more than two seldom pay.
TESTS ?= --numprocesses 2 --dist loadfile

.PHONY: demo test lint clean
.NOTPARALLEL:

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

test: $(VENV)/.test
	$(BIN)/python -m pytest $(TESTS) $(ONLY)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" .ci/typecheck

clean:
	rm -rf $(VENV) build dist phonotrellis.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
	"error: Python 3.11 or later is needed; name one with make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
