# The build on other systems than this one.

.PHONY: check-toolkits check-oldest
check: check-toolkits
check-toolkits:
	tests/install/toolkits.sh

# The oldest system that conda-forge can stand in for: RHEL 8's glibc and SQLite, with CUDA 12.2
# compiling for the P100. Its compiler sees none of this machine's headers and libraries.
OLDEST ?= $(abspath $(BUILD)/oldest/system)
OLDEST_TARGETS ?= check gpu-test-programs
OLDEST_TOOLS := $(OLDEST)/bin/x86_64-conda-linux-gnu

$(OLDEST)/bin/nvcc:
	$(CONDA) create --yes --quiet --prefix $(OLDEST) --channel conda-forge \
		cuda-version=12.2 cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static \
		gxx_impl_linux-64=12 sysroot_linux-64=2.28 sqlite=3.26.0 jansson xxhash check

check-oldest: $(OLDEST)/bin/nvcc
	PKG_CONFIG_PATH=$(OLDEST)/lib/pkgconfig $(MAKE) BUILD=$(BUILD)/oldest NVCC=$< CUDA_ARCH=60 \
		CC=$(OLDEST_TOOLS)-gcc CFLAGS=-O1 CPPFLAGS='-isystem $(OLDEST)/include' \
		CXX=$(OLDEST_TOOLS)-g++ NVCCFLAGS='-ccbin $(OLDEST_TOOLS)-g++ -isystem $(OLDEST)/include' \
		LDFLAGS='-L$(OLDEST)/lib -Wl,-rpath,$(OLDEST)/lib,-rpath-link,$(OLDEST)/lib' \
		$(OLDEST_TARGETS)
