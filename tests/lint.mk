# make lint: clang-format on all code, clang-tidy on all C, ruff and mypy on the Python. CUDA files
# are checked by building them with WERROR=1.

code = $(shell find include src kernels tests bench examples -name '$(1)' ! -path 'tests/release/1.0/*')
C_FILES = $(call code,*.c)
FORMATTED = $(C_FILES) $(foreach ending,h hpp cu cuh js,$(call code,*.$(ending)))
PYTHON_FILES = $(wildcard bench/*.py packaging/*.py)
LINTERS := $(BUILD)/linters/bin

.PHONY: lint lint-format lint-c lint-python format
lint: lint-format lint-c lint-python

format:
	clang-format -i $(FORMATTED)

lint-format:
	@clang-format --dry-run --Werror $(FORMATTED)

lint-c: $(patsubst %,$(BUILD)/tidy/%.ok,$(C_FILES))
$(BUILD)/tidy/%.ok: % .clang-tidy $(call code,*.h)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- -std=c11 -D_GNU_SOURCE $(INCLUDES) $(CUDA_CFLAGS) \
		$(MPI_CFLAGS) >$@ 2>&1 || { cat $@; exit 1; }

$(LINTERS)/mypy:
	python3 -m venv $(BUILD)/linters
	$(LINTERS)/pip install --quiet ruff==0.17.8 mypy==2.5.0 numpy

lint-python: $(LINTERS)/mypy
	$(LINTERS)/ruff check --no-cache $(PYTHON_FILES)
	$(LINTERS)/ruff format --no-cache --check $(PYTHON_FILES)
	$(LINTERS)/mypy --strict --cache-dir $(BUILD)/mypy $(PYTHON_FILES)
