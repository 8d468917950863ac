# Runs the tests on the lowest versions that setup.cfg declares, and on the newest Python.
# Each of the two Pythons is a version, which uv finds or fetches, or the path of an interpreter.
LOWEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.14
VERSIONS_DIR ?= $(VENV)/versions
TESTS ?= -n 2
UV ?= $(BIN)/uv

.PHONY: test-versions test-lowest test-newest

test-versions: test-lowest test-newest

# Only our own bounds are pinned: what they depend on, such as click, is the newest that fits.
test-lowest: | $(UV)
	$(UV) venv -q --allow-existing --python $(LOWEST_PYTHON) $(VERSIONS_DIR)/lowest
	$(UV) pip compile -q --python $(VERSIONS_DIR)/lowest --resolution lowest-direct --no-deps \
		--extra dask --extra ioh --extra parquet --extra sympy setup.cfg > $(VERSIONS_DIR)/lowest.txt
	$(UV) pip install -q --python $(VERSIONS_DIR)/lowest -c $(VERSIONS_DIR)/lowest.txt -e ".[dev]"
	$(VERSIONS_DIR)/lowest/bin/pytest -q $(TESTS)

test-newest: | $(UV)
	$(UV) venv -q --allow-existing --python $(NEWEST_PYTHON) $(VERSIONS_DIR)/newest
	$(UV) pip install -q --python $(VERSIONS_DIR)/newest --upgrade -e ".[dev]"
	$(VERSIONS_DIR)/newest/bin/pytest -q $(TESTS)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install -q uv
