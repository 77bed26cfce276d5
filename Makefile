PYTHON ?= python3
BIN := .venv/bin
PYTHON_VERSION := $(shell cat .python-version)
# Named for the version, so that a .venv on another version is never up to date.
INSTALL_STAMP := .venv/installed-$(PYTHON_VERSION)
# The uv on PATH if it runs (a pyenv shim may not), or else a private copy installed with $(PYTHON).
UV := $(or $(shell uv --version >/dev/null 2>&1 && command -v uv),.uv/bin/uv)

.PHONY: faults accuracy install demo test test-slow test-browser test-wheel lint bench bench-quick pins

install: $(INSTALL_STAMP)

# Run from /, because a pyenv shim fails here when the version in .python-version is not installed.
.uv/bin/uv:
	@cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	@.uv/bin/python -m pip install --quiet uv >&2

# uv finds the interpreter in .python-version, or downloads it. A .venv on another version is replaced.
$(INSTALL_STAMP): pyproject.toml requirements-dev.txt | $(UV)
	@echo "Installing into .venv ..." >&2
	@$(BIN)/python -V 2>/dev/null | grep -qF " $(PYTHON_VERSION)." || $(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv
	@$(UV) pip install --quiet --python $(BIN)/python -r requirements-dev.txt -e . >&2
	@touch $@

demo: install
	@$(BIN)/python manage.py demo $(if $(PORT),--port $(PORT))

# One process a core. Each needs a Redis database of its own, and Redis has 16.
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

test: install
	$(PYTEST) --ignore tests/browser -m "not slow"

# The tests that start real PropFlow and Temporal servers.
test-slow: install
	$(PYTEST) --ignore tests/browser -m slow

# Needs Chromium on PATH, or Playwright's own.
test-browser: install
	$(PYTEST) tests/browser

test-wheel: | $(UV)
	.ci/check-install $(abspath $(UV))

# Needs PostgreSQL, Redis and the Temporal CLI installed, and starts its own of each.
faults: install
	$(BIN)/pytest -q -s tests/faults/fault_injection.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

# semantic-router pins an older tokenizers, so the comparison gets an environment of its own.
accuracy: install
	@$(UV) venv --quiet --allow-existing --python $(BIN)/python .venv/baselines
	@$(UV) pip install --quiet --python .venv/baselines/bin/python -r requirements.txt semantic-router==1.1.1 --overrides requirements.txt
	@.venv/baselines/bin/python -m benchmarks.accuracy --baselines

# Packages that only the benchmarks need.
.venv/installed-bench: $(INSTALL_STAMP) requirements-bench.txt
	@$(UV) pip install --quiet --python $(BIN)/python -r requirements-bench.txt >&2
	@touch $@

bench: .venv/installed-bench
	@$(BIN)/python -m benchmarks.accuracy
	@$(BIN)/python -m benchmarks.runner $(ARGS)

bench-quick: .venv/installed-bench
	@$(BIN)/python -m benchmarks.runner --quick $(ARGS)

# Run after changing the dependencies in pyproject.toml.
PIN := $(UV) pip compile pyproject.toml --quiet --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate
pins: install
	$(PIN) --upgrade --extra dev -o requirements-dev.txt
	$(PIN) -c requirements-dev.txt --upgrade -o requirements.txt
	$(PIN) -c requirements-dev.txt --upgrade --extra bench -o requirements-bench.txt
