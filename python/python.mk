# The Python package. `make python` puts it in $(BUILD)/python, for PYTHONPATH, and pip makes a wheel
# of `wheel-files`. `make wheel` leaves one in $(BUILD) that installs on any recent Linux.

PYTHON ?= python3
CONDA ?= micromamba
CONDA_SYSTEM := linux-$(subst x86_64,64,$(shell uname -m))
PYTHON_CFLAGS = -isystem $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

EXTENSION := $(BUILD)/python/gridtune/_native.abi3.so
WHEEL_EXTENSION := $(BUILD)/wheel/_native.abi3.so
EXTENSION_OBJECTS := $(call objects,python/extension/*.c)
PACKAGE_FILES := $(addprefix $(BUILD)/,$(wildcard python/gridtune/*.py python/gridtune/*.pyi))

.PHONY: python wheel wheel-files
python: $(EXTENSION) $(PACKAGE_FILES)

$(PACKAGE_FILES): $(BUILD)/%: %
	@install -D -m 644 $< $@

# Only the module's entry point is exported, so the process may hold another gridtune or SQLite.
$(EXTENSION_OBJECTS): private C_FLAGS += $(PYTHON_CFLAGS) -fvisibility=hidden
$(EXTENSION) $(WHEEL_EXTENSION): $(EXTENSION_OBJECTS) $(STATIC_LIBRARY)
	$(call begin,LINK)
	$(CC) -shared $(LINK_FLAGS) -Wl,--exclude-libs,ALL $^ -lsqlite3 $(SYSTEM_LIBS) -o $@

# A wheel should need only glibc. So its files are linked again, and the linker comes upon the static
# SQLite and Jansson first. On a system without them it goes on to the shared ones.
STATIC_ARCHIVES = $(realpath $(foreach name,sqlite3 jansson,$(shell cc -print-file-name=lib$(name).a)))
wheel-files: $(WHEEL_EXTENSION) $(WHEEL_EXECUTABLE)
$(WHEEL_EXTENSION) $(WHEEL_EXECUTABLE): | $(BUILD)/wheel/static
$(WHEEL_EXTENSION) $(WHEEL_EXECUTABLE): private LINK_FLAGS += -L$(BUILD)/wheel/static -s \
	-static-libstdc++ -static-libgcc
$(BUILD)/wheel/static:
	@mkdir -p $@
	$(if $(STATIC_ARCHIVES),ln -sf $(STATIC_ARCHIVES) $@)

# A wheel for other machines is compiled against conda-forge's copy of RHEL 8's glibc. The headers of
# SQLite, Jansson, xxHash and Python are still this machine's.
MANYLINUX := $(abspath $(BUILD)/manylinux)
MANYLINUX_TOOLS := $(MANYLINUX)/system/bin/$(shell uname -m)-conda-linux-gnu
$(MANYLINUX_TOOLS)-gcc:
	$(CONDA) create --yes --quiet --prefix $(MANYLINUX)/system --channel conda-forge \
		gxx_impl_$(CONDA_SYSTEM)=12 sysroot_$(CONDA_SYSTEM)=2.28
$(MANYLINUX)/venv/bin/auditwheel:
	$(PYTHON) -m venv $(MANYLINUX)/venv
	$(MANYLINUX)/venv/bin/pip install --quiet auditwheel patchelf

# pip does not pass on make's job server.
wheel: $(MANYLINUX_TOOLS)-gcc $(MANYLINUX)/venv/bin/auditwheel
	rm -f $(MANYLINUX)/*.whl $(BUILD)/gridtune-*.whl
	MAKEFLAGS=-j$(shell nproc) BUILD=$(MANYLINUX)/build CUDA_ARCH='$(CUDA_ARCH)' NVCC=$(NVCC) \
		CC=$(MANYLINUX_TOOLS)-gcc CXX=$(MANYLINUX_TOOLS)-g++ CFLAGS=-O2 \
		CPPFLAGS='-idirafter /usr/include -idirafter /usr/include/$(shell cc -print-multiarch)' \
		NVCCFLAGS='-O2 -ccbin $(MANYLINUX_TOOLS)-g++' \
		$(MANYLINUX)/venv/bin/pip wheel --quiet --disable-pip-version-check --wheel-dir $(MANYLINUX) .
	PATH=$(MANYLINUX)/venv/bin:$$PATH auditwheel repair --plat manylinux_2_28_$(shell uname -m) \
		--only-plat --wheel-dir $(BUILD) $(MANYLINUX)/*.whl
