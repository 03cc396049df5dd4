# The Python package. `make python` puts it in $(BUILD)/python, for PYTHONPATH, and pip makes a wheel
# of `wheel-files`.

PYTHON ?= python3
PYTHON_CFLAGS = -isystem $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

EXTENSION := $(BUILD)/python/gridtune/_native.abi3.so
EXTENSION_OBJECTS := $(call objects,python/extension/*.c)
PACKAGE_FILES := $(addprefix $(BUILD)/,$(wildcard python/gridtune/*.py python/gridtune/*.pyi))

.PHONY: python wheel-files
python: $(EXTENSION) $(PACKAGE_FILES)

$(PACKAGE_FILES): $(BUILD)/%: %
	@install -D -m 644 $< $@

# Only the module's entry point is exported, so the process may hold another gridtune or SQLite.
$(EXTENSION_OBJECTS): private C_FLAGS += $(PYTHON_CFLAGS) -fvisibility=hidden
$(EXTENSION): $(EXTENSION_OBJECTS) $(STATIC_LIBRARY)
	$(call begin,LINK)
	$(CC) -shared $(LINK_FLAGS) -Wl,--exclude-libs,ALL $^ -lsqlite3 $(SYSTEM_LIBS) -o $@

# A wheel should need only glibc. So it has a build of its own, in which the linker comes upon the
# static SQLite and Jansson first. On a system without them it goes on to the shared ones.
WHEEL_BUILD := $(BUILD)/wheel
STATIC_ARCHIVES = $(realpath $(foreach name,sqlite3 jansson,$(shell $(CC) -print-file-name=lib$(name).a)))
wheel-files:
	@mkdir -p $(WHEEL_BUILD)/static
	$(if $(STATIC_ARCHIVES),ln -sf $(STATIC_ARCHIVES) $(WHEEL_BUILD)/static)
	$(MAKE) BUILD=$(WHEEL_BUILD) python $(WHEEL_BUILD)/bin/gridtune \
		LDFLAGS='-L$(WHEEL_BUILD)/static -s -static-libstdc++ -static-libgcc $(LDFLAGS)'
