# make            the libraries and the executable, under build/
# make setup X    install what the targets X need and the machine lacks, then make them
# make demo       tune an unedited program, or without a GPU inspect it
# make check      the tests that need no GPU; check-gpu and check-mpi have the rest
# make wheel      a wheel that needs no compiler and no toolkit
# make install    under PREFIX (/usr/local) and DESTDIR
#
# CUDA_ARCH="80 90" narrows the architectures, and CUDA_HOME names the toolkit. V=1 prints whole
# commands.

BUILD ?= build
CUDA_ARCH ?= $(TOOLKIT_ARCHS)
CFLAGS ?= -O2 -g
NVCCFLAGS ?= -O2
WERROR ?=
SANITIZE ?=
COMPILER_CACHE ?=

VERSION := $(shell sed -n 's/.*define GRIDTUNE_VERSION "\(.*\)"/\1/p' include/gridtune.h)
SONAME := libgridtune.so.$(firstword $(subst ., ,$(VERSION)))

# Every core, unless -j says otherwise or the build is being removed as well.
ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-print-directory

# A recipe that makes a file starts with $(call begin,WORD). That creates the file's folder and
# prints one short line, unless V=1 asks for the commands or -s for silence.
ifneq ($(V),1)
.SILENT:
announce = $(if $(findstring s,$(firstword -$(MAKEFLAGS))),,printf '  %-7s %s\n' $(1) $(2);)
endif
begin = @$(call announce,$(1),$@) mkdir -p $(@D)

# This runs before the rest is read, because nvcc names its folders only if it finds a compiler.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
ifneq ($(shell CC='$(CC)' CXX='$(CXX)' packaging/setup.sh $(MAKECMDGOALS) >&2 || echo failed),)
$(error install those packages, then run make again)
endif
endif

include packaging/toolkit.mk

comma := ,
ARCHS := $(patsubst sm_%,%,$(subst $(comma), ,$(CUDA_ARCH)))
PTX_ARCH := $(firstword $(ARCHS))
# Variants are derived from the PTX that the running code was built from, so each one keeps its own.
GENCODE := $(foreach a,$(ARCHS),-gencode arch=compute_$(a),code=sm_$(a) \
	-gencode arch=compute_$(a),code=compute_$(a))

# The library's own kernels must run on any GPU, whatever CUDA_ARCH says.
HELPER_PTX := compute_$(firstword $(TOOLKIT_ARCHS))
HELPER_GENCODE := -arch=$(HELPER_PTX) $(TOOLKIT_ARCHS:%=-code=sm_%) -code=$(HELPER_PTX)

SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
# GCC 12's sanitizer runtime misreads a loaded library's thread-local block, such as NVRTC's, if it
# lies 16 bytes into a page, and crashes in the leak check. Leaks are still found with this off.
ifneq ($(SANITIZE),)
export ASAN_OPTIONS := intercept_tls_get_addr=0:$(ASAN_OPTIONS)
endif
INCLUDES := -Iinclude -Isrc -Ikernels -Itests
C_FLAGS = -std=c11 -D_GNU_SOURCE $(INCLUDES) $(CUDA_CFLAGS) -pthread -fPIC \
	-fno-semantic-interposition -ffunction-sections -Wall -Wextra -Wpedantic -Wshadow \
	-Wstrict-prototypes -Wvla $(if $(WERROR),-Werror) $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS)
CU_FLAGS = -std=c++17 $(INCLUDES) -Wno-deprecated-gpu-targets -Xcompiler -fPIC,-Wall,-Wextra \
	$(if $(WERROR),--Werror=all-warnings -Xcompiler=-Werror) $(NVCCFLAGS)
LINK_FLAGS = -pthread $(SANITIZE_FLAGS) $(LDFLAGS)
# The library loads the driver at run time. Only programs with kernels need the CUDA runtime.
SYSTEM_LIBS := -lm -ldl
LIBS = -lsqlite3 $(SYSTEM_LIBS) $(CUDA_LIBS)

objects = $(patsubst %,$(BUILD)/obj/%.o,$(wildcard $(1)))
group = -Wl,--start-group $(1) -Wl,--end-group

CORE_FOLDERS := base space search store ptx binary verify trial capture handle engine derive api
WORKER_MAIN := $(BUILD)/obj/src/capture/worker_main.c.o
WORKER_IMAGE := $(BUILD)/obj/src/base/worker_image.c.o
CORE_OBJECTS := $(filter-out $(WORKER_MAIN),$(call objects,$(CORE_FOLDERS:%=src/%/*.c) \
	$(CORE_FOLDERS:%=src/%/*/*.c)))
