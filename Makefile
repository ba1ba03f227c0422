PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-long test-cluster lint

demo: .venv/installed
	$(BIN)/alzray demo

# Two files at a time, each on one thread: threads that share a core with the other file mostly wait for each other.
# The tests start hundreds of processes, so bytecode is kept. Reordering would leave the slowest files to the end.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q --numprocesses 2 --dist loadfile \
	--no-loadscope-reorder

test: .venv/installed-dev
	$(PYTEST) -m "not long"

test-long: .venv/installed-dev
	$(PYTEST) -m long

# As root, with PostgreSQL and SeaweedFS installed. The namespaces keep its servers and disks off the host.
test-cluster: .venv/installed-dev
	unshare --net --mount sh -c 'ip link set lo up && $(BIN)/pytest -q tests/cluster'

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q $(PIP_OPTIONS) -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed
