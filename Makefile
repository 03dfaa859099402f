PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(wildcard kernels/native/csrc/*.* kernels/native/csrc/tape/*)

.PHONY: bench generate fuzz install demo test test-heavy test-all test-installs lint typecheck sanitize cross clean

$(BIN)/python:
	@echo "Making a virtual environment in $(VENV)..."
	@$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml setup.py $(NATIVE) | $(BIN)/python
	@echo "Installing NumPy and opreg into it. Compiling the C kernels takes a minute or so, the first time only..."
	@$(BIN)/pip install -q -e .
	@touch $@

# One stamp per extra, so that each target installs only what it needs.
$(VENV)/.with-%: pyproject.toml | $(VENV)/.installed
	@echo "Installing the packages of the '$*' extra..."
	@$(BIN)/pip install -q -e ".[$*]"
	@touch $@

install: $(VENV)/.installed

demo: install
	$(BIN)/python examples/topic_classifier.py

test: install $(VENV)/.with-test
	$(BIN)/pytest -q -n auto -m "not heavy"

test-heavy: install $(VENV)/.with-test $(VENV)/.with-peers
	$(BIN)/pytest -q -n auto -m heavy

test-all: test test-heavy

# Installs the last commit in every supported way, each in a new environment. NEWEST_PYTHON names an interpreter.
test-installs: install $(VENV)/.with-test
	$(BIN)/pytest -q -o faulthandler_timeout=1800 tests/installs

# Rewrites docs/ops.md, docs/api.md, opreg/raw_ops.pyi, tests/op_history.jsonl and tests/public_api.jsonl.
generate: install
	$(BIN)/python -m tools.generate

FUZZ_GRAPHS ?= 100000
FUZZ_SEED ?= 0
fuzz: install $(VENV)/.with-test
	$(BIN)/python tools/fuzz.py --graphs $(FUZZ_GRAPHS) --seed $(FUZZ_SEED)
	OPREG_FUZZ_SCALE=50 $(BIN)/pytest -q tests/files/test_fuzz.py

# Both races, and the figures of docs/performance.md that go with them. Run it on an idle machine.
SCALE ?= 1
bench: install $(VENV)/.with-test $(VENV)/.with-peers
	$(BIN)/python benchmarks/races/race.py
	$(BIN)/python benchmarks/races/race_programs.py --scale $(SCALE)
	$(BIN)/python benchmarks/races/first_result.py --scale $(SCALE)
	$(BIN)/python benchmarks/products.py

# For a longer run: make sanitize FUZZ_SECONDS=600
sanitize: install
	PYTHON=$(BIN)/python tests/native/sanitize.sh

# Compiles the C kernels for Windows, macOS and Arm.
cross: $(VENV)/.with-cross
	$(BIN)/python tests/native/cross.py

lint: $(VENV)/.with-lint $(VENV)/.with-test typecheck
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/linked && $(abspath $(BIN))/lint-imports --no-cache ../../pyproject.toml

# mypy and import-linter cannot follow the mapping of folders to packages, so they get a tree of links.
typecheck: $(VENV)/.with-lint
	rm -rf build/linked && mkdir -p build/linked
	cp -Rs "$(CURDIR)/opreg" "$(CURDIR)/ops" "$(CURDIR)/shape_fns" "$(CURDIR)/kernels" build/linked/
	cd build/linked && mv ops shape_fns kernels opreg/
	cd build/linked && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml --cache-dir ../mypy -p opreg

clean:
	rm -rf build dist *.egg-info $(VENV) kernels/native/*.so
