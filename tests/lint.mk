# make lint: clang-format on all code, clang-tidy on all C, ruff and mypy on the Python, and the
# structure of src/. CUDA files are checked by building them with WERROR=1.

code = $(shell find include src kernels tests bench examples packaging python -name '$(1)' \
	! -path 'tests/release/1.0/*')
C_FILES = $(call code,*.c)
FORMATTED = $(C_FILES) $(foreach ending,h hpp cu cuh js,$(call code,*.$(ending)))
PYTHON_FILES = $(call code,*.py) $(call code,*.pyi)
LINTERS := $(BUILD)/linters/bin
TIDY_CACHE ?= $(BUILD)/tidy/passed

.PHONY: lint lint-format lint-c lint-python lint-structure lint-jansson format
lint: lint-format lint-c lint-python lint-structure lint-jansson

format:
	clang-format -i $(FORMATTED)

lint-format:
	@clang-format --dry-run --Werror $(FORMATTED)

# Worked out at the first use only, because that runs Python and pkg-config.
TIDY_FLAGS = $(eval TIDY_FLAGS := -std=c11 -D_GNU_SOURCE $(INCLUDES) $(CUDA_CFLAGS) $(MPI_CFLAGS) \
	$(PYTHON_CFLAGS))$(TIDY_FLAGS)
lint-c: $(patsubst %,$(BUILD)/tidy/%.ok,$(C_FILES))
$(BUILD)/tidy/%.ok: % .clang-tidy $(call code,*.h)
	$(call begin,TIDY)
	tests/tidy.sh '$(TIDY_CACHE)' $< $(TIDY_FLAGS)
	touch $@

$(LINTERS)/mypy:
	python3 -m venv $(BUILD)/linters
	$(LINTERS)/pip install --quiet --no-compile ruff==0.17.8 mypy==2.5.0 numpy pytest hatchling

lint-python: $(LINTERS)/mypy
	$(LINTERS)/ruff check --no-cache $(PYTHON_FILES)
	$(LINTERS)/ruff format --no-cache --check $(PYTHON_FILES)
	$(LINTERS)/mypy --strict --cache-dir $(BUILD)/mypy $(PYTHON_FILES)

lint-structure: $(call objects,src/*/*.c src/*/*/*.c)
	python3 -B -m unittest discover --quiet tests/structure
	python3 tests/structure/dependencies.py src $(BUILD)/obj/src $^

# conda-forge has no Jansson 2.12 for check-oldest to build with, so later calls are refused by name.
NEWER_JANSSON := json_object_(update_\w*(new|recursive)|(get|set|del)n|setn_\w+|iter_key_len|keylen_\w+)
NEWER_JANSSON := $(NEWER_JANSSON)|jansson_version_\w+|json_[gs]et_alloc_funcs2
lint-jansson:
	! grep -nwE '$(NEWER_JANSSON)' $(FORMATTED) || { echo "Jansson 2.12 lacks these." >&2; exit 1; }
