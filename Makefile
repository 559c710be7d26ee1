# Every target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
RECIPE := pyproject.toml constraints.txt $(wildcard native/*.cpp native/*.hpp) native/CMakeLists.txt

.PHONY: demo test sanitize lint benchmarks clean

demo: $(VENV)/.installed
	$(BIN)/echomote demo

# The workers share the cores, so each keeps BLAS to one thread.
test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal $(ARGS)

# The tests that feed the native code damaged model files and hard inputs, under AddressSanitizer and UBSan.
# Python is not built with them, so their runtime is preloaded, with the C++ one for its exceptions.
SANITIZED := build/sanitized
SANITIZED_TESTS := tests/model tests/engine tests/regression/test_series_engine.py
sanitize: $(SANITIZED)/.built
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	$(BIN)/python scripts/sanitized_tests.py $(SANITIZED) $(SANITIZED_TESTS) -k "not ctrl_c" $(ARGS)

$(SANITIZED)/.built: $(VENV)/.installed-test
	cmake -S native -B $(SANITIZED) -DECHOMOTE_SANITIZE=ON -DCMAKE_CXX_COMPILER=g++ -DCMAKE_BUILD_TYPE=None \
		-DPython_EXECUTABLE=$(abspath $(BIN)/python) -Dnanobind_DIR="$$($(BIN)/python -m nanobind --cmake_dir)"
	cmake --build $(SANITIZED) --parallel 2
	touch $@

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.installed-benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build dist echomote-demo

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(RECIPE) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-%: $(RECIPE) | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@ $(VENV)/.installed
