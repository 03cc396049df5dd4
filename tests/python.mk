# make check-python       the package, against the scripted driver
# make check-wheel        the same once pip has installed it, from a wheel and from a git URL
# make check-python-gpu   with the CuPy, cuda.core, PyTorch and pytest that $(PYTHON) has

TEST_PYTHON ?= $(BUILD)/pytest/bin/python
PYTEST := -B -m pytest --quiet -p no:cacheprovider
PYTHON_SCRIPT := $(BUILD)/tests/scripts/python.so

$(BUILD)/pytest/bin/python:
	$(PYTHON) -m venv $(BUILD)/pytest
	$@ -m pip install --quiet pytest numpy pandas

.PHONY: check-python check-wheel check-python-gpu
check-python: python $(PYTHON_SCRIPT) $(TEST_PYTHON)
	GRIDTUNE_BUILD=$(abspath $(BUILD)) PYTHONPATH=$(abspath $(BUILD))/python \
		$(TEST_PYTHON) $(PYTEST) python/tests $(PYTEST_FLAGS)

check-wheel: wheel dist $(BUILD)/examples/unedited $(PYTHON_SCRIPT) $(BUILD)/tests/scripts/scale.so $(BUILD)/tests/scale_program
	BUILD=$(BUILD) CUDA_ARCH='$(CUDA_ARCH)' PYTHON=$(PYTHON) python/tests/check_wheel.sh $(ARCHIVE)

check-python-gpu: python $(EXECUTABLE)
	GRIDTUNE_BUILD=$(abspath $(BUILD)) PYTHONPATH=$(abspath $(BUILD))/python \
		$(PYTHON) $(PYTEST) python/gpu_tests
