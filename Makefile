PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python .venv --constraints requirements.lock

.PHONY: docs demo test chaos bench lint screenshots release-data lock

# PORT and TOWPATH_HOME choose the port and the data folder.
demo: .venv/.server
	@exec $(BIN)/towpath-server demo

# ARGS goes to pytest, as in: make test ARGS='-x tests/dlq'. Each worker starts its own servers,
# and most tests wait on them, so more workers than cores pay off.
WORKERS ?= 3
test: lint
	@$(BIN)/python -m tests.support.browser
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile $(ARGS)

# The long fault run. For a shorter one: make chaos ARGS='--seed 2 --records 50000 --faults 8'
chaos: .venv/.tests
	@$(BIN)/python -m tests.chaos $(ARGS)

# Towpath beside its peers. For one row: make bench ARGS='per-record --repeats 1'
bench: .venv/.tests
	@$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/.tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	@# The check needs no database, so its warning that none answers is silenced.
	DJANGO_SETTINGS_MODULE=tests.settings $(BIN)/python -W 'ignore:Got an error checking' \
		manage.py makemigrations --check --dry-run

# Runs a fresh demo, and rewrites docs/images/.
screenshots: .venv/.tests
	@$(BIN)/python -m tests.support.browser
	$(BIN)/python -m tests.browser.screenshots

# Runs a fresh demo, and stores its database for the upgrade test.
release-data: .venv/.tests
	$(BIN)/python -m tests.deployment.record_release

docs: .venv/.server
	$(BIN)/python docs/generate.py

# Keeps the present versions where it can. To take newer ones: make lock ARGS=--upgrade
lock: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev pyproject.toml --output-file requirements.lock $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo 'Towpath needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12'; exit 1; }
	@echo 'Making a Python environment in .venv'
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.lock uv

.venv/.server: pyproject.toml requirements.lock | $(BIN)/uv
	@echo 'Installing Towpath and its Python packages'
	@$(INSTALL) --editable .
	@touch $@

.venv/.tests: .venv/.server
	@echo 'Installing the test tools'
	@$(INSTALL) --group dev
	@touch $@
