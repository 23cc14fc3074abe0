# Each target first sets up the virtual environment that it needs.

PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev
CUDA ?= 13

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: help demo test test-oldest lint bench bench-gpu
.PRECIOUS: %/bin/pip

help:
	@echo "make demo         run the study on the built-in tensor; the figure goes to demo/"
	@echo "make test         run the tests"
	@echo "make test-oldest  run them on the lowest versions that pyproject.toml admits"
	@echo "make lint         run ruff and mypy"
	@echo "make bench        run the benchmarks"
	@echo "make bench-gpu    test and time on a GPU; installs CuPy for CUDA 13 (or CUDA=12) if need be"

demo: $(INSTALLED)
	$(BIN)/gpucorcon study --seed 0 --figure demo/study.png --save demo/study.json --force

test: $(INSTALLED)-$(EXTRAS)
	$(BIN)/python -m pytest --all-packages

test-oldest: | $(VENV)-oldest/bin/pip
	$(PYTHON) .ci/oldest.py > $(VENV)-oldest/constraints.txt
	$(VENV)-oldest/bin/python -m pip install --quiet --disable-pip-version-check \
		--constraint $(VENV)-oldest/constraints.txt --editable ".[$(EXTRAS)]"
	$(VENV)-oldest/bin/python -m pytest

lint: $(INSTALLED)-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy gpucorcon

bench: $(INSTALLED)-$(EXTRAS),bench
	$(BIN)/python -m benchmarks

# A Python that already has what the run needs is used as it is, so no network is required.
bench-gpu:
	@if $(PYTHON) -c "import cupy, hypothesis, pytest, benchmarks.gpu" 2>/dev/null; then \
		$(PYTHON) -m benchmarks --gpu; \
	else \
		$(MAKE) $(INSTALLED)-test,cuda$(CUDA) && $(BIN)/python -m benchmarks --gpu; \
	fi

%/bin/pip:
	$(PYTHON) -m venv $*

$(INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(INSTALLED)-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@ $(INSTALLED)
