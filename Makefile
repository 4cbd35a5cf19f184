# `make demo` and `make test` set up .venv first, with the versions in constraints.txt.
# On a cluster, leave out the mpich wheel: `make install MPI=`.
PYTHON ?= python3
VENV ?= .venv
OUT ?= out
MPI ?= mpich
# CUDA 13 needs driver 580 and compute capability 7.5. Empty where there is no NVIDIA GPU.
GPU ?= $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null | \
	awk -F, 'NR == 1 && $$1 + 0 > 0 { print ($$1 + 0 >= 580 && $$2 + 0 >= 7.5) ? "cuda13" : "cuda12" }')

BIN := $(VENV)/bin
extras = $(shell echo $(1) $(MPI) $(GPU) | tr ' ' ,)
# PyPI's torch is built for CUDA 13 from 2.11 on.
PINS = $(if $(filter cuda12,$(GPU)),sed 's/^torch==.*/torch==2.10.0/',cat) constraints.txt >$(VENV)/constraints.txt
INSTALL = $(PINS) && $(BIN)/python -m pip install --quiet --constraint $(VENV)/constraints.txt --editable
PACKAGING := pyproject.toml setup.py constraints.txt

.PHONY: demo test lint docs install install-dev

demo: install
	$(BIN)/hpcsim run melting-quick -o "$(OUT)/melting-quick"
	$(BIN)/hpcsim run mixture-quick -o "$(OUT)/mixture-quick"

# The tests start hundreds of interpreters, which may not be allowed to keep their bytecode.
# Idle threads of OpenMP and OpenBLAS must not spin, or the workers slow each other down.
# A third worker uses the time that the others spend waiting for SLURM.
test: install-dev
	$(BIN)/python -m compileall -q hpcsim mlrun benchmarks
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 \
		$(BIN)/python -m pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install-dev
	$(BIN)/mkdocs build --site-dir "$(OUT)/manual"

install: $(VENV)/.installed
install-dev: $(VENV)/.installed-dev

$(VENV)/.installed: $(PACKAGING) | $(BIN)/python
	@echo "Installing into $(VENV); this takes a few minutes."
	$(INSTALL) ".[$(call extras,networks movies)]"
	@touch $@

$(VENV)/.installed-dev: $(PACKAGING) | $(BIN)/python
	@echo "Installing into $(VENV); this takes a few minutes."
	$(INSTALL) ".[$(call extras,networks movies test lint docs $(if $(GPU),,nvrtc))]"
	@touch $(VENV)/.installed $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hpcsim needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }
