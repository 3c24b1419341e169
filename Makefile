PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-live test-lowest lint gate baseline bench

run: $(VENV)/.base  ## Run the example suites.
	$(BIN)/evalrun suite $(ARGS)

test: $(VENV)/.dev  ## Needs no network beyond installing.
	$(BIN)/python -m compileall -q evalrun
	$(BIN)/pytest -q -n auto $(ARGS)

test-live: $(VENV)/.live  ## Needs a model at EVALRUN_BASE_URL, named by EVALRUN_MODEL.
	$(BIN)/pytest -q -m live $(ARGS)

test-lowest: | $(BIN)/python  ## Run the tests on the lowest versions that pyproject.toml allows.
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip compile --quiet --python $(BIN)/python --resolution lowest-direct --no-deps pyproject.toml \
		--extra pdf --extra dask --output-file $(VENV)/lowest/lowest.txt
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest/bin/python --constraints $(VENV)/lowest/lowest.txt --editable ".[dev]"
	$(VENV)/lowest/bin/pytest -q -n auto $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gate: $(VENV)/.base  ## Hold the example suites to the committed baseline, write reports/, and try their gates.
	$(BIN)/evalrun suite --baseline .ci/baseline.json --json reports/results.json --junit reports/junit.xml \
		--markdown reports/summary.md --csv reports/trials.csv --html reports/report.html
	$(BIN)/evalrun controls latest --baseline .ci/baseline.json

baseline: $(VENV)/.base  ## Accept today's verdicts on the example suites.
	$(BIN)/evalrun suite --quiet
	$(BIN)/evalrun baseline latest --output .ci/baseline.json

bench: $(VENV)/.base  ## Time evalrun against its peers.
	$(BIN)/python perf/bench.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

extras.dev := [dev]
extras.live := [dev,embeddings,local]
$(VENV)/.base $(VENV)/.dev $(VENV)/.live: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(extras$(suffix $@))"
	touch $@ $(VENV)/.base
