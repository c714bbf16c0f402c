PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export DAGSTER_DISABLE_TELEMETRY := 1

.PHONY: install demo lint test test-real test-cluster test-browser test-engines bench

install: $(VENV)/.installed

demo: install
	$(BIN)/edgekeeper demo $(ARGS)

lint: $(VENV)/.developer
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry orchestration jobs assets resources

test: $(VENV)/.developer
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# Needs Node 22.
test-real: $(VENV)/.developer .tools/node/.installed
	$(BIN)/pytest -m real $(ARGS)

# Needs Node 22, PostgreSQL and Redis.
test-cluster: $(VENV)/.developer .tools/node/.installed
	$(BIN)/pytest -m cluster $(ARGS)

# Needs Chromium.
test-browser: $(VENV)/.developer
	$(BIN)/pytest -m browser $(ARGS)

# The last three in one run.
test-engines: $(VENV)/.developer .tools/node/.installed
	$(BIN)/pytest -m 'real or cluster or browser' $(ARGS)

# Needs Node 22, MinIO and micromamba.
bench: $(VENV)/.developer .tools/node/.installed .tools/dlt/.installed .tools/duckdb/.installed
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

$(VENV)/.developer: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev,cluster]'
	touch $(VENV)/.installed $@

.tools/node/.installed: tests/engines/package.json
	mkdir -p .tools/node
	cp $< .tools/node/
	cd .tools/node && npm install --no-audit --no-fund --no-package-lock --loglevel=error
	touch $@

.tools/dlt/.installed: benchmarks/dlt-requirements.txt
	$(PYTHON) -m venv .tools/dlt
	.tools/dlt/bin/pip install --quiet -r $<
	touch $@

.tools/duckdb/.installed:
	micromamba create --yes --quiet -p $(CURDIR)/.tools/duckdb -c conda-forge duckdb-cli=1.5.1 duckdb-extension-httpfs=1.5.1
	touch $@
