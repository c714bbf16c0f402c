PYTHON ?= python3
BIN := .venv/bin
export DAGSTER_DISABLE_TELEMETRY := 1

.PHONY: install demo lint test test-real test-cluster test-browser bench

install: .venv/.installed

demo: install
	$(BIN)/edgekeeper demo $(ARGS)

lint: .venv/.developer
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry orchestration jobs assets resources

test: .venv/.developer
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# Needs Node 22.
test-real: .venv/.developer .tools/node/.installed
	$(BIN)/pytest -m real $(ARGS)

# Needs Node 22, PostgreSQL and Redis.
test-cluster: .venv/.developer .tools/node/.installed
	$(BIN)/pytest -m cluster $(ARGS)

# Needs Chromium.
test-browser: .venv/.developer
	$(BIN)/pytest -m browser $(ARGS)

# Needs Node 22 and MinIO.
bench: .venv/.developer .tools/node/.installed .tools/dlt/.installed
	$(BIN)/python -m benchmarks $(ARGS)

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.developer: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev,cluster]'
	touch .venv/.installed $@

.tools/node/.installed: tests/engines/package.json
	mkdir -p .tools/node
	cp $< .tools/node/
	cd .tools/node && npm install --no-audit --no-fund --no-package-lock --loglevel=error
	touch $@

.tools/dlt/.installed: benchmarks/dlt-requirements.txt
	$(PYTHON) -m venv .tools/dlt
	.tools/dlt/bin/pip install --quiet -r $<
	touch $@
