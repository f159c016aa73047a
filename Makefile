PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.DEFAULT_GOAL := help
.PHONY: bench bench-gpu help install demo test chaos lint format head clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

install: $(INSTALLED) ## Build .venv with the product and its development tools

demo: $(INSTALLED) ## Score the example photos on a local Ray, and write report.html
	$(BIN)/sentibank run examples/photos.csv --lake lake
	$(BIN)/sentibank query --lake lake "SELECT file, sentiment, top_anps[:3] AS top_anps FROM results ORDER BY sentiment DESC"
	$(BIN)/sentibank report report.html --lake lake --by subject --title "Example photos"

lint: $(INSTALLED) ## Run ruff, mypy and the import rule
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: lint ## Run the linters and every test
	$(BIN)/python -m pytest

chaos: $(INSTALLED) ## Kill the main job at twenty random moments and compare the lake with a clean one
	$(BIN)/python -m pytest -m slow

format: $(INSTALLED) ## Format the code
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

head: $(INSTALLED) ## Rebuild the default model's head from the ontology and prompts
	$(BIN)/python -m sentibank.models.text_head

clean: ## Remove .venv
	rm -rf $(VENV)

# Peers stay out of the product's environment.
.peers:
	$(PYTHON) -m venv .peers/img2dataset
	.peers/img2dataset/bin/pip install img2dataset==1.47.0
	$(BIN)/python -m pip install --no-deps --target .peers/daft daft

bench: $(INSTALLED) .peers ## Time every path beside its peers (about two hours on two cores)
	$(BIN)/python -m benchmarks.score --images 600
	for kind in camera png mixed; do $(BIN)/python -m benchmarks.score --images 150 --kind $$kind || exit; done
	$(BIN)/python -m benchmarks.ingest --images 20000
	$(BIN)/python -m benchmarks.ingest --images 12000 --latency 0.1
	$(BIN)/python -m benchmarks.ingest --images 800 --kind camera
	$(BIN)/python -m benchmarks.ingest --images 4000 --kind png
	$(BIN)/python -m benchmarks.ingest --images 8000 --kind mixed
	$(BIN)/python -m benchmarks.ingest --memory
	$(BIN)/python -m benchmarks.near_duplicates
	$(BIN)/python -m benchmarks.everyday
	$(BIN)/python -m benchmarks.wide

bench-gpu: $(INSTALLED) .peers ## The same for scoring and training on a GPU
	$(BIN)/python -m benchmarks.score --gpu
	taskset -c 0-3 $(BIN)/python -m benchmarks.score --gpu
	$(BIN)/python -m benchmarks.train
	$(BIN)/python -m benchmarks.train --recipe finetune --batch-size 64
	$(BIN)/python -m benchmarks.precision