COMPILE_OBJECTS := $(call objects,src/compile/*.c)
GPU_OBJECTS := $(call objects,src/gpu/*.c)
SUITE_OBJECTS := $(call objects,kernels/*.c kernels/*.cu)
TOOL_OBJECTS := $(filter-out %/main.c.o,$(call objects,src/cli/*.c src/cli/*/*.c src/run/*.c))

# Archives for the project's own programs, which take from them only what they use.
CORE := $(BUILD)/obj/core.a
COMPILE := $(BUILD)/obj/compile.a
GPU := $(BUILD)/obj/gpu.a
SUITE := $(BUILD)/obj/suite.a
TOOL := $(BUILD)/obj/tool.a
WORKER_PARTS := $(BUILD)/obj/worker.a

STATIC_LIBRARY := $(BUILD)/lib/libgridtune.a
SHARED_LIBRARY := $(BUILD)/lib/libgridtune.so
EXECUTABLE := $(BUILD)/bin/gridtune
WHEEL_EXECUTABLE := $(BUILD)/wheel/gridtune
WORKER := $(BUILD)/obj/gridtune-worker

.PHONY: all clean setup demo
.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:

all: $(STATIC_LIBRARY) $(SHARED_LIBRARY) $(EXECUTABLE)

clean:
	rm -rf $(BUILD)

setup:
	@:

demo: $(EXECUTABLE) $(BUILD)/examples/unedited
	@examples/demo.sh $^

# A stamp is rewritten only when its text changes, so that other flags rebuild what they affect.
stamp = $(shell mkdir -p $(BUILD) && echo '$(2)' | cmp -s - $(BUILD)/$(1) \
	|| echo '$(2)' >$(BUILD)/$(1))$(BUILD)/$(1)
C_STAMP := $(call stamp,c.flags,$(CC) $(C_FLAGS) $(LINK_FLAGS))
CU_STAMP := $(call stamp,cu.flags,$(NVCC) $(CU_FLAGS))
ARCH_STAMP := $(call stamp,arch.flags,$(GENCODE))
$(C_STAMP) $(CU_STAMP) $(ARCH_STAMP):
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.c.o: %.c $(C_STAMP)
	$(call begin,CC)
	$(COMPILER_CACHE) $(CC) $(C_FLAGS) -MMD -MP -c $< -o $@

# ccache must go by the files' text: nvcc -E shows only one architecture's code, and not the host's.
$(BUILD)/obj/%.cu.o: %.cu $(CU_STAMP) $(ARCH_STAMP)
	$(call begin,NVCC)
	CCACHE_DEPEND=1 $(COMPILER_CACHE) $(NVCC) $(CU_FLAGS) $(GENCODE) -MMD -MP -c $< -o $@

# The library's own kernels are embedded as data. So a C program needs no C++ runtime, and a new
# gridtune does not change the fingerprint of the program's device code. A build with other
# flags for C may be given another build's HELPERS.
HELPERS := $(BUILD)/obj/helpers.fatbin
$(BUILD)/obj/helpers.fatbin: src/trial/helpers.cu $(CU_STAMP)
	$(call begin,NVCC)
	$(NVCC) $(CU_FLAGS) $(HELPER_GENCODE) -MMD -MP -fatbin $< -o $@
$(BUILD)/obj/src/gpu/helpers.c.o: $(HELPERS)
$(BUILD)/obj/src/gpu/helpers.c.o: private C_FLAGS += -Wa,-I$(dir $(HELPERS))

# The worker is a program of its own, which the library carries as data. It takes from the
# library's objects only the functions that it reaches, so it needs no SQLite.
$(WORKER): $(WORKER_MAIN) $(WORKER_PARTS) $(GPU)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) -s -Wl,--gc-sections $(call group,$^) $(SYSTEM_LIBS) -o $@
$(WORKER_IMAGE): $(WORKER)
$(WORKER_IMAGE): private C_FLAGS += -Wa,-I$(BUILD)/obj

# The report's page is embedded by the assembler, which the compiler's dependency files do not see.
$(BUILD)/obj/src/cli/report/command.c.o: $(wildcard src/cli/report/*.js src/cli/report/page.*)

$(CORE): $(CORE_OBJECTS) $(COMPILE_OBJECTS)
$(COMPILE): $(COMPILE_OBJECTS)
$(GPU): $(GPU_OBJECTS)
$(SUITE): $(SUITE_OBJECTS)
$(TOOL): $(TOOL_OBJECTS)
$(WORKER_PARTS): $(filter-out $(WORKER_IMAGE),$(CORE_OBJECTS)) $(COMPILE_OBJECTS)
$(BUILD)/%.a:
	$(call begin,AR)
	rm -f $@ && $(AR) rcs $@ $^

# One object with only gridtune_* left global, so that no internal name can clash with a program's.
# Of src/compile it has only the files that the rest refers to.
$(STATIC_LIBRARY): $(BUILD)/obj/gridtune.o
$(BUILD)/obj/gridtune.o: $(CORE_OBJECTS) $(GPU_OBJECTS) $(COMPILE)
	$(call begin,LINK)
	$(LD) -r $^ -o $@
	objcopy --wildcard --keep-global-symbol='gridtune_*' $@

$(SHARED_LIBRARY).$(VERSION): $(BUILD)/obj/gridtune.o packaging/gridtune.map
	$(call begin,LINK)
	$(CC) -shared -Wl,-soname,$(SONAME),--version-script=packaging/gridtune.map $(LINK_FLAGS) \
		$(if $(SANITIZE),,-z defs) $< -lsqlite3 $(SYSTEM_LIBS) -o $@
$(SHARED_LIBRARY): $(SHARED_LIBRARY).$(VERSION)
	ln -sf $(<F) $(@D)/$(SONAME)
	ln -sf $(SONAME) $@

$(EXECUTABLE) $(WHEEL_EXECUTABLE): $(BUILD)/obj/src/cli/main.c.o $(TOOL_OBJECTS) $(SUITE) $(CORE) $(GPU)
	$(call begin,LINK)
	$(CXX) $(LINK_FLAGS) $(call group,$^) -ljansson $(LIBS) -o $@

include $(wildcard examples/*.mk bench/*.mk) packaging/packaging.mk packaging/intercept.mk
include python/python.mk
include tests/tests.mk $(filter-out tests/tests.mk,$(wildcard tests/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
