# Each target sets up what it needs, in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
PYTEST_FLAGS ?= -n auto --dist worksteal
BIN = $(VENV)/bin

.PHONY: demo test test-deployment test-encoders lint docs reproduce

demo: $(VENV)/has-core
	$(BIN)/python examples/demo.py

# One thread for each test process, or they compete for the cores.
test: $(VENV)/has-test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q $(PYTEST_FLAGS)

# What `make test` skips without MLflow and ONNX. It holds scikit-learn below 1.10, for skl2onnx.
test-deployment: $(VENV)/has-test $(VENV)/has-test-deployment
	$(BIN)/python -m pytest -q tests/core/test_export.py tests/test_docs.py -k "onnx or deployment"

# Apart, since it installs PyTorch and downloads a model.
test-encoders: $(VENV)/has-test,encoders
	EASYADAPT_TEST_ENCODERS=1 $(BIN)/python -m pytest -q tests/features/test_encoder.py \
		tests/auto/test_fine_tune.py tests/benchmarks/test_questions.py \
		tests/stored/test_stored.py::test_a_fine_tuned_network_of_an_earlier_release_predicts_as_it_did

lint: $(VENV)/has-test $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/has-docs
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/sphinx-build -q -W --keep-going docs docs/_build

reproduce: $(VENV)/has-benchmarks
	$(BIN)/python -m data_scripts.fetch
	$(BIN)/python -m data_scripts.incidental --sets natural_reviews
	$(BIN)/python -m benchmarks.paper

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-core: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -q $(PIP_FLAGS) -e .
	touch $@

$(VENV)/has-%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -q $(PIP_FLAGS) -e ".[$*]"
	touch $@
