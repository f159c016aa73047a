PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.DEFAULT_GOAL := help
.PHONY: help install demo test lint format head clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

install: $(INSTALLED) ## Build .venv with the product and its development tools

demo: $(INSTALLED) ## Score the example photos on a local Ray
	$(BIN)/sentibank run examples/photos.csv --lake lake
	$(BIN)/sentibank query --lake lake "SELECT file, sentiment, top_anps[:3] AS top_anps FROM results ORDER BY sentiment DESC"

lint: $(INSTALLED) ## Run ruff, mypy and the import rule
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: lint ## Run the linters and every test
	$(BIN)/python -m pytest

format: $(INSTALLED) ## Format the code
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

head: $(INSTALLED) ## Rebuild the default model's head from the ontology and prompts
	$(BIN)/python -m sentibank.models.text_head

clean: ## Remove .venv
	rm -rf $(VENV)
