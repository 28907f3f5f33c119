# Each target makes the environment that it needs, under .venv*.
PYTHON ?= python3
# PyRadiomics has wheels for nothing newer.
PYTHON39 ?= python3.9
BIN := $(CURDIR)/.venv/bin
REFERENCE := $(CURDIR)/.venv-pyradiomics/bin/python
SURVIVAL := $(CURDIR)/.venv-survival/bin/python

# Without bytecode every start takes three times as long.
unexport PYTHONDONTWRITEBYTECODE
export ROBUSTRAD_PYRADIOMICS_PYTHON ?= $(or $(wildcard $(REFERENCE)),$(BIN)/python)
export ROBUSTRAD_SURVIVAL_PYTHON ?= $(wildcard $(SURVIVAL))

.PHONY: demo test lint docs extension reference benchmark

demo: .venv/core
	$(BIN)/robustrad demo -o robustrad-demo

test: .venv/tools
	$(BIN)/pytest -n auto --dist worksteal -q -rs --durations 10

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/core
	$(BIN)/python docs/write_options.py

extension:
	$(PYTHON) packaging/build_extension.py

reference: .venv-pyradiomics/ready .venv-survival/ready

benchmark: export ROBUSTRAD_PYRADIOMICS_PYTHON = $(REFERENCE)
benchmark: export ROBUSTRAD_SURVIVAL_PYTHON = $(SURVIVAL)
benchmark: export ROBUSTRAD_PICTOLOGICS_PYTHON = $(CURDIR)/.venv-pictologics/bin/python
benchmark: export ROBUSTRAD_MIRP_PYTHON = $(CURDIR)/.venv-mirp/bin/python
benchmark: .venv/tools reference .venv-pictologics/ready .venv-mirp/ready
	$(BIN)/pip install -q -c constraints.txt Boruta==0.4.3
	for area in $(or $(AREAS),engine ibsi ibsi_filters maps rings pictures inputs robustness harmonization patches model signature intervals confounding survival shell study slicer); do $(BIN)/python benchmarks/$$area.py || exit; done

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/tools: .venv/core
	$(BIN)/pip install -q -c constraints.txt -e '.[test]'
	touch $@

.venv-pyradiomics/ready: PYTHON = $(PYTHON39)
.venv-pyradiomics/ready: PACKAGES = pyradiomics==3.1.0 'numpy<2' scipy scikit-image trimesh
.venv-survival/ready: PACKAGES = scikit-survival==0.28.0 lifelines==0.30.3 statsmodels==0.15.0
.venv-pictologics/ready: PACKAGES = pictologics==0.9.0 SimpleITK
.venv-mirp/ready: PACKAGES = mirp==2.7.0 SimpleITK
.venv-%/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q $(PACKAGES)
	touch $@
