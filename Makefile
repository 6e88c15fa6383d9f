PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test docs bench constraints

demo: $(VENV)/.product
	$(BIN)/fhat compare Auto "mpg ~ horsepower + weight + year" --report demo.html

test: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -q -n auto --dist loadgroup

docs: $(VENV)/.development
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --quiet

# JOBS="lm knn" runs only the jobs whose names hold those words.
bench: $(VENV)/.development $(PEERS)/.installed
	$(BIN)/python -m benchmarks --peers $(PEERS)/bin/python $(JOBS)
ifndef JOBS
	@echo && $(BIN)/python -m benchmarks.processes
	@echo && $(BIN)/python -m benchmarks.everyday
endif

constraints: $(VENV)/.development
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

$(VENV)/.development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[dev]"
	touch $@

$(PEERS)/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet -r benchmarks/peers.txt
	touch $@
