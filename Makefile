# The interpreter that builds .venv, and those that `make test-install` covers.
PYTHON ?= python3
INSTALL_PYTHONS ?= python3.11 python3.13

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt
IN_VENV := PATH="$(CURDIR)/$(BIN):$$PATH"
ONE_THREAD := OMP_NUM_THREADS=1 MKL_NUM_THREADS=1
TYPED := fairseq_delib fairseq_delib_hook.py $(wildcard examples benchmarks)

.PHONY: test chromium quickstart benchmark test-gpu test-install

# These tests are written for a CPU, and would take any GPU that they found.
test: export CUDA_VISIBLE_DEVICES :=
test: .venv/.installed chromium
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(TYPED)
	$(IN_VENV) $(ONE_THREAD) python -m pytest -rfEs --numprocesses 2 --dist loadscope $(ARGS)

# The report's tests drive a browser. Only root can install one; without it, they are skipped.
chromium:
	@command -v chromium || command -v google-chrome \
	|| { [ "$$(id -u)" = 0 ] && command -v apt-get && echo "Installing Debian's chromium." \
		&& apt-get -qq update && apt-get -qq install --no-install-recommends chromium; } \
	|| echo "There is no chromium on PATH, so the report's browser tests will be skipped."

quickstart: .venv/.installed
	$(IN_VENV) python examples/quickstart/run.py $(ARGS)

benchmark: .venv/.installed-benchmark
	$(IN_VENV) python -m benchmarks $(ARGS)

# Without a GPU, the tests skip and the benchmark does not start.
test-gpu: .venv/.installed
	$(IN_VENV) python -m pytest tests/gpu -rfEs
	$(IN_VENV) python -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "no GPU")'
	$(IN_VENV) python -m benchmarks.output_layer cuda
	$(IN_VENV) python -m benchmarks --parts training decoding --train-minutes 1 --repeats 1 \
		--sizes transformer-tiny transformer-base rnnsearch $(ARGS)

test-install: .venv/.installed
	INSTALL_PYTHONS="$(INSTALL_PYTHONS)" $(ONE_THREAD) $(BIN)/python -m pytest tests/install $(ARGS)

# $(call need,COMMAND,WHAT) stops make with one line unless COMMAND succeeds.
need = $(if $(shell $(1) >/dev/null 2>&1 && echo found),,$(error missing $(2)))
NEW_ENOUGH := import sys; assert sys.version_info >= (3, 11)
HAS_HEADERS := import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")

# Every step can be repeated and the stamp comes last, so an interrupted install continues.
# pip 24.1 and later refuse the metadata of omegaconf 2.0.6, which fairseq needs.
.venv/.installed: constraints.txt setup.py fairseq_delib_hook.pth
	$(call need,$(PYTHON) -c '$(NEW_ENOUGH)',Python 3.11 or later (name one with PYTHON=...))
	$(call need,$(PYTHON) -c 'import venv; import ensurepip',Python's venv (Debian: python3-venv))
	$(call need,$(PYTHON) -c '$(HAS_HEADERS)',Python's headers (Debian: python3-dev))
	$(call need,$(CXX) --version,a C++ compiler (Debian: g++))
	$(BIN)/python -m pip --version >/dev/null 2>&1 || $(PYTHON) -m venv .venv
	$(INSTALL) 'pip<24.1'
	$(INSTALL) --editable '.[test]'
	touch $@

.venv/.installed-benchmark: .venv/.installed
	$(INSTALL) --editable '.[benchmark]'
	touch $@
