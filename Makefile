PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: demo test bench reproduce lint lock

# The demo does not wait for the pretrained forecaster's weights, and works without them.
demo: .venv/runtime
	@HF_HUB_DISABLE_PROGRESS_BARS=1 $(BIN)/softgauge weights fetch & trap "kill $$! 2>/dev/null || true" EXIT; trap : INT TERM; \
	SOFTGAUGE_HOME=.demo SOFTGAUGE_LOG_LEVEL=$${SOFTGAUGE_LOG_LEVEL:-warning} $(BIN)/softgauge serve --demo --port $(PORT)

test: .venv/dev
	$(BIN)/pytest -n auto

# NAMES picks races or papers, as in `make bench NAMES="gpr upload"`; NAMES=--help lists them.
bench: .venv/dev
	@$(BIN)/python -m benchmarks $(NAMES)

reproduce: .venv/dev
	@$(BIN)/python -m benchmarks.papers $(NAMES)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what pyproject.toml asks for, on every platform. Needs uv.
LOCK := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(LOCK) -o requirements.lock
	$(LOCK) --group dev -c requirements.lock -o requirements-dev.lock

.venv/runtime: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps -r requirements.lock -e .
	touch $@

.venv/dev: .venv/runtime requirements-dev.lock
	$(BIN)/pip install --quiet --no-deps -r requirements-dev.lock
	touch $@
