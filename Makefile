PYTHON ?= python3
TEXT ?= 鲁迅曾在北京大学任教。
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint wheel

demo: .venv/base
	@$(BIN)/mingshi tag "$(TEXT)"

test: .venv/dev
	$(BIN)/pytest -q

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check src tests benchmarks scripts
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Install a built wheel with no extras, away from the checkout, and run the main job there.
wheel: $(BIN)/python
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir "$$scratch" .; \
	$(PYTHON) -m venv "$$scratch/env"; \
	"$$scratch/env/bin/python" -m pip install --quiet --constraint constraints.txt "$$scratch"/*.whl; \
	cd "$$scratch"; PATH="$$scratch/env/bin:$$PATH"; \
	mingshi tag "$(TEXT)" -o gold.jsonl; \
	mingshi train gold.jsonl -o model.mingshi; \
	mingshi train gold.jsonl --start-from built-in -o adapted.mingshi; \
	mingshi evaluate gold.jsonl -m model.mingshi --report report.html; \
	mingshi tag -m model.mingshi --rules numbers "1926年，$(TEXT)" | grep DATE

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	@touch $@
