# Builds the reference of the public names from their docstrings, with pdoc.
REFERENCE_DIR ?= build/reference

.PHONY: reference

reference: $(VENV)/.dev
	$(BIN)/python docs/build_reference.py $(REFERENCE_DIR)
